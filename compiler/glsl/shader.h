// Writes GLSL: scalar operations, and OpenCL's memory on top of GLSL's.
//
// GLSL has no pointers, so everything is lowered. A value is a list of scalars, each a literal or a
// temporary that never changes. Integers below 32 bits are kept extended to 32, and a half as the
// float of the same value. A pointer is 64 bits:
//   global     a device address
//   local      a tag, and an offset into one shared array of words
//   private    the same with another tag, for the one array that holds the variables whose
//   addresses are taken constant   either a device address, or a tag and an offset into the array
//   of constant data generic    any of the first three
// Other private vectors, arrays and structs are each an array of words of their own.
#pragma once

#include <functional>
#include <set>

#include "compiler/glsl/program.h"

namespace keel::compiler::glsl {

using Value = std::vector<std::string>;

inline constexpr std::string_view kLocalWords = "keel_local";
inline constexpr std::string_view kPrivateWords = "keel_private";
inline constexpr std::string_view kConstantWords = "keel_constant";
inline constexpr uint64_t kOffsetTag = uint64_t{1} << 62;  // No device has such addresses.
inline constexpr uint64_t kPrivateTag = kOffsetTag + (uint64_t{1} << 40);
// The most that one SPIR-V instruction can list, but for a spare word.
inline constexpr uint64_t kMostConstantBytes = 4 * 65531;

// Where a value is stored: what C calls an lvalue.
struct Place {
  enum Storage { kScalar, kWords, kGlobal, kConstant, kGeneric };

  Storage storage;
  std::string base;  // A variable, an array of words, or an address.
  const Type* type;
  // In an array, it starts at the sum of these two.
  std::string words = "0u";
  std::string bytes;
  std::vector<uint32_t> lanes;  // Of the vector that starts there, if only some are meant.
  uint64_t alignment = 16;      // Is less than the type's in a packed struct.
  bool is_volatile = false;
  const Node* owner = nullptr;  // What declared it, if it is private and has no address.
};

// The GLSL type that holds one scalar, and the one that holds a whole value.
std::string lane_type(const Type& type);
std::string value_type(const Type& type);
// The GLSL type of `size` bytes in a buffer.
std::string storage_type(uint64_t size);
std::string literal(Number number, const Type& type);
// Between a scalar and its bits, which are a uint or a uint64_t.
std::string to_bits(const std::string& scalar, const Type& type);
std::string from_bits(const std::string& bits, const Type& type);
// As C converts.
std::string convert(const std::string& scalar, const Type& from, const Type& to);
// These two give a GLSL bool.
std::string is_true(const std::string& scalar, const Type& type);
std::string top_bit(const std::string& scalar, const Type& type);

// Moves `place` on by `index` times `size` bytes. `index` is a scalar of `index_type`.
void advance(Place& place, const std::string& index, const Type& index_type, uint64_t size);
void advance(Place& place, uint64_t bytes);
// What a pointer into `space` points to.
Place dereference(const std::string& pointer, const Type& pointee, Space space);
// A GLSL bool that tells whether a generic pointer has this tag.
std::string has_tag(const std::string& pointer, uint64_t tag);
// Not for a place that has an owner.
std::string address_of(const Place& place);

class Shader {
 public:
  void line(const auto&... parts) { code += base::concat(parts..., '\n'); }
  std::string new_name(std::string_view stem) { return base::concat(stem, ++names_); }
  // Evaluates `expression` here, as a scalar of `type`.
  std::string temporary(const Type& type, const std::string& expression);

  // A private variable that has no address.
  Place declare(const Type& type, const Node* owner = nullptr);
  Place allocate(const Type& type, Space space);
  Value load(const Place& place);
  void store(const Place& place, const Value& value);
  void clear(const Place& place);
  // Gives the old bits. `operation` is add, min, max, and, or, xor, xchg or cmpxchg, which alone
  // has two operands. They are bits too.
  std::string atomic(const Place& place, std::string_view operation, const Value& operands);

  // What goes before the functions. `local_length` is added to that of the static local memory.
  std::string declarations(std::string_view local_length) const;

  std::string code;  // Of the function that is being written.
  std::string constant_data;
  uint64_t local_bytes = 0;
  uint64_t private_bytes = 0;
  bool fences_global_memory = false;
  // Whether local memory is an array of 64-bit words, as it must be for atomics of that size. An
  // atomic operation sets it, and what was written before is then void.
  bool has_wide_local = false;

 private:
  std::string reference(const Place& place, const std::string& type);
  std::string index(const Place& place);
  std::string word(const Place& place);
  std::string in_any_space(const Place& generic, uint64_t size, bool may_be_private,
                           const std::function<std::string(const Place&)>& access);
  std::string retry_atomic(const Place& place, std::string_view operation,
                           const std::string& operand);
  std::string load_bits(const Place& place, uint64_t size);
  void store_bits(const Place& place, uint64_t size, const std::string& bits);

  uint64_t names_ = 0;
  std::set<std::pair<std::string, bool>> references_;  // Types, and whether they are volatile.
  bool uses_local_ = false;
};

}  // namespace keel::compiler::glsl
