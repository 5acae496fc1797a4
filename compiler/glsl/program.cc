#include "compiler/glsl/program.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "base/arithmetic.h"
#include "compiler/source.h"

namespace keel::compiler::glsl {
namespace {

using base::concat;
using View = std::string_view;

View take_word(View& text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const View word(text.begin(), std::ranges::find_if_not(text, is_word_character));
  text.remove_prefix(word.size());
  return word;
}

uint64_t number_in(View text) {
  uint64_t number = 0;
  const bool negative = text.starts_with('-');
  std::from_chars(text.begin() + negative, text.end(), number);
  return negative ? 0 - number : number;
}

bool qualify(View word, Type& type) {
  constexpr std::array<View, 4> kSpaces = {"__private", "__global", "__constant", "__local"};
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

bool changes_layout(const Node& declaration) {
  return std::ranges::any_of(declaration.inner, [](const Node& child) {
    return child.kind == "PackedAttr" || child.kind == "AlignedAttr" ||
           child.kind == "MaxFieldAlignmentAttr";
  });
}

constexpr View kIncomplete = "the incomplete ";
constexpr View kLayoutRefusal = "a type that is packed or aligned by an attribute";

}  // namespace

const Type& Type::lane() const {
  return kind == kVector ? *element : is_aggregate() ? scalar_type(kUnsigned, 4) : *this;
}

const Type& scalar_type(Type::Kind kind, uint64_t size) {
  static const auto* const kTypes = [] {
    auto* types = new std::array<std::array<Type, 9>, Type::kReal + 1>;
    for (size_t row = 0; row < types->size(); ++row) {
      for (const uint64_t bytes : {1, 2, 4, 8})
        (*types)[row][bytes] = {static_cast<Type::Kind>(row), bytes, bytes};
    }
    return types;
  }();
  return kTypes->at(kind).at(size);
}

const Type& type_of(const Node& node) {
  if (!node.type) refuse(node, node.kind);
  if (node.type->kind == Type::kRefused) refuse(node, node.type->refusal);
  return *node.type;
}

const Node* body_of(const Node& declaration) {
  for (const Node& child : declaration.inner) {
    const bool initializes = declaration.has_initializer && !child.kind.ends_with("Attr");
    if (initializes || child.kind == "CompoundStmt") return &child;
  }
  return nullptr;
}

Program::Program(View json, View source) : source_(source), tree_(json) { resolve(tree_.root); }

void Program::resolve(Node& node) {
  if (node.kind == "RecordDecl") return declare_record(node);
  if (node.kind == "EnumDecl") return declare_enumeration(node);
  if (node.kind == "TypedefDecl") return declare_typedef(node);
  const bool declares = node.kind == "VarDecl" || node.kind == "FieldDecl";
  if (!node.type_name.empty()) node.type = parse_type(node.type_name, declares);
  if (!node.operand_type_name.empty())
    node.operand_type = parse_type(node.operand_type_name, false);
  if (node.kind == "FunctionDecl" || node.kind == "VarDecl") {
    const auto previous = first_declarations_.find(node.target);
    const View first = first_declarations_[node.id] =
        previous == first_declarations_.end() ? node.id : previous->second;
    if (body_of(node)) definitions_[first] = &node;
  }
  // Only a block that declares a type needs a scope.
  const bool scoped =
      node.kind == "CompoundStmt" && std::ranges::any_of(node.inner, [](const Node& child) {
        return child.kind == "DeclStmt" && child[0].kind != "VarDecl";
      });
  Names outer = scoped ? names_ : Names();
  for (Node& child : node.inner) resolve(child);
  if (scoped) names_ = std::move(outer);
}

// The tree names types by text, in which a name that hides another could mean either.
void Program::declare(const Node& node, const std::string& name, const Type* type) {
  const Type*& known = names_[name];
  if (known &&
      (known->kind != type->kind || known->size != type->size || !known->fields.empty() ||
       known->element) &&
      node.target.empty()) {
    refuse(node, "a second type named ", name);
  }
  known = type;
}

// A pointer may name a record before its definition, so each record is one object, filled in late.
void Program::declare_record(Node& node) {
  const std::string name = concat(node.operation, ' ', node.name);
  const auto earlier = tags_.find(node.target);
  Type& record = earlier != tags_.end()
                     ? *earlier->second
                     : types_.emplace_back(Type{.refusal = concat(kIncomplete, name)});
  tags_[node.id] = &record;
  if (!node.name.empty()) declare(node, name, &record);
  if (!node.is_definition) return;
  Type laid{.kind = Type::kRecord,
            .refusal = std::string(changes_layout(node) ? kLayoutRefusal : "")};
  for (Node& member : node.inner) {
    resolve(member);
    if (member.kind != "FieldDecl") continue;
    const Type& type = *member.type;
    if (type.kind == Type::kRefused) laid.refusal = type.refusal;
    if (changes_layout(member)) laid.refusal = kLayoutRefusal;
    if (member.is_bit_field) laid.refusal = "a bit field";
    const uint64_t offset =
        node.operation == "union" ? 0 : base::round_up(laid.size, type.alignment);
    laid.fields.push_back(fields_[member.id] = {&type, offset});
    laid.size = std::max(laid.size, offset + type.size);
    laid.alignment = std::max(laid.alignment, type.alignment);
  }
  laid.size = base::round_up(laid.size, laid.alignment);
  if (laid.size == 0 && laid.refusal.empty()) laid.refusal = "an empty struct";
  if (!laid.refusal.empty()) laid.kind = Type::kRefused;
  record = laid;
  for (const auto& [copy, original] : early_copies_) {
    laid.space = copy->space;
    laid.is_volatile = copy->is_volatile;
    if (original == &record) *copy = laid;
  }
  if (node.name.empty()) last_unnamed_ = &record;
}

void Program::declare_enumeration(Node& node) {
  uint64_t next = 0;
  Type type = scalar_type(Type::kUnsigned, 4);
  for (Node& enumerator : node.inner) {
    resolve(enumerator);
    if (enumerator.kind != "EnumConstantDecl") continue;
    for (const Node* part = &enumerator; !part->inner.empty() && part->kind != "ConstantExpr";) {
      part = &(*part)[0];
      if (part->kind == "ConstantExpr") next = number_in(part->value);
    }
    if (static_cast<int64_t>(next) < 0) type.kind = Type::kSigned;
    type.alignment = type.size = std::max(type.size, enumerator.type->size);
    enumerators_[enumerator.id] = next++;
  }
  if (changes_layout(node)) type = {.refusal = std::string(kLayoutRefusal)};
  tags_[node.id] = &types_.emplace_back(type);
  if (node.name.empty()) last_unnamed_ = &types_.back();
  if (!node.name.empty()) declare(node, concat("enum ", node.name), &types_.back());
}

// A tag that has no name goes by that of its typedef, with or without its keyword.
void Program::declare_typedef(Node& node) {
  const auto owned = node.inner.empty() ? tags_.end() : tags_.find(node[0].target);
  const bool names_tag = owned != tags_.end() && node[0].name.empty();
  const Type* type = names_tag ? owned->second : parse_type(node.type_name, true);
  if (changes_layout(node))
    type = &types_.emplace_back(Type{.refusal = std::string(kLayoutRefusal)});
  declare(node, std::string(node.name), type);
}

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
  constexpr View kVector = "((ext_vector_type(";
  const View whole = text;
  Type qualifiers;
  const Type* type = nullptr;
  bool is_unsigned = false;
  uint64_t width = 0;
  for (View word; !(word = take_word(text)).empty();) {
    if (qualify(word, qualifiers) || word == "signed") continue;
    if (word == "unsigned") {
      is_unsigned = true;
    } else if (word == "struct" || word == "union" || word == "enum") {
      type = find_tag(word, text, declares);
    } else if (word == "__attribute__" && text.starts_with(kVector)) {
      width = number_in(text.substr(kVector.size()));
      text.remove_prefix(std::min(text.find(")))") + 3, text.size()));
    } else if (const auto known = names_.find(word); known != names_.end() && !type) {
      type = known->second;
    } else {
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

const Node* Program::definition(View id) const {
  const auto first = first_declarations_.find(id);
  const auto found =
      first == first_declarations_.end() ? definitions_.end() : definitions_.find(first->second);
  return found == definitions_.end() ? nullptr : found->second;
}

const Node* Program::kernel(View name) const {
  for (const Node& node : tree_.root.inner) {
    if (node.kind == "FunctionDecl" && node.name == name && body_of(node)) return &node;
  }
  return nullptr;
}

std::vector<uint32_t> Program::swizzle(const Node& access, uint64_t width) const {
  View rest = source_.substr(access.last_offset);
  const View name = take_word(rest);
  std::vector<uint32_t> lanes;
  const uint32_t half = (width + 1) / 2;
  if (name == "lo" || name == "hi" || name == "even" || name == "odd") {
    for (uint32_t lane = 0; lane < half; ++lane)
      lanes.push_back(name == "lo"   ? lane
                      : name == "hi" ? half + lane
                                     : 2 * lane + (name == "odd"));
    return lanes;
  }
  const bool numbered = name.starts_with('s') || name.starts_with('S');
  for (const char letter : name.substr(numbered))
    lanes.push_back(numbered ? View("0123456789abcdef").find(static_cast<char>(letter | 32))
                             : View("xyzwrgba").find(letter) % 4);
  return lanes;
}

}  // namespace keel::compiler::glsl
