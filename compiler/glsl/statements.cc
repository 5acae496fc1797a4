// Kernels, functions, statements and variables.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "codeobj/annotations.h"
#include "compiler/glsl/translate.h"
#include "compiler/glsl/translator.h"

namespace keel::compiler::glsl {
namespace {

using base::concat;

constexpr uint64_t kLargestVariable = 16 << 20;

constexpr std::string_view kPreamble = R"(#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(buffer_reference, buffer_reference_align = 1) buffer Address { uint unused; };
)";

// "file:line", by the marks that the preprocessor leaves.
std::string locate(std::string_view source, size_t offset) {
  std::string_view file;
  size_t line = 1;
  std::string_view rest = source.substr(0, offset);
  for (; rest.find('\n') != std::string_view::npos; ++line) {
    const std::string_view text = take_line(rest);
    if (!text.starts_with("# ")) continue;
    line = std::strtoull(&text[2], nullptr, 10) - 1;
    file = text.substr(0, text.rfind('"')).substr(text.find('"') + 1);
  }
  return concat(file, ':', line);
}

std::vector<const Node*> parameters_of(const Node& function) {
  std::vector<const Node*> parameters;
  for (const Node& child : function.inner) {
    if (child.kind == "ParmVarDecl") parameters.push_back(&child);
  }
  return parameters;
}

// The members that an initializer list gives, and their places in the whole.
std::vector<std::pair<Field, const Node*>> members_of(const Program& program, const Node& list,
                                                      const Type& type) {
  std::vector<std::pair<Field, const Node*>> members;
  uint64_t offset = 0;
  for (size_t index = list.has_filler; index < list.inner.size(); ++index) {
    const Node& member = list[index];
    const Field field = !list.target.empty()         ? program.field(list.target)
                        : type.kind == Type::kRecord ? type.fields.at(index)
                                                     : Field{&type_of(member), offset};
    offset +=
        type.kind == Type::kVector ? field.type->lanes() * type.element->size : field.type->size;
    if (member.kind != "ImplicitValueInitExpr") members.emplace_back(field, &member);
  }
  return members;
}

}  // namespace

Strings translate(const Parsed& parsed) {
  try {
    const Program program(parsed.syntax_tree, parsed.preprocessed);
    Strings shaders;
    for (const codeobj::Kernel& kernel : parsed.kernels) {
      std::set<const Node*> addressed;
      std::string shader = Translator(program, addressed).translate(kernel);
      shaders.push_back(addressed.empty() ? shader
                                          : Translator(program, addressed).translate(kernel));
    }
    return shaders;
  } catch (const Refusal& refusal) {
    base::fail(KEEL_ERROR_COMPILE_FAILED, locate(parsed.preprocessed, refusal.offset),
               ": error: ", refusal.construct,
               " is outside the subset of OpenCL C that runs on Vulkan");
  }
}

std::string Translator::translate(const codeobj::Kernel& signature) {
  const Node* kernel = program_.kernel(signature.name);
  if (!kernel)
    base::fail(KEEL_ERROR_COMPILE_FAILED, "on Vulkan, the kernel ", signature.name,
               " needs a plain name");
  const std::string main = entry_point(signature, *kernel);
  std::string text(kPreamble);
  // Keel sets the constants at each launch.
  const auto [x, y, z] = signature.workgroup_size.value_or(std::array<uint32_t, 3>{64, 1, 1});
  text += concat(
      "layout(local_size_x = ", x, ", local_size_y = ", y, ", local_size_z = ", z,
      signature.workgroup_size ? ""
                               : ", local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2",
      ") in;\nlayout(constant_id = 3) const uint ", codeobj::kLocalWordsConstant, " = 1u;\n");
  const bool has_local_arguments =
      std::ranges::count(signature.parameters, KEEL_PARAMETER_LOCAL, &codeobj::Parameter::kind) > 0;
  text +=
      shader_.declarations(has_local_arguments ? concat(" + ", codeobj::kLocalWordsConstant) : "");
  text += own_files().find("basics.glsl");
  for (const std::string& type : maths_types_)
    text += concat("#define IS_DOUBLE ", type == "double" ? 1 : 0, '\n',
                   own_files().find("maths.glsl"), "#undef IS_DOUBLE\n");
  return text + functions_ + main;
}

// The arguments are push constants, laid out as a C struct of them.
std::string Translator::entry_point(const codeobj::Kernel& signature, const Node& kernel) {
  const std::string& callee = function(kernel, kernel);
  std::string members;
  Value arguments;
  uint64_t offset = 0;
  for (const Node* parameter : parameters_of(kernel)) {
    const Type& type = type_of(*parameter);
    const bool local = type.kind == Type::kPointer && type.element->space == Space::kLocal;
    const std::string name = codeobj::push_constant_name(signature.parameters.at(arguments.size()));
    offset = base::round_up(offset, type.alignment);
    members += concat("layout(offset = ", std::exchange(offset, offset + type.size), ") ");
    if (type.kind == Type::kPointer) {
      members += concat(local ? "uint64_t " : "Address ", name, ";\n");
      arguments.push_back(
          concat("uint64_t(", name, ") + ", local ? kOffsetTag + shader_.local_bytes : 0, "ul"));
      continue;
    }
    const Type& unit = scalar_type(Type::kUnsigned, std::min<uint64_t>(type.alignment, 4));
    const Type units{Type::kArray, type.size, unit.size};
    members += concat(storage_type(unit.size), ' ', name, '[', type.size / unit.size, "];\n");
    Place copy = shader_.declare(units);
    for (uint64_t index = 0; index < type.size / unit.size; ++index) {
      Place part = copy;
      part.type = &unit;
      advance(part, index * unit.size);
      shader_.store(part, {concat("uint(", name, '[', index, "])")});
    }
    copy.type = &type;
    arguments.push_back(pack(shader_.load(copy), type));
  }
  return concat(members.empty()
                    ? ""
                    : "layout(push_constant, std430) uniform Arguments {\n" + members + "};\n",
                "void main() {\n", shader_.code, callee, '(', base::join(arguments), ");\n}\n");
}

