// Statements and variables.
#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/glsl/translator.h"

namespace keel::compiler::glsl {
namespace {

using base::concat;

constexpr uint64_t kLargestVariable = 16 << 20;

// The members that an initializer list gives, and their places in the whole.
std::vector<std::pair<Field, const Node*>> members_of(const Program& program, const Node& list,
                                                      const Type& type) {
  std::vector<std::pair<Field, const Node*>> members;
  uint64_t offset = 0;
  for (size_t index = list.has_filler; index < list.inner.size(); ++index) {
    const Node& member = list[index];
    const Field field =
        !list.target.empty() ? program.field(list.target)
        : type.kind == Type::kRecord
            ? type.fields.at(index)
            : Field{type.kind == Type::kArray ? type.element : &type_of(member), offset};
    offset +=
        type.kind == Type::kVector ? field.type->lanes() * type.element->size : field.type->size;
    if (member.kind != "ImplicitValueInitExpr") members.emplace_back(field, &member);
  }
  return members;
}

bool is_label(const Node& node) { return node.kind == "CaseStmt" || node.kind == "DefaultStmt"; }

// Those of one switch, in the order of the source.
void find_labels(const Node& node, std::vector<const Node*>& labels) {
  if (is_label(node)) labels.push_back(&node);
  if (node.kind == "SwitchStmt" || !node.kind.ends_with("Stmt")) return;
  for (const Node& child : node.inner) find_labels(child, labels);
}

}  // namespace

void Translator::block(const Node& node) {
  const bool outer = std::exchange(contracts_, contracts_ && !node.forbids_contraction);
  shader_.line('{');
  for (const Node& child : node.inner) statement(child);
  shader_.line('}');
  contracts_ = outer;
}

void Translator::statement(const Node& node) {
  const Nesting nesting(*this, node);
  const std::string_view kind = node.kind;
  const auto optional = [&](size_t index) {
    return node[index].kind.empty() ? nullptr : &node[index];
  };
  if (kind == "CompoundStmt" || kind == "AttributedStmt") return block(node);
  if (kind == "WhileStmt") return loop(&node[0], nullptr, node[1]);
  if (kind == "DoStmt") return do_loop(node);
  if (kind == "SwitchStmt") return switch_statement(node);
  if (kind == "BreakStmt") return shader_.line("break;");
  if (kind == "LabelStmt") return statement(node[0]);
  if (kind == "GotoStmt") refuse(node, "goto");
  if (kind == "GCCAsmStmt") refuse(node, "inline assembly");
  if (kind == "CaseStmt" || kind == "DefaultStmt")
    refuse(node, "a case label inside an expression");
  if (kind == "DeclStmt") {
    for (const Node& declaration : node.inner) statement(declaration);
  } else if (kind == "VarDecl") {
    const Node* initializer = body_of(node);
    if (type_of(node).space == Space::kConstant) return;  // It is laid out where it is first used.
    const Place declared = variable(node);
    if (initializer) known_spaces_[node.id] = space_of(*initializer);
    if (initializer) initialize(declared, *initializer);
  } else if (kind == "IfStmt") {
    shader_.line("if ", condition(node[0]), " {");
    statement(node[1]);
    shader_.line("} else {");
    if (node.inner.size() > 2) statement(node[2]);
    shader_.line('}');
  } else if (kind == "ForStmt") {
    statement(node[0]);
    loop(optional(2), optional(3), node[4]);
  } else if (kind == "ContinueStmt") {
    prepare_next_round();
    shader_.line("continue;");
  } else if (kind == "ReturnStmt") {
    const Value result = node.inner.empty() ? Value() : value(node[0]);
    shader_.line("return ", result.empty() ? "" : pack(result, *node[0].type), ';');
  } else if (!kind.empty() && kind != "NullStmt" && !kind.ends_with("Attr") &&
             !kind.ends_with("Decl")) {
    value(node);
  }
}

// An expression may take several statements, so neither part can stand in the loop's head.
void Translator::loop(const Node* test, const Node* step, const Node& body) {
  shader_.line("for (;;) {");
  if (test) shader_.line("if (!", condition(*test), ") break;");
  loops_.push_back({step});
  statement(body);
  prepare_next_round();
  loops_.pop_back();
  shader_.line('}');
}

void Translator::do_loop(const Node& node) {
  const std::string again = shader_.new_name("again");
  const std::optional<Number> fixed = program_.evaluate(node[1]);
  const bool once = fixed && bits_of(*fixed, *node[1].type) == 0;
  shader_.line("bool ", again, ";\ndo {");
  loops_.push_back({once ? nullptr : &node[1], again});
  statement(node[0]);
  prepare_next_round();
  loops_.pop_back();
  shader_.line("} while (", once ? "false" : again, ");");
}

void Translator::prepare_next_round() {
  const Loop current = loops_.back();
  if (!current.step) return;
  if (current.again.empty()) return statement(*current.step);
  shader_.line(current.again, " = ", condition(*current.step), ';');
}

// GLSL switches only on 32 bits, so the labels are numbered from 1.
void Translator::switch_statement(const Node& node) {
  const std::string selector = value(node[0]).at(0);
  std::vector<const Node*> labels;
  find_labels(node[1], labels);
  const std::string chosen = shader_.new_name("label");
  const auto otherwise = std::ranges::find(labels, "DefaultStmt", &Node::kind);
  shader_.line("int ", chosen, " = ", otherwise - labels.begin() + 1, ';');
  for (size_t index = 0; index < labels.size(); ++index) {
    const Node& label = *labels[index];
    if (label.kind == "DefaultStmt") continue;
    if (label.inner.size() > 2) refuse(label, "a range of cases");
    const std::optional<Number> number = program_.evaluate(label[0]);
    if (!number) refuse(label, "this kind of case label");
    shader_.line("if (", selector,
                 " == ", convert(literal(*number, *label[0].type), *label[0].type, *node[0].type),
                 ") ", chosen, " = ", index + 1, ';');
  }
  const auto body =
      node[1].kind == "CompoundStmt" ? std::span(node[1].inner) : std::span(&node[1], 1);
  size_t count = 0;
  for (const Node& child : body) {
    for (const Node* rest = &child; is_label(*rest); rest = &rest->inner.back()) ++count;
  }
  shader_.line("switch (", chosen, ") {");
  if (count < labels.size() || body.empty() || !is_label(body[0])) {
    shader_.line("default:");
    seek_label(node[1], chosen, labels);
  } else {
    count = 0;
    for (const Node& child : body) {
      const Node* rest = &child;
      for (; is_label(*rest); rest = &rest->inner.back()) shader_.line("case ", ++count, ':');
      statement(*rest);
    }
  }
  shader_.line("case -1: break;\n}");
}

// GLSL cannot jump into a statement. So while `label` is not 0, the code runs nothing, and takes
// only the branches that lead to the label of that number.
void Translator::seek_label(const Node& node, const std::string& label,
                            const std::vector<const Node*>& labels) {
  const Nesting nesting(*this, node);
  // A test of whether the label is in `part`.
  const auto is_in = [&](const Node& part) -> std::string {
    std::vector<const Node*> own;
    find_labels(part, own);
    if (own.empty()) return "false";
    const size_t first = std::ranges::find(labels, own[0]) - labels.begin() + 1;
    return concat('(', label, " >= ", first, " && ", label, " < ", first + own.size(), ')');
  };
  const auto unless_seeking = [&](const auto& write) {
    shader_.line("if (", label, " == 0) {");
    write();
    shader_.line('}');
  };
  const std::string_view kind = node.kind;
  if (is_label(node)) {
    shader_.line("if (", label, " == ", std::ranges::find(labels, &node) - labels.begin() + 1, ") ",
                 label, " = 0;");
    seek_label(node.inner.back(), label, labels);
  } else if (kind == "VarDecl" && type_of(node).space != Space::kConstant) {
    const Place declared = variable(node);
    if (body_of(node)) unless_seeking([&] { initialize(declared, *body_of(node)); });
  } else if (kind == "CompoundStmt" || kind == "DeclStmt" || kind == "LabelStmt" ||
             kind == "AttributedStmt") {
    for (const Node& child : node.inner) seek_label(child, label, labels);
  } else if (is_in(node) == "false") {
    unless_seeking([&] { statement(node); });
  } else if (kind == "IfStmt") {
    const std::string taken = shader_.new_name("test");
    shader_.line("bool ", taken, " = ", is_in(node[1]), ';');
    unless_seeking([&] { shader_.line(taken, " = ", condition(node[0]), ';'); });
    shader_.line("if (", taken, ") {");
    seek_label(node[1], label, labels);
    shader_.line("} else {");
    if (node.inner.size() > 2) seek_label(node[2], label, labels);
    shader_.line('}');
  } else {
    // A loop. Its step and its test both come at the top of a round, where `continue` leads.
    const bool is_for = kind == "ForStmt";
    const Node& test = node[is_for ? 2 : kind == "DoStmt"];
    const std::string again = shader_.new_name("again");
    if (is_for) seek_label(node[0], label, labels);
    shader_.line("if (", label, " == 0 || ", is_in(node), ") for (bool ", again, " = false;; ",
                 again, " = true) {");
    shader_.line("if (", again, ") {");
    if (is_for) statement(node[3]);
    shader_.line("}\nif (", again, kind == "DoStmt" ? "" : concat(" || ", label, " == 0"), ") {");
    if (!test.kind.empty()) shader_.line("if (!", condition(test), ") break;");
    shader_.line('}');
    loops_.push_back({nullptr});
    seek_label(kind == "DoStmt" ? node[0] : node.inner.back(), label, labels);
    loops_.pop_back();
    shader_.line('}');
  }
}

// For a declaration or a compound literal.
Place Translator::variable(const Node& declaration) {
  const Type& type = type_of(declaration);
  if (type.size == 0 || type.size > kLargestVariable)
    refuse(declaration, "a variable of ", type.size, " bytes");
  const bool has_address =
      type.space != Space::kPrivate || findings_.addressed.contains(&declaration);
  const Place declared =
      has_address ? shader_.allocate(type, type.space) : shader_.declare(type, &declaration);
  return variables_.insert_or_assign(declaration.id, declared).first->second;
}

void Translator::initialize(const Place& place, const Node& initializer) {
  const auto write = [&](const auto& self, const Place& target, const Node& given) -> void {
    if (given.kind != "InitListExpr" || !target.type->is_aggregate())
      return shader_.store(target, value(given));
    for (const auto& [field, member] : members_of(program_, given, *target.type)) {
      Place part = target;
      part.type = field.type;
      advance(part, field.offset);
      self(self, part, *member);
    }
  };
  if (initializer.kind == "InitListExpr" && place.type->is_aggregate()) shader_.clear(place);
  write(write, place, initializer);
}

// For a variable or a string.
Place Translator::constant_variable(const Node& declaration, const Node* initializer) {
  const Type& type = type_of(declaration);
  const uint64_t total = shader_.constant_data.size() + type.size + type.alignment;
  if (total > kMostConstantBytes) {
    refuse(declaration, "a kernel with more than ", kMostConstantBytes,
           " bytes of constant variables (pass such a table in a buffer)");
  }
  const Place declared =
      variables_.insert_or_assign(declaration.id, shader_.allocate(type, Space::kConstant))
          .first->second;
  write_constant(type, 4 * std::stoull(declared.words), *initializer);
  return declared;
}

void Translator::write_constant(const Type& type, uint64_t offset, const Node& initializer) {
  const Node& node = initializer.bare();
  const Nesting nesting(*this, node);
  const auto write = [&](uint64_t bits) {
    std::memcpy(&shader_.constant_data[offset], &bits, type.size);
  };
  if (const std::optional<Number> number = program_.evaluate(node))
    return write(bits_of(*number, type));
  if (node.kind == "StringLiteral") {
    string_bytes(node).copy(&shader_.constant_data[offset], type.size);
  } else if (node.kind == "InitListExpr") {
    for (const auto& [field, member] : members_of(program_, node, type))
      write_constant(*field.type, offset + field.offset, *member);
  } else if (node.operation == "VectorSplat") {
    for (uint64_t lane = 0; lane < type.count; ++lane)
      write_constant(*type.element, offset + lane * type.element->size, node[0]);
  } else if (node.kind == "CompoundLiteralExpr" || node.kind == "ConstantExpr" ||
             node.operation == "LValueToRValue" || node.operation == "NoOp" ||
             (node.operation == "BitCast" && type.kind == Type::kPointer)) {
    write_constant(type, offset, node[0]);
  } else if (node.operation == "ArrayToPointerDecay" &&
             (node[0].kind == "StringLiteral" || node[0].kind == "DeclRefExpr")) {
    write(kOffsetTag + 4 * std::stoull(place(node[0]).words));
  } else {
    refuse(node, "this initializer of a constant variable");
  }
}

}  // namespace keel::compiler::glsl
