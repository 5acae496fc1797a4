#include "compiler/glsl/program.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/arithmetic.h"
#include "compiler/library.h"

namespace keel::compiler::glsl {
namespace {

using base::concat;
using View = std::string_view;

bool has_attribute(const Node& declaration, View kind) {
  return std::ranges::count(declaration.inner, kind, &Node::kind) > 0;
}

// What the attribute `aligned` asks for, or 0.
uint64_t asked_alignment(const Node& declaration) {
  constexpr uint64_t kLargestUseful = 16;
  uint64_t most = 0;
  for (const Node& child : declaration.inner) {
    if (child.kind != "AlignedAttr") continue;
    const bool has_number = !child.inner.empty() && !child[0].value.empty();
    most = std::max(most, has_number ? number_in(child[0].value) : kLargestUseful);
  }
  return most;
}

// The qualifiers that the whole has do not count.
bool is_same(const Type& a, const Type& b) {
  if (a.kind != b.kind || a.size != b.size || a.count != b.count) return false;
  return !a.element || ((a.kind != Type::kPointer || a.element->space == b.element->space) &&
                        is_same(*a.element, *b.element));
}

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

const Node* result_of(const Node& statement_expression) {
  const Node* last = nullptr;
  for (const Node& child : statement_expression[0].inner) {
    if (child.kind != "NullStmt") last = child.kind == "LabelStmt" ? &child[0] : &child;
  }
  return last && last->type ? last : nullptr;
}

std::vector<const Node*> parameters_of(const Node& function) {
  std::vector<const Node*> parameters;
  for (const Node& child : function.inner) {
    if (child.kind == "ParmVarDecl") parameters.push_back(&child);
  }
  return parameters;
}

Program::Program(View json, View source) : source_(source), tree_(json) {
  read_pack_pragmas();
  resolve(tree_.root);
}

// The tree tells that a record is packed by a pragma, but not how tightly.
void Program::read_pack_pragmas() {
  constexpr View kPragma = "\n#pragma pack";
  std::vector<uint64_t> saved;
  uint64_t packing = 0;
  for (size_t at = 0; (at = source_.find(kPragma, at + 1)) != View::npos;) {
    const View words = source_.substr(at, source_.find(')', at) - at);
    bool has_words = false;
    for (View rest = words.substr(words.find('(') + 1); !rest.empty();
         rest.remove_prefix(!rest.empty())) {
      const View word = take_word(rest);
      if (word == "push") {
        saved.push_back(packing);
      } else if (word == "pop") {
        packing = saved.empty() ? packing : saved.back();
        saved.resize(std::max<size_t>(saved.size(), 1) - 1);
      } else if (!word.empty()) {
        if (word[0] > '9') throw Refusal{at + 1, "a #pragma pack with a name or a macro"};
        packing = number_in(word);
      }
      has_words |= !word.empty();
    }
    if (!has_words) packing = 0;
    packings_[at] = packing;
  }
}

void Program::resolve(Node& node) {
  if (node.kind == "RecordDecl") return declare_record(node);
  if (node.kind == "EnumDecl") return declare_enumeration(node);
  if (node.kind == "TypedefDecl") return declare_typedef(node);
  if (node.kind == "AlignedAttr" && source_.substr(node.first_offset).starts_with("_Alignas") &&
      (node.inner.empty() || node[0].value.empty())) {
    refuse(node, "an alignment that a type gives");
  }
  resolve_type(node);
  // Only a block that declares a type needs a scope.
  const bool scoped =
      node.kind == "CompoundStmt" && std::ranges::any_of(node.inner, [](const Node& child) {
        return child.kind == "DeclStmt" && child[0].kind != "VarDecl";
      });
  Names outer = scoped ? names_ : Names();
  const bool hidden_outside = names_are_hidden_;
  for (Node& child : node.inner) resolve(child);
  if (const Type* exact =
          names_are_hidden_ || node.kind == "StmtExpr" ? type_from_operands(node) : nullptr) {
    Type& qualified = types_.emplace_back(*exact);
    qualified.space = node.type->space;
    qualified.is_volatile = node.type->is_volatile;
    node.type = &qualified;
  }
  if (scoped) {
    names_ = std::move(outer);
    names_are_hidden_ = hidden_outside;
  }
  if (node.kind == "FunctionDecl" || node.kind == "VarDecl") declare_function_or_variable(node);
  if (node.operation == "=" || (node.operation == "&" && node.inner.size() == 1))
    reassigned_.insert(node[0].bare().target);
}

// Where the source spells a type, the typedef in it may tell more than what it stands for.
void Program::resolve_type(Node& node) {
  const bool declares = node.kind == "VarDecl" || node.kind == "FieldDecl";
  const bool is_spelled = declares || node.kind == "ParmVarDecl" || node.kind == "CStyleCastExpr" ||
                          node.kind == "CompoundLiteralExpr" || node.name == "sizeof" ||
                          node.name.ends_with("alignof");
  const bool as_written = is_spelled && (names_are_hidden_ || has_aligned_typedefs_) &&
                          node.written_type_name.find("typeof") == View::npos;
  const bool may_mean_another =
      names_are_hidden_ && node.written_type_name.find("typeof") != View::npos;
  const bool has_operand = !node.operand_type_name.empty();
  if (!node.type_name.empty())
    node.type =
        parse_type(as_written && !has_operand ? node.written_type_name : node.type_name, declares);
  if (has_operand)
    node.operand_type =
        parse_type(as_written ? node.written_type_name : node.operand_type_name, false);
  const Type*& spelled = has_operand ? node.operand_type : node.type;
  if (is_spelled && may_mean_another && (!spelled->is_scalar() || spelled->kind == Type::kPointer))
    spelled = &types_.emplace_back(Type{.refusal = "__typeof__ where a type's name hides another"});
  if (node.kind == "VarDecl") node.type = aligned(node, node.type);
  if (node.kind == "VarDecl" || node.kind == "ParmVarDecl") declared_types_[node.id] = node.type;
  if (node.kind == "FunctionDecl") {
    const View result = node.type_name.substr(0, node.type_name.find('('));
    declared_types_[node.id] =
        parse_type(result.substr(0, result.find_last_not_of(' ') + 1), false);
  }
}

// The tree names types by text, in which a name that hides another could mean either. Null for an
// expression whose type the text does tell.
const Type* Program::type_from_operands(const Node& node) {
  if (!node.type || (node.type->is_scalar() && node.type->kind != Type::kPointer)) return nullptr;
  const auto declared = [&](const Node& reference) {
    const auto found = declared_types_.find(reference.target);
    return found == declared_types_.end() ? nullptr : found->second;
  };
  const auto pointer_to = [&](const Type* element) {
    return &types_.emplace_back(Type{Type::kPointer, 8, 8, element});
  };
  const View kind = node.kind;
  const View operation = node.operation;
  if (kind == "DeclRefExpr") return declared(node);
  if (kind == "StmtExpr") return result_of(node) ? result_of(node)->type : nullptr;
  if (node.inner.empty() || !node[0].type) return nullptr;
  const Type* first = node[0].type;
  const Type* last = node.inner.back().type;
  if (kind == "MemberExpr") return fields_.at(node.target).type;
  if (kind == "CallExpr") return node[0].inner.empty() ? nullptr : declared(node[0][0].bare());
  if (kind == "ParenExpr" || operation == "LValueToRValue") return first;
  if (operation == "ArrayToPointerDecay") return pointer_to(first->element);
  if (kind == "ArraySubscriptExpr") return (first->element ? first : last)->element;
  if (kind == "ConditionalOperator" || operation == ",") return last;
  if (kind == "UnaryOperator" && operation == "&") return pointer_to(first);
  if (kind == "UnaryOperator" && operation == "*") return first->element;
  if (!kind.ends_with("Operator") || node.type->kind == Type::kVector) return nullptr;
  return first->kind == Type::kPointer || operation == "=" ? first : last;
}

void Program::declare_function_or_variable(const Node& node) {
  const auto previous = first_declarations_.find(node.target);
  const View first = first_declarations_[node.id] =
      previous == first_declarations_.end() ? node.id : previous->second;
  const Node* body = body_of(node);
  if (!body) return;
  definitions_[first] = &node;
  if (node.name.starts_with(kBuiltinPrefix))
    library_.emplace(node.name.substr(kBuiltinPrefix.size()), &node);
  const Type& type = *node.type;
  const bool never_changes = type.space == Space::kConstant ||
                             (type.kind != Type::kPointer && node.type_name.starts_with("const "));
  if (node.kind != "VarDecl" || !never_changes || type.is_volatile) return;
  try {
    if (const std::optional<Number> number = evaluate(*body)) constants_[node.id] = *number;
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): it is refused again if it is used.
  }
}

const Type* Program::aligned(const Node& declaration, const Type* type) {
  const uint64_t alignment = asked_alignment(declaration);
  if (alignment == 0) return type;
  Type& changed = types_.emplace_back(*type);
  changed.alignment = alignment;
  return &changed;
}

void Program::declare(const Node& node, const std::string& name, const Type* type) {
  const Type*& known = names_[name];
  names_are_hidden_ |= known && node.target.empty() && known != type;
  names_are_hidden_ |= borrowed_tags_.contains(name);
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
  Type laid{.kind = Type::kRecord, .alignment = std::max<uint64_t>(asked_alignment(node), 1)};
  const uint64_t packing = std::prev(packings_.upper_bound(node.first_offset))->second;
  for (Node& member : node.inner) {
    resolve(member);
    if (member.kind != "FieldDecl") continue;
    const Type& type = *member.type;
    if (type.kind == Type::kRefused) laid.refusal = type.refusal;
    if (member.is_bit_field) laid.refusal = "a bit field";
    const bool packed = has_attribute(node, "PackedAttr") || has_attribute(member, "PackedAttr");
    uint64_t alignment = std::max(packed ? 1 : type.alignment, asked_alignment(member));
    if (packing > 0) alignment = std::min(alignment, packing);
    const uint64_t offset = node.operation == "union" ? 0 : base::round_up(laid.size, alignment);
    laid.fields.push_back(fields_[member.id] = {&type, offset, alignment});
    laid.size = std::max(laid.size, offset + type.size);
    laid.alignment = std::max(laid.alignment, alignment);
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
  uint64_t widest = 0;  // Has each bit that a value needs, besides its sign.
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
    widest |= static_cast<int64_t>(next) < 0 ? ~next : next;
    constants_[enumerator.id] = {next++};
  }
  if (has_attribute(node, "PackedAttr")) {
    const uint64_t bits = std::bit_width(widest) + (type.kind == Type::kSigned);
    type.alignment = type.size = std::bit_ceil(std::max<uint64_t>((bits + 7) / 8, 1));
  }
  type.alignment = std::max(type.alignment, asked_alignment(node));
  tags_[node.id] = &types_.emplace_back(type);
  if (node.name.empty()) last_unnamed_ = &types_.back();
  if (!node.name.empty()) declare(node, concat("enum ", node.name), &types_.back());
}

// A tag that has no name goes by that of its typedef, with or without its keyword.
void Program::declare_typedef(Node& node) {
  const auto owned = node.inner.empty() ? tags_.end() : tags_.find(node[0].target);
  const bool names_tag = owned != tags_.end() && node[0].name.empty();
  const bool as_written = (names_are_hidden_ || has_aligned_typedefs_) &&
                          node.written_type_name.find("typeof") == View::npos;
  const Type* type = names_tag
                         ? owned->second
                         : parse_type(as_written ? node.written_type_name : node.type_name, true);
  if (names_tag) {
    names_are_hidden_ |= names_.contains(node.written_type_name);
    borrowed_tags_.insert(node.written_type_name);
  }
  has_aligned_typedefs_ |= asked_alignment(node) > 0;
  declare(node, std::string(node.name), aligned(node, type));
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

// The arguments have been converted to the types of the built-in's parameters.
const Node* Program::library_function(View name, const Node& call) const {
  for (auto [entry, end] = library_.equal_range(name); entry != end; ++entry) {
    if (std::ranges::equal(parameters_of(*entry->second), std::span(call.inner).subspan(1),
                           [](const Node* parameter, const Node& argument) {
                             return is_same(*parameter->type, *argument.type);
                           })) {
      return entry->second;
    }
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