std::string Translator::pack(const Value& value, const Type& type) {
  return concat(value_type(type), '(', base::join(value), ')');
}

Value Translator::unpack(const std::string& name, const Type& type) {
  Value value;
  for (size_t lane = 0; lane < type.lanes(); ++lane)
    value.push_back(type.is_scalar() ? name : concat(name, '[', lane, ']'));
  return value;
}

const std::string& Translator::function(const Node& definition, const Node& call) {
  const auto [known, added] = function_names_.try_emplace(&definition);
  if (!added && known->second.empty()) refuse(call, "the recursive call of ", definition.name);
  if (!added) return known->second;
  std::string caller = std::exchange(shader_.code, "");
  const bool caller_contracts = std::exchange(contracts_, true);
  Value declared;
  for (const Node* parameter : parameters_of(definition)) {
    const Type& type = type_of(*parameter);
    const std::string name = shader_.new_name("p");
    declared.push_back(concat(value_type(type), ' ', name));
    shader_.store(variable(*parameter), unpack(name, type));
  }
  statement(*body_of(definition));
  const bool returns = &call != &definition && type_of(call).kind != Type::kVoid;
  // C lets a function end without a result, and GLSL wants at least one.
  if (returns) shader_.line(value_type(*call.type), " none;\nreturn none;");
  known->second = shader_.new_name("f");
  functions_ += concat(returns ? value_type(*call.type) : "void", ' ', known->second, '(',
                       base::join(declared), ") {\n", shader_.code, "}\n");
  shader_.code = std::move(caller);
  contracts_ = caller_contracts;
  return known->second;
}

void Translator::block(const Node& node) {
  const bool outer = std::exchange(contracts_, contracts_ && !node.forbids_contraction);
  shader_.line('{');
  for (const Node& child : node.inner) statement(child);
  shader_.line('}');
  contracts_ = outer;
}

void Translator::statement(const Node& node) {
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
    refuse(node, "a case label inside another statement");
  if (kind == "DeclStmt") {
    for (const Node& declaration : node.inner) statement(declaration);
  } else if (kind == "VarDecl") {
    const Node* initializer = body_of(node);
    if (type_of(node).space == Space::kConstant) return;  // It is laid out where it is first used.
    const Place declared = variable(node);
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

// GLSL switches only on 32 bits, so the labels are numbered.
void Translator::switch_statement(const Node& node) {
  const std::string selector = value(node[0]).at(0);
  const std::string chosen = shader_.new_name("label");
  std::string before = std::exchange(shader_.code, "") + concat("int ", chosen, " = 0;\n");
  int labels = 0;
  for (const Node& child :
       node[1].kind == "CompoundStmt" ? std::span(node[1].inner) : std::span(&node[1], 1)) {
    const Node* rest = &child;
    for (; rest->kind == "CaseStmt" || rest->kind == "DefaultStmt"; rest = &rest->inner.back()) {
      if (rest->inner.size() > 2) refuse(*rest, "a range of cases");
      shader_.line(rest->kind == "CaseStmt" ? concat("case ", ++labels) : "default", ':');
      if (rest->kind == "DefaultStmt") continue;
      const std::optional<Number> label = program_.evaluate((*rest)[0]);
      if (!label) refuse(*rest, "this kind of case label");
      before += concat("if (", selector, " == ",
                       convert(literal(*label, *(*rest)[0].type), *(*rest)[0].type, *node[0].type),
                       ") ", chosen, " = ", labels, ";\n");
    }
    if (shader_.code.empty()) refuse(child, "a statement before the first case");
    statement(*rest);
  }
  shader_.code = concat(before, "switch (", chosen, ") {\n", shader_.code, "case -1: break;\n}\n");
}

// For a declaration or a compound literal.
Place Translator::variable(const Node& declaration) {
  const Type& type = type_of(declaration);
  if (type.size == 0 || type.size > kLargestVariable)
    refuse(declaration, "a variable of ", type.size, " bytes");
  const bool has_address = type.space != Space::kPrivate || addressed_.contains(&declaration);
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
  const uint64_t offset = shader_.constant_data.size();
  const Type& type = type_of(declaration);
  if (type.size > kLargestVariable) refuse(declaration, "a variable of ", type.size, " bytes");
  const Place declared =
      variables_.insert_or_assign(declaration.id, shader_.allocate(type, Space::kConstant))
          .first->second;
  write_constant(type, offset, *initializer);
  return declared;
}

void Translator::write_constant(const Type& type, uint64_t offset, const Node& initializer) {
  const Node& node = initializer.bare();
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
