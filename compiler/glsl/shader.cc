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
  if (type.size >= 4 || type.kind == Type::kBool) return expression;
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
  std::vector<Piece> pieces;
  if (type.is_aggregate()) {
    const uint64_t unit = std::min<uint64_t>(type.alignment, 4);
    for (uint64_t offset = 0; offset < type.size; offset += unit)
      pieces.push_back({offset / 4, offset, unit, offset % 4 * 8});
    return pieces;
  }
  const uint64_t size = type.lane().size;
  for (size_t lane = 0; lane < type.lanes(); ++lane)
    pieces.push_back({lane, (place.lanes.empty() ? lane : place.lanes[lane]) * size, size, 0});
  return pieces;
}

// Such a vector takes one instruction for every four lanes.
bool is_wide(const Place& place) {
  const Type& type = *place.type;
  return place.storage == Place::kGlobal && place.lanes.empty() && type.kind == Type::kVector &&
         type.element->size == 4 && type.count % 4 == 0;
}

}  // namespace

std::string lane_type(const Type& type) {
  const Type& lane = type.lane();
  if (lane.kind == Type::kReal) return lane.size == 4 ? "float" : "double";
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
  const char* const suffix = type.size == 8 ? "l" : "";
  if (type.kind == Type::kSigned && static_cast<int64_t>(number.bits) >= 0)
    return concat(number.bits, suffix);
  const bool is_unsigned = type.kind != Type::kSigned && type.kind != Type::kReal;
  const std::string bits = concat(bits_of(number, type), 'u', suffix);
  return is_unsigned ? bits : from_bits(bits, type);
}

std::string to_bits(const std::string& scalar, const Type& type) {
  if (type.kind == Type::kReal)
    return concat(type.size == 4 ? "floatBitsToUint(" : "doubleBitsToUint64(", scalar, ')');
  return type.kind == Type::kSigned ? concat(lane_type(bits_type(type.size)), '(', scalar, ')')
                                    : scalar;
}

std::string from_bits(const std::string& bits, const Type& type) {
  if (type.kind == Type::kReal)
    return concat(type.size == 4 ? "uintBitsToFloat(" : "uint64BitsToDouble(", bits, ')');
  return narrowed(concat(lane_type(type), '(', bits, ')'), type);
}

