// Reads types from the text by which clang's tree names them.
#include <algorithm>
#include <array>
#include <bit>

#include "base/arithmetic.h"
#include "compiler/glsl/program.h"

namespace keel::compiler::glsl {
namespace {

using base::concat;
using View = std::string_view;

bool qualify(View word, Type& type) {
  constexpr std::array<View, 5> kSpaces = {"__private", "__global", "__constant", "__local",
                                           "__generic"};
  const auto* space = std::ranges::find(kSpaces, word);
  if (space != kSpaces.end()) type.space = static_cast<Space>(space - kSpaces.begin());
  type.is_volatile |= word == "volatile";
  return space != kSpaces.end() || word == "volatile" || word == "const" || word == "restrict";
}

Type basic_type(View name, bool is_unsigned) {
  constexpr std::array<View, 4> kIntegers = {"char", "short", "int", "long"};
  if (const auto* found = std::ranges::find(kIntegers, name); found != kIntegers.end())
    return scalar_type(is_unsigned ? Type::kUnsigned : Type::kSigned,
                       1 << (found - kIntegers.begin()));
  if (name == "float" || name == "double") return scalar_type(Type::kReal, name == "float" ? 4 : 8);
  if (name == "half") return scalar_type(Type::kReal, 2);
  // From version 22 on, clang has its own names for the types of sizes and of pointers' distances.
  if (name == "__ptrdiff_t" || name == "__signed_size_t") return scalar_type(Type::kSigned, 8);
  if (name == "__size_t" || name == "event_t") return scalar_type(Type::kUnsigned, 8);
  if (name.starts_with("image") || name == "sampler_t" || name.ends_with("_only") ||
      name == "__read_write")
    return {.refusal = "an image, a sampler or a pipe"};
  if (name == "bool" || name == "_Bool") return scalar_type(Type::kBool, 1);
  if (name == "void") return {.kind = Type::kVoid, .size = 1};
  return {.refusal = concat("the type ", name)};
}

// Qualifiers of the elements are those of the whole.
Type sequence(Type::Kind kind, const Type& element, uint64_t count) {
  if (element.kind == Type::kRefused) return element;
  const uint64_t size =
      base::saturating_multiply(kind == Type::kVector ? std::bit_ceil(count) : count, element.size);
  return {.kind = kind,
          .size = size,
          .alignment = kind == Type::kVector ? size : element.alignment,
          .element = &element,
          .count = count,
          .space = element.space,
          .is_volatile = element.is_volatile};
}

}  // namespace

const Type* Program::find_tag(View keyword, View& text, bool declares) {
  const size_t place = text.find(" at ");
  if (place == View::npos) {
    const View name = take_word(text);
    auto found = names_.find(concat(keyword, ' ', name));
    if (found == names_.end()) found = names_.find(name);
    return found == names_.end() ? nullptr : found->second;
  }
  // Such as "(unnamed struct at file:1:2)". The declaration that first uses it follows it.
  size_t end = place;
  while ((end = text.find(')', end + 1)) != View::npos &&
         (text[end - 1] < '0' || text[end - 1] > '9')) {
  }
  const Type*& known = names_[std::string(text.substr(place, end - place))];
  if (!known || (declares && last_unnamed_)) known = last_unnamed_;
  if (declares) last_unnamed_ = nullptr;
  text.remove_prefix(std::min(end, text.size() - 1) + 1);
  return known;
}

const Type* Program::parse_type(View text, bool declares) {
  const View whole = text;
  // Clang may print these two parts of the base type within the declarator, or after it.
  constexpr View kVector = " __attribute__((ext_vector_type(";
  std::string plain(text);
  uint64_t width = 0;
  if (const size_t at = plain.find(kVector); at != View::npos) {
    width = number_in(View(plain).substr(at + kVector.size()));
    plain.erase(at, plain.find(")))", at) + 3 - at);
  }
  if (const size_t open = plain.find(" (__");
      open != View::npos && plain.find('*', open) != View::npos) {
    plain.insert(plain.find('*', open), "(");
    plain.erase(open + 1, 1);
  }
  text = plain;
  Type qualifiers;
  const Type* type = nullptr;
  bool is_unsigned = false;
  for (View word; !(word = take_word(text)).empty();) {
    if (qualify(word, qualifiers) || word == "signed") continue;
    if (word == "long" && text.starts_with(" double")) continue;
    if (word == "_Atomic" && text.starts_with('(')) {
      type = parse_type(text.substr(1, text.find(')') - 1), false);
      text.remove_prefix(std::min(text.find(')'), text.size() - 1) + 1);
    } else if (word == "unsigned") {
      is_unsigned = true;
    } else if (word == "struct" || word == "union" || word == "enum") {
      type = find_tag(word, text, declares);
    } else if (const auto known = names_.find(word); known != names_.end() && !type) {
      type = known->second;
    } else if (!type || type->kind != Type::kRefused) {
      type = &types_.emplace_back(type ? Type() : basic_type(word, is_unsigned));
    }
  }
  if (!type || (type->kind == Type::kRefused && type->refusal.empty()))
    type = &types_.emplace_back(Type{.refusal = concat("the type ", whole)});
  if (width > 0) type = &types_.emplace_back(sequence(Type::kVector, *type, width));
  if (qualifiers.space != Space::kPrivate || qualifiers.is_volatile) {
    Type& qualified = types_.emplace_back(*type);
    qualified.space = qualifiers.space;
    qualified.is_volatile |= qualifiers.is_volatile;
    if (type->refusal.starts_with(kIncomplete)) early_copies_.emplace_back(&qualified, type);
    type = &qualified;
  }
  return parse_declarator(text, type);
}

// Such as "*const", "[4][2]" or "(*)[4]".
const Type* Program::parse_declarator(View text, const Type* type) {
  while (text.starts_with('*')) {
    Type& pointer = types_.emplace_back(Type{Type::kPointer, 8, 8, type});
    text.remove_prefix(1);
    while (qualify(take_word(text), pointer)) {
    }
    type = &pointer;
  }
  const size_t inner_end = text.starts_with("(*") ? text.rfind(')') + 1 : 0;
  View arrays = text.substr(inner_end);
  for (; arrays.ends_with(']'); arrays = arrays.substr(0, arrays.rfind('[')))
    type = &types_.emplace_back(
        sequence(Type::kArray, *type, number_in(arrays.substr(arrays.rfind('[') + 1))));
  if (!arrays.empty()) return &types_.emplace_back(Type{.refusal = "a pointer to a function"});
  return inner_end > 0 ? parse_declarator(text.substr(1, inner_end - 2), type) : type;
}

}  // namespace keel::compiler::glsl
