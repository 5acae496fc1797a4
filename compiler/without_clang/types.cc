#include "compiler/without_clang/types.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/arithmetic.h"

namespace keel::compiler::without_clang {
namespace {

using base::concat;

// By the logarithm of the size. As in clang's OpenCL C, `long long` has 128 bits.
constexpr std::array<View, 5> kIntegers = {"char", "short", "int", "long", "long long"};
constexpr std::array<View, 4> kReals = {"", "half", "float", "double"};

Type derived(Type::Kind kind, const Type& element, uint64_t count) {
  return {.kind = kind,
          .depth = static_cast<uint8_t>(element.depth + 1),
          .count = count,
          .element = std::make_shared<const Type>(element)};
}

}  // namespace

bool Type::is_complete() const {
  return kind == kRecord ? record->is_complete
                         : kind != kVoid && (kind != kArray || count != kOpen);
}

uint64_t Type::size() const {
  switch (kind) {
    case kVoid:
      return 1;
    case kVector:
      return element->size() * std::bit_ceil(count);
    case kPointer:
      return 8;
    case kArray:
      return base::saturating_multiply(element->size(), count);
    case kRecord:
      return record->size;
    default:
      return bytes;
  }
}

uint64_t Type::alignment() const {
  const uint64_t own = kind == kArray    ? element->alignment()
                       : kind == kRecord ? record->alignment
                                         : size();
  return std::max<uint64_t>(own, asked_alignment);
}

Type Type::unqualified() const {
  Type plain = *this;
  plain.qualifiers = {};
  return plain;
}

Type Type::with(const Qualifiers& more) const {
  Type result = *this;
  if (more.space != Space::kAny) result.qualifiers.space = more.space;
  result.qualifiers.is_const |= more.is_const;
  result.qualifiers.is_volatile |= more.is_volatile;
  result.qualifiers.is_restrict |= more.is_restrict;
  if (kind == kArray) result.element = std::make_shared<const Type>(element->with(more));
  return result;
}

Type pointer_to(const Type& pointee) { return derived(Type::kPointer, pointee, 0); }

Type vector_of(const Type& lane, uint64_t count) {
  return derived(Type::kVector, lane.unqualified(), count);
}

Type array_of(const Type& element, uint64_t count) {
  Type array = derived(Type::kArray, element, count);
  array.qualifiers = element.qualifiers;
  return array;
}

std::map<std::string, Type> built_in_types() {
  std::map<std::string, Type> types = {{"bool", bool_type()},
                                       {"size_t", size_type()},
                                       {"uintptr_t", size_type()},
                                       {"ptrdiff_t", number_type(Type::kSigned, 8)},
                                       {"intptr_t", number_type(Type::kSigned, 8)}};
  for (const Type::Kind kind : {Type::kSigned, Type::kUnsigned, Type::kReal}) {
    for (uint8_t bytes = kind == Type::kReal ? 2 : 1; bytes <= 8; bytes *= 2) {
      const Type lane = number_type(kind, bytes);
      types[described(lane)] = lane;
      for (const int count : {2, 3, 4, 8, 16})
        types[concat(described(lane), count)] = vector_of(lane, count);
    }
  }
  return types;
}

bool are_alike(const Type& a, const Type& b) {
  return a.kind == b.kind && a.bytes == b.bytes && a.count == b.count && a.record == b.record &&
         (!a.element || are_alike(*a.element, *b.element));
}

Type promoted(const Type& type) {
  return type.is_integer() && type.bytes < 4 ? int_type() : type.unqualified();
}

Type common_type(const Type& a, const Type& b) {
  // kSigned, kUnsigned and kReal are in the order in which they win.
  const auto rank = [](const Type& type) {
    return std::tuple(type.kind == Type::kReal, type.bytes, type.kind);
  };
  const Type winner = std::ranges::max(promoted(a), promoted(b), {}, rank);
  return number_type(winner.kind, winner.bytes);
}

std::string spelled(const Type& type) {
  const View suffix = type.qualifiers.is_volatile ? " volatile" : "";
  switch (type.kind) {
    case Type::kSigned:
    case Type::kUnsigned:
      return concat(type.kind == Type::kSigned ? "signed " : "unsigned ",
                    type.bytes == 16 ? "__int128" : kIntegers[std::countr_zero(type.bytes)],
                    suffix);
    case Type::kVector:
      return concat("keel::Vector<", spelled(*type.element), ',', type.count, '>', suffix);
    case Type::kPointer:
      return concat(spelled(*type.element), '*', suffix,
                    type.qualifiers.is_restrict ? " __restrict__" : "");
    case Type::kArray:
      if (type.count == Type::kOpen) return concat("keel::OpenArray<", spelled(*type.element), '>');
      return concat("keel::Array<", spelled(*type.element), ',', type.count, '>');
    case Type::kRecord:
      return concat(type.record->code, suffix);
    default:
      return concat(type.is_half() ? "keel::Half" : described(type), suffix);
  }
}

std::string described(const Type& type) {
  constexpr std::array<View, 5> kSpaces = {"", "private ", "global ", "constant ", "local "};
  switch (type.kind) {
    case Type::kVoid:
      return "void";
    case Type::kBool:
      return "bool";
    case Type::kReal:
      return std::string(kReals[std::countr_zero(type.bytes)]);
    case Type::kVector:
      return concat(described(*type.element), type.count);
    case Type::kPointer:
      return concat(kSpaces[static_cast<size_t>(type.element->qualifiers.space)],
                    described(*type.element), '*');
    case Type::kArray:
      return concat(described(*type.element), "[]");
    case Type::kRecord:
      return type.record->name;
    default:
      return concat(type.kind == Type::kUnsigned ? "u" : "",
                    kIntegers[std::countr_zero(type.bytes)]);
  }
}

// NVRTC ignores the attribute `packed`. It obeys the pragma, under which padding is spelled out.
std::string lay_out(Record& record, uint64_t asked_alignment, uint64_t packing) {
  record.is_packed = packing != 0 || std::ranges::any_of(record.members, &Member::is_packed);
  std::string members;
  for (size_t index = 0; index < record.members.size(); ++index) {
    Member& member = record.members[index];
    uint64_t alignment =
        std::max<uint64_t>(member.asked_alignment, member.is_packed ? 1 : member.type.alignment());
    if (packing != 0) alignment = std::min(alignment, packing);
    record.alignment = std::max(record.alignment, alignment);
    member.offset = record.is_union ? 0 : base::round_up(record.size, alignment);
    if (!record.is_packed) members += concat("alignas(", alignment, ") ");
    if (record.is_packed && member.offset > record.size)
      members += concat("char padding", index, '[', member.offset - record.size, "];");
    members += concat(spelled(member.type), " m", index, ';');
    record.size = std::max(record.size, member.offset + member.type.size());
  }
  record.alignment = std::max(record.alignment, asked_alignment);
  record.size = base::round_up(record.size, record.alignment);
  record.is_complete = true;
  return concat(record.is_packed ? "#pragma pack(1)\n" : "", record.is_union ? "union" : "struct",
                " alignas(", record.alignment, ") ", record.code, '{', members, "};\n",
                record.is_packed ? "#pragma pack()\n" : "");
}

}  // namespace keel::compiler::without_clang
