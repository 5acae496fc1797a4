// The types of OpenCL C, with their layouts and their spellings in CUDA C++.
#pragma once

#include <map>
#include <memory>

#include "compiler/without_clang/tokens.h"

namespace keel::compiler::without_clang {

// A pointer of CUDA reaches every address space, so these matter only for where a variable lives,
// for a kernel's parameters and for choosing an overload. kAny is what the source leaves open.
enum class Space : uint8_t { kAny, kPrivate, kGlobal, kConstant, kLocal };

struct Qualifiers {
  Space space = Space::kAny;
  bool is_const = false;
  bool is_volatile = false;
  bool is_restrict = false;
};

inline constexpr uint64_t kLargestObject = uint64_t{1} << 32;

struct Record;

struct Type {
  enum Kind : uint8_t {
    kVoid,
    kBool,
    kSigned,
    kUnsigned,
    kReal,
    kVector,
    kPointer,
    kArray,
    kRecord
  };
  static constexpr uint64_t kOpen = UINT64_MAX;  // The count of an array that has none.

  bool is_integer() const { return kind == kBool || kind == kSigned || kind == kUnsigned; }
  bool is_number() const { return is_integer() || kind == kReal; }
  bool is_scalar() const { return is_number() || kind == kPointer; }
  bool is_half() const { return kind == kReal && bytes == 2; }
  bool is_complete() const;
  // The element of a vector, and otherwise the type itself.
  const Type& lane() const { return kind == kVector ? *element : *this; }
  uint64_t size() const;
  uint64_t alignment() const;
  Type unqualified() const;
  Type with(const Qualifiers& more) const;

  Kind kind = kVoid;
  uint8_t bytes = 0;  // Of a number.
  bool is_enum = false;
  uint8_t depth = 0;  // How many types it is derived from.
  Qualifiers qualifiers;
  uint32_t asked_alignment = 0;  // By an attribute of a typedef.
  uint64_t count = 0;            // Of a vector or an array.
  std::shared_ptr<const Type> element;
  Record* record = nullptr;
};

struct Member {
  Type type;
  bool is_anonymous = false;
  bool is_packed = false;
  uint64_t asked_alignment = 0;
  uint64_t offset = 0;
};

// A struct or a union. In C++, member number 3 is named m3.
struct Record {
  std::string name;  // For messages.
  std::string code;
  bool is_union = false;
  bool is_complete = false;
  bool is_packed = false;  // Some member may be misaligned.
  uint64_t size = 0;
  uint64_t alignment = 1;
  std::vector<Member> members;
  // The member of that name, or the anonymous one that holds it.
  std::map<View, size_t> indices;
};

inline Type number_type(Type::Kind kind, uint8_t bytes) { return {.kind = kind, .bytes = bytes}; }
inline Type bool_type() { return number_type(Type::kBool, 1); }
inline Type int_type() { return number_type(Type::kSigned, 4); }
inline Type size_type() { return number_type(Type::kUnsigned, 8); }
Type pointer_to(const Type& pointee);
Type vector_of(const Type& lane, uint64_t count);
Type array_of(const Type& element, uint64_t count);

// The types that are named by one word, such as "uchar", "float4" and "size_t".
std::map<std::string, Type> built_in_types();

// Whatever their qualifiers, at any level.
bool are_alike(const Type& a, const Type& b);

// C's integer promotions, and its usual arithmetic conversions.
Type promoted(const Type& type);
Type common_type(const Type& a, const Type& b);

// In CUDA C++, to stand before a name. It has no `const`, which the translator checks itself.
std::string spelled(const Type& type);
// In OpenCL C, for messages.
std::string described(const Type& type);

// Gives the members their offsets, and gives the definition in C++. `packing` is a Token's.
std::string lay_out(Record& record, uint64_t asked_alignment, uint64_t packing);

}  // namespace keel::compiler::without_clang
