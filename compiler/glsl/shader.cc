#include "compiler/glsl/shader.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/arithmetic.h"

namespace keel::compiler::glsl {
namespace {

using base::concat;

const Type& bits_type(uint64_t size) { return scalar_type(Type::kUnsigned, size == 8 ? 8 : 4); }

std::string address_literal(uint64_t bits) { return literal({bits}, bits_type(8)); }

// How far into its word a place starts.
std::string bit_offset(const Place& place) {
  return place.bytes.empty() ? "0" : concat("int((", place.bytes, ") & 3u) * 8");
}

// Gives `expression`, which has the right GLSL type, the range of a narrower one.
std::string narrowed(const std::string& expression, const Type& type) {
  if (type.size >= 4 || type.kind == Type::kBool || type.kind == Type::kReal) return expression;
  return type.kind == Type::kSigned
             ? concat("bitfieldExtract(", expression, ", 0, ", 8 * type.size, ')')
             : concat('(', expression, " & ", (1 << 8 * type.size) - 1, "u)");
}

Place moved(Place place, uint64_t bytes) {
  advance(place, bytes);
  return place;
}

// The pieces in which a value goes to or from memory: each a part of one lane.
struct Piece {
  size_t lane;
  uint64_t offset;
  uint64_t size;
  uint64_t shift;
};

std::vector<Piece> pieces_of(const Place& place) {
  const Type& type = *place.type;
  const uint64_t size = type.lane().size;
  const uint64_t unit =
      std::min({type.alignment, place.alignment, size, type.size & (0 - type.size)});
  std::vector<Piece> pieces;
  for (size_t lane = 0; lane < type.lanes(); ++lane) {
    const uint64_t start = (place.lanes.empty() ? lane : place.lanes[lane]) * size;
    for (uint64_t part = 0; part < size && (!type.is_aggregate() || start + part < type.size);
         part += unit)
      pieces.push_back({lane, start + part, unit, 8 * part});
  }
  return pieces;
}

// The same bytes, as one scalar of their size.
Place as_bits(Place place, uint64_t size) {
  place.type = &bits_type(size);
  return place;
}

// Such a vector takes one instruction for every four lanes.
bool is_wide(const Place& place) {
  const Type& type = *place.type;
  return place.storage == Place::kGlobal && place.lanes.empty() && type.kind == Type::kVector &&
         type.element->size == 4 && type.count % 4 == 0 &&
         std::min(place.alignment, type.alignment) >= 16;
}

}  // namespace

std::string lane_type(const Type& type) {
  const Type& lane = type.lane();
  if (lane.kind == Type::kReal) return lane.size == 8 ? "double" : "float";
  return concat(lane.kind == Type::kSigned ? "int" : "uint", lane.size == 8 ? "64_t" : "");
}

std::string value_type(const Type& type) {
  if (type.kind == Type::kVoid) return "void";
  return type.is_scalar() ? lane_type(type) : concat(lane_type(type), '[', type.lanes(), ']');
}

std::string storage_type(uint64_t size) {
  return size == 4 ? "uint" : concat("uint", 8 * size, "_t");
}

std::string literal(Number number, const Type& type) {
  if (type.is_half()) return literal(number, scalar_type(Type::kReal, 4));
  const char* const suffix = type.size == 8 ? "l" : "";
  if (type.kind == Type::kSigned && static_cast<int64_t>(number.bits) >= 0)
    return concat(number.bits, suffix);
  const bool is_unsigned = type.kind != Type::kSigned && type.kind != Type::kReal;
  const std::string bits = concat(bits_of(number, type), 'u', suffix);
  return is_unsigned ? bits : from_bits(bits, type);
}

std::string to_bits(const std::string& scalar, const Type& type) {
  if (type.is_half()) return concat("keel_half_bits(", scalar, ')');
  if (type.kind == Type::kReal)
    return concat(type.size == 4 ? "floatBitsToUint(" : "doubleBitsToUint64(", scalar, ')');
  return type.kind == Type::kSigned ? concat(lane_type(bits_type(type.size)), '(', scalar, ')')
                                    : scalar;
}

std::string from_bits(const std::string& bits, const Type& type) {
  if (type.is_half()) return concat("keel_half_of_bits(", bits, ')');
  if (type.kind == Type::kReal)
    return concat(type.size == 4 ? "uintBitsToFloat(" : "uint64BitsToDouble(", bits, ')');
  return narrowed(concat(lane_type(type), '(', bits, ')'), type);
}

std::string convert(const std::string& scalar, const Type& from, const Type& to) {
  if (to.kind == Type::kBool) return concat("uint(", is_true(scalar, from), ')');
  if (to.is_half() && !from.is_half())
    return concat("keel_round_half(", from.kind == Type::kReal ? "" : "float", '(', scalar, "))");
  // Mesa 22 gets it wrong when it compares a constant with an integer that it saw being widened.
  if (from.kind == Type::kSigned && to.kind == Type::kSigned && from.size < 8 && to.size == 8)
    return concat("packInt2x32(ivec2(", scalar, ", ", scalar, " >> 31))");
  const bool extends_sign = from.kind == Type::kSigned && to.size == 8 && to.kind != Type::kReal;
  return narrowed(
      concat(lane_type(to), '(', extends_sign ? concat("int64_t(", scalar, ')') : scalar, ')'), to);
}

std::string is_true(const std::string& scalar, const Type& type) {
  return concat('(', scalar, " != ", lane_type(type), "(0))");
}

std::string top_bit(const std::string& scalar, const Type& type) {
  return concat("((uint(", scalar, " >> ", 8 * type.size - 1, ") & 1u) != 0u)");
}

void advance(Place& place, const std::string& index, const Type& index_type, uint64_t size) {
  if (size > 0) place.alignment = std::min(place.alignment, size & (0 - size));
  if (place.storage != Place::kWords) {
    place.base = concat('(', place.base, " + ", convert(index, index_type, bits_type(8)), " * ",
                        address_literal(size), ')');
  } else if (size % 4 == 0) {
    place.words += concat(" + uint(", index, ") * ", size / 4, 'u');
  } else {
    place.bytes += concat(place.bytes.empty() ? "" : " + ", "uint(", index, ") * ", size, 'u');
  }
}

void advance(Place& place, uint64_t bytes) {
  if (bytes > 0) advance(place, "1u", bits_type(4), bytes);
}

Place dereference(const std::string& pointer, const Type& pointee, Space space) {
  Place place{space == Space::kGlobal     ? Place::kGlobal
              : space == Space::kConstant ? Place::kConstant
              : space == Space::kGeneric  ? Place::kGeneric
                                          : Place::kWords,
              pointer, &pointee};
  place.alignment = pointee.alignment;
  place.is_volatile = pointee.is_volatile;
  if (place.storage != Place::kWords) return place;
  place.base = space == Space::kLocal ? kLocalWords : kPrivateWords;
  if (pointee.alignment >= 4) place.words = concat("(uint(", pointer, ") >> 2)");
  if (pointee.alignment < 4) place.bytes = concat("uint(", pointer, ')');
  return place;
}

std::string has_tag(const std::string& pointer, uint64_t tag) {
  return concat("(uint((", pointer, ") >> 32) == ", tag >> 32, "u)");
}

std::string address_of(const Place& place) {
  if (place.storage != Place::kWords) return place.base;
  return concat('(', address_literal(place.base == kPrivateWords ? kPrivateTag : kOffsetTag),
                " + uint64_t((", place.words, ") * 4u", place.bytes.empty() ? "" : " + ",
                place.bytes, "))");
}

// Without `precise`, a driver may reorder floating-point operations.
std::string Shader::temporary(const Type& type, const std::string& expression) {
  std::string name = new_name("t");
  const std::string holder = lane_type(type);
  line(type.kind == Type::kReal ? "precise " : "", holder, ' ', name, " = ",
       narrowed(concat(holder, '(', expression, ')'), type), ';');
  return name;
}

Place Shader::declare(const Type& type, const Node* owner) {
  Place place{type.is_scalar() ? Place::kScalar : Place::kWords, new_name("v"), &type};
  place.owner = owner;
  line(type.is_scalar() ? lane_type(type) : concat("uint[", (type.size + 3) / 4, ']'), ' ',
       place.base, ';');
  return place;
}

Place Shader::allocate(const Type& type, Space space) {
  uint64_t constant_bytes = constant_data.size();
  uint64_t& end = space == Space::kConstant ? constant_bytes
                  : space == Space::kLocal  ? local_bytes
                                            : private_bytes;
  const uint64_t start = base::round_up(end, type.alignment);
  end = base::round_up(start + type.size, 4);
  constant_data.resize(constant_bytes);
  const std::string_view array = space == Space::kConstant ? kConstantWords
                                 : space == Space::kLocal  ? kLocalWords
                                                           : kPrivateWords;
  Place place{Place::kWords, std::string(array), &type, concat(start / 4, 'u')};
  place.is_volatile = type.is_volatile;
  return place;
}

std::string Shader::reference(const Place& place, const std::string& type) {
  references_.emplace(type, place.is_volatile);
  return concat(place.is_volatile ? "Volatile_" : "Global_", type, '(', place.base, ").value");
}

// It is a variable, since glslang refuses a constant index that is out of range in dead code.
std::string Shader::index(const Place& place) {
  uses_local_ |= place.base == kLocalWords;
  return temporary(bits_type(4), place.bytes.empty()
                                     ? place.words
                                     : concat(place.words, " + ((", place.bytes, ") >> 2)"));
}

// It cannot be assigned to in wide local memory.
std::string Shader::word(const Place& place) {
  const std::string at = index(place);
  return has_wide_local && place.base == kLocalWords
             ? concat("uint(", place.base, '[', at, " >> 1] >> ", at, " % 2u * 32u)")
             : concat(place.base, '[', at, ']');
}

// Writes `access` once for each memory that the pointer may be in. It gives `size` bytes, or "".
std::string Shader::in_any_space(const Place& generic, uint64_t size, bool may_be_private,
                                 const std::function<std::string(const Place&)>& access) {
  std::string result = declare(bits_type(size)).base;
  for (const Space space : {Space::kLocal, Space::kPrivate, Space::kGlobal}) {
    if (space == Space::kPrivate && !may_be_private) continue;
    Type pointee = *generic.type;
    pointee.alignment = size;
    pointee.is_volatile = generic.is_volatile;
    if (space != Space::kGlobal)
      line("if ", has_tag(generic.base, space == Space::kLocal ? kOffsetTag : kPrivateTag));
    line('{');
    const std::string bits = access(dereference(generic.base, pointee, space));
    line(bits.empty() ? "" : concat(result, " = ", bits, ';'),
         space == Space::kGlobal ? "}" : "} else");
  }
  return result;
}

// GLSL's shared memory cannot be volatile, so such accesses are atomic ones.
std::string Shader::load_bits(const Place& place, uint64_t size) {
  const Type& type = bits_type(size);
  if (place.storage == Place::kGlobal) return temporary(type, reference(place, storage_type(size)));
  if (place.storage == Place::kGeneric)
    return in_any_space(place, size, true, [&](const Place& it) { return load_bits(it, size); });
  if (place.storage == Place::kConstant) {
    const std::string result = declare(type).base;
    line("if (KEEL_HAS_CONSTANT_DATA && ", has_tag(place.base, kOffsetTag), ") {");
    const std::string data = load_bits(
        {Place::kWords, std::string(kConstantWords), &type, "0u", concat("uint(", place.base, ')')},
        size);
    line(result, " = ", data, ";\n} else {");
    const std::string global = load_bits({Place::kGlobal, place.base, &type}, size);
    line(result, " = ", global, ";\n}");
    return result;
  }
  const bool is_atomic = place.is_volatile && place.base == kLocalWords;
  if (size == 8 && is_atomic && has_wide_local) return atomic(as_bits(place, 8), "or", {"0ul"});
  if (size == 8) {
    const std::string low = load_bits(place, 4);
    return temporary(type,
                     concat("packUint2x32(uvec2(", low, ", ", load_bits(moved(place, 4), 4), "))"));
  }
  const std::string whole = is_atomic ? atomic(as_bits(place, 4), "or", {"0u"}) : word(place);
  return temporary(type, size == 4 ? whole
                                   : concat("bitfieldExtract(", whole, ", ", bit_offset(place),
                                            ", ", 8 * size, ')'));
}

void Shader::store_bits(const Place& place, uint64_t size, const std::string& bits) {
  if (place.storage == Place::kGlobal)
    return line(reference(place, storage_type(size)), " = ", storage_type(size), '(', bits, ");");
  if (place.storage == Place::kGeneric) {
    in_any_space(place, size, true,
                 [&](const Place& it) { return store_bits(it, size, bits), ""; });
    return;
  }
  if (size == 8) {
    store_bits(place, 4, bits);
    return store_bits(moved(place, 4), 4, concat('(', bits, ") >> 32"));
  }
  const auto inserted = [&](std::string_view whole, std::string_view part) {
    return size == 4 ? concat("uint(", part, ')')
                     : concat("bitfieldInsert(", whole, ", uint(", part, "), ", bit_offset(place),
                              ", ", 8 * size, ')');
  };
  if (place.base != kLocalWords || (size == 4 && !place.is_volatile && !has_wide_local)) {
    const std::string target = word(place);
    line(target, " = ", inserted(target, bits), ';');
  } else if (size == 4) {
    atomic(as_bits(place, 4), "xchg", {inserted("", bits)});
  } else {
    // Other work-items may be writing the rest of the word.
    atomic(as_bits(place, 4), "and", {inserted("~0u", "0u")});
    atomic(as_bits(place, 4), "or", {inserted("0u", bits)});
  }
}

Value Shader::load(const Place& place) {
  const Type& lane = place.type->lane();
  if (place.storage == Place::kScalar) return {temporary(lane, place.base)};
  Value value(place.type->lanes());
  std::string group;
  for (const Piece& piece : pieces_of(place)) {
    const Place part = moved(place, piece.offset);
    if (is_wide(place) && piece.lane % 4 == 0)
      line("uvec4 ", group = new_name("t"), " = ", reference(part, "uvec4"), ';');
    const std::string bits =
        is_wide(place) ? concat(group, '[', piece.lane % 4, ']') : load_bits(part, piece.size);
    value[piece.lane] += piece.shift == 0 ? bits
                                          : concat(" | ", lane_type(bits_type(lane.size)), '(',
                                                   bits, ") << ", piece.shift);
  }
  for (std::string& scalar : value) scalar = temporary(lane, from_bits(scalar, lane));
  return value;
}

void Shader::store(const Place& place, const Value& value) {
  const Type& lane = place.type->lane();
  if (place.storage == Place::kScalar) return line(place.base, " = ", value.at(0), ';');
  std::string group;
  for (const Piece& piece : pieces_of(place)) {
    const std::string bits = to_bits(value.at(piece.lane), lane);
    if (!is_wide(place)) {
      store_bits(moved(place, piece.offset), piece.size,
                 piece.size == lane.size ? bits : concat("uint(", bits, " >> ", piece.shift, ')'));
    } else if (piece.lane % 4 < 3) {
      group += bits + ", ";
    } else {
      line(reference(moved(place, piece.offset - 12), "uvec4"), " = uvec4(", group, bits, ");");
      group.clear();
    }
  }
}

// Only for a whole variable, which starts a word and has its last one to itself.
void Shader::clear(const Place& place) {
  constexpr uint64_t kMostUnrolled = 64;
  const uint64_t words = (place.type->size + 3) / 4;
  for (uint64_t index = 0; index < words && words <= kMostUnrolled; ++index)
    line(place.base, '[', place.words, " + ", index, "u] = 0u;");
  if (words > kMostUnrolled)
    line("for (uint i = 0u; i < ", words, "u; ++i) ", place.base, '[', place.words, " + i] = 0u;");
}

std::string Shader::atomic(const Place& place, std::string_view operation, const Value& operands) {
  const uint64_t size = place.type->size;
  if (place.storage == Place::kGeneric)
    return in_any_space(place, size, false,
                        [&](const Place& it) { return atomic(it, operation, operands); });
  const bool is_local = place.storage == Place::kWords;
  has_wide_local |= is_local && size == 8;
  const bool is_part = is_local && has_wide_local && size == 4;
  // The words of memory are unsigned.
  const bool is_signed =
      place.type->kind == Type::kSigned && (operation == "min" || operation == "max");
  if (is_signed || (is_part && operation != "cmpxchg"))
    return retry_atomic(place, operation, operands[0]);
  if (is_part)
    return temporary(bits_type(4),
                     concat("keel_swap_word(", index(place), ", ", base::join(operands), ')'));
  Place plain = place;
  plain.is_volatile = false;
  const std::string target = !is_local   ? reference(plain, storage_type(size))
                             : size == 8 ? concat(place.base, '[', index(place), " >> 1]")
                                         : word(place);
  const std::string function =
      operation == "xchg" ? "Exchange"
      : operation == "cmpxchg"
          ? "CompSwap"
          : concat(static_cast<char>(operation[0] - 'a' + 'A'), operation.substr(1));
  return temporary(bits_type(size),
                   concat("atomic", function, '(', target, ", ", base::join(operands), ')'));
}

// An operation that GLSL lacks, as a comparing swap that is tried until no other has come between.
std::string Shader::retry_atomic(const Place& place, std::string_view operation,
                                 const std::string& operand) {
  const Type& type = *place.type;
  std::string old = declare(bits_type(type.size)).base;
  line(old, " = 0u;\nfor (;;) {");
  const std::string wanted = operation == "xchg" ? operand
                             : operation == "min" || operation == "max"
                                 ? to_bits(concat(operation, '(', from_bits(old, type), ", ",
                                                  from_bits(operand, type), ')'),
                                           type)
                                 : concat(old,
                                          operation == "add"   ? " + ("
                                          : operation == "and" ? " & ("
                                          : operation == "or"  ? " | ("
                                                               : " ^ (",
                                          operand, ')');
  const std::string seen = atomic(place, "cmpxchg", {old, wanted});
  line("if (", seen, " == ", old, ") break;\n", old, " = ", seen, ";\n}");
  return old;
}

std::string Shader::declarations(std::string_view local_length) const {
  std::string text;
  for (const auto& [type, is_volatile] : references_) {
    const int alignment = type == "uvec4"  ? 16
                          : type == "uint" ? 4
                                           : std::strtol(&type[4], nullptr, 10) / 8;
    // Only coherent writes are seen by others after a fence, but they bypass caches.
    text +=
        concat("layout(buffer_reference, std430, buffer_reference_align = ", alignment, ") ",
               is_volatile            ? "volatile coherent "
               : fences_global_memory ? "coherent "
                                      : "",
               "buffer ", is_volatile ? "Volatile_" : "Global_", type, " { ", type, " value; };\n");
  }
  if (uses_local_) {
    const std::string words =
        concat(std::max<uint64_t>(local_bytes / 4, local_length.empty()), 'u', local_length);
    text += has_wide_local ? concat("shared uint64_t ", kLocalWords, "[(", words,
                                    " + 1u) / 2u];\n#define KEEL_HAS_WIDE_LOCAL\n")
                           : concat("shared uint ", kLocalWords, '[', words, "];\n");
  }
  text += concat("uint ", kPrivateWords, '[', private_bytes / 4 + 1, "];\n");
  text += concat("uint ", kConstantWords, "[] = {");
  for (size_t offset = 0; offset < constant_data.size(); offset += 4) {
    uint32_t data = 0;
    std::memcpy(&data, &constant_data[offset], 4);
    text += concat(data, "u, ");
  }
  return concat(text, "0u};\n#define KEEL_HAS_CONSTANT_DATA ",
                constant_data.empty() ? "false\n" : "true\n");
}

}  // namespace keel::compiler::glsl