std::string convert(const std::string& scalar, const Type& from, const Type& to) {
  if (to.kind == Type::kBool) return concat("uint(", is_true(scalar, from), ')');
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

Place dereference(const std::string& pointer, const Type& pointee) {
  Place place{pointee.space == Space::kGlobal ? Place::kGlobal : Place::kConstant, pointer,
              &pointee};
  place.is_volatile = pointee.is_volatile;
  if (pointee.space == Space::kGlobal || pointee.space == Space::kConstant) return place;
  place.storage = Place::kWords;
  place.base = pointee.space == Space::kLocal ? kLocalWords : kPrivateWords;
  if (pointee.alignment >= 4) place.words = concat("(uint(", pointer, ") >> 2)");
  if (pointee.alignment < 4) place.bytes = concat("uint(", pointer, ')');
  return place;
}

std::string address_of(const Place& place) {
  if (place.storage != Place::kWords) return place.base;
  return concat('(', address_literal(kOffsetTag), " + uint64_t((", place.words, ") * 4u",
                place.bytes.empty() ? "" : " + ", place.bytes, "))");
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
  const uint64_t size = base::round_up(type.size, 4);
  uint64_t end = constant_data.size();
  if (space == Space::kConstant) constant_data.resize(end + size);
  if (space != Space::kConstant)
    end = (space == Space::kLocal ? local_bytes += size : private_bytes += size) - size;
  const std::string_view array = space == Space::kConstant ? kConstantWords
                                 : space == Space::kLocal  ? kLocalWords
                                                           : kPrivateWords;
  Place place{Place::kWords, std::string(array), &type, concat(end / 4, 'u')};
  place.is_volatile = type.is_volatile;
  return place;
}

std::string Shader::reference(const Place& place, const std::string& type) {
  references_.emplace(type, place.is_volatile);
  return concat(place.is_volatile ? "Volatile_" : "Global_", type, '(', place.base, ").value");
}

// The index is a variable, since glslang refuses a constant one that is out of range in dead code.
std::string Shader::word(const Place& place) {
  uses_local_ |= place.base == kLocalWords;
  has_volatile_local_ |= place.base == kLocalWords && place.is_volatile;
  const std::string index =
      place.bytes.empty() ? place.words : concat(place.words, " + ((", place.bytes, ") >> 2)");
  return concat(place.base, '[', temporary(bits_type(4), index), ']');
}

std::string Shader::load_bits(const Place& place, uint64_t size) {
  const Type& type = bits_type(size);
  if (place.storage == Place::kGlobal) return temporary(type, reference(place, storage_type(size)));
  if (place.storage == Place::kConstant) {
    const std::string result = declare(type).base;
    line("if (KEEL_IS_CONSTANT_DATA(", place.base, ")) {");
    const std::string data = load_bits(
        {Place::kWords, std::string(kConstantWords), &type, "0u", concat("uint(", place.base, ')')},
        size);
    line(result, " = ", data, ";\n} else {");
    const std::string global = load_bits({Place::kGlobal, place.base, &type}, size);
    line(result, " = ", global, ";\n}");
    return result;
  }
  const std::string low = word(place);
  if (size == 8)
    return temporary(type, concat("packUint2x32(uvec2(", low, ", ", word(moved(place, 4)), "))"));
  return temporary(type, size == 4 ? low
                                   : concat("bitfieldExtract(", low, ", ", bit_offset(place), ", ",
                                            8 * size, ')'));
}

void Shader::store_bits(const Place& place, uint64_t size, const std::string& bits) {
  if (place.storage == Place::kGlobal)
    return line(reference(place, storage_type(size)), " = ", storage_type(size), '(', bits, ");");
  const std::string target = word(place);
  if (size >= 4) {
    line(target, " = uint(", bits, ");");
    if (size == 8) store_bits(moved(place, 4), 4, concat(bits, " >> 32"));
    return;
  }
  const auto inserted = [&](std::string_view whole, std::string_view part) {
    return concat("bitfieldInsert(", whole, ", ", part, ", ", bit_offset(place), ", ", 8 * size,
                  ')');
  };
  if (place.base != kLocalWords) return line(target, " = ", inserted(target, bits), ';');
  // Other work-items may be writing the rest of the word.
  line("atomicAnd(", target, ", ", inserted("~0u", "0u"), ");");
  line("atomicOr(", target, ", ", inserted("0u", bits), ");");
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
    std::string& scalar = value[piece.lane];
    scalar = temporary(lane, piece.shift == 0 ? from_bits(bits, lane)
                                              : concat(scalar, " | ", bits, " << ", piece.shift));
  }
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
                 piece.shift == 0 ? bits : concat(bits, " >> ", piece.shift));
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

std::string Shader::atomic(const Place& place, std::string_view function,
                           const std::string& operands) {
  Place plain = place;
  plain.is_volatile = false;
  const std::string target =
      place.storage == Place::kGlobal ? reference(plain, "uint") : word(plain);
  return temporary(bits_type(4), concat(function, '(', target, ", ", operands, ')'));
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
    text += concat(has_volatile_local_ ? "volatile " : "", "shared uint ", kLocalWords, '[',
                   std::max<uint64_t>(local_bytes / 4, local_length.empty()), 'u', local_length,
                   "];\n");
  }
  text += concat("uint ", kPrivateWords, '[', private_bytes / 4 + 1, "];\n");
  text += concat("uint ", kConstantWords, "[] = {");
  for (size_t offset = 0; offset < constant_data.size(); offset += 4) {
    uint32_t data = 0;
    std::memcpy(&data, &constant_data[offset], 4);
    text += concat(data, "u, ");
  }
  return concat(text, "0u};\n#define KEEL_IS_CONSTANT_DATA(address) ",
                constant_data.empty()
                    ? "false"
                    : concat("((address) >> 32 == ", address_literal(kOffsetTag >> 32), ')'),
                '\n');
}

}  // namespace keel::compiler::glsl
