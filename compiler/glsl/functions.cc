// Kernels, functions and calls.
#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "codeobj/annotations.h"
#include "compiler/glsl/translator.h"
#include "compiler/library.h"
#include "keel/kernel.h"

namespace keel::compiler::glsl {
namespace {

using base::concat;

constexpr std::string_view kPreamble = R"(#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
layout(constant_id = 4) const bool keel_fma_is_fused = false;
uint64_t keel_services;
layout(buffer_reference, buffer_reference_align = 1) buffer Address { uint unused; };
)";

// Tells whether an earlier launch has set the guard of keel/kernel.h. Looking here takes much less
// time than it takes Vulkan to call a dispatch off. The number of the guard's word goes in between.
constexpr std::array<std::string_view, 2> kCalledOff = {R"(
layout(buffer_reference, std430, buffer_reference_align = 4) buffer KeelWords { uint at[]; };
bool keel_is_called_off(KeelWords services) {
  const uint own = services.at[)",
                                                        R"(];
  return own != 0u && services.at[own] != 0u && services.at[own] != own;
}
)"};

}  // namespace

std::string Translator::translate(codeobj::Kernel signature) {
  const Node* kernel = program_.kernel(signature.name);
  if (!kernel)
    base::fail(KEEL_ERROR_COMPILE_FAILED, "on Vulkan, the kernel ", signature.name,
               " needs a plain name");
  const std::string main = entry_point(signature, *kernel);
  findings_.has_wide_local = shader_.has_wide_local;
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
std::string Translator::entry_point(codeobj::Kernel& signature, const Node& kernel) {
  const std::string& callee = function(kernel, kernel, {});
  if (shader_.has_wide_local) shader_.local_bytes = base::round_up(shader_.local_bytes, 8);
  std::string members;
  std::string helper;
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
  if (uses_services_) {
    add_services_parameter(signature);
    const std::string name = codeobj::push_constant_name(signature.parameters.back());
    if (signature.parameters.size() > arguments.size())
      members += concat("layout(offset = ", base::round_up(offset, 8), ") Address ", name, ";\n");
    shader_.line("keel_services = uint64_t(", name, ");");
  }
  if (!signature.parameters.empty() && signature.parameters.back().name == kServicesParameter) {
    helper = concat(kCalledOff[0], KEEL_WORD_GUARD_COPY, kCalledOff[1]);
    shader_.line("if (keel_is_called_off(KeelWords(",
                 codeobj::push_constant_name(signature.parameters.back()), "))) return;");
  }
  return concat(helper,
                members.empty()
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

const std::string& Translator::function(const Node& definition, const Node& call,
                                        const std::vector<Space>& spaces) {
  if (open_functions_.contains(&definition))
    refuse(call, "the recursive call of ", definition.name);
  const auto [known, added] = function_names_.try_emplace({&definition, spaces});
  if (!added) return known->second;
  open_functions_.insert(&definition);
  std::string caller = std::exchange(shader_.code, "");
  const bool caller_contracts = std::exchange(contracts_, true);
  Value declared;
  for (const Node* parameter : parameters_of(definition)) {
    const Type& type = type_of(*parameter);
    const std::string name = shader_.new_name("p");
    if (declared.size() < spaces.size()) known_spaces_[parameter->id] = spaces[declared.size()];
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
  open_functions_.erase(&definition);
  return known->second;
}

Value Translator::call(const Node& node) {
  const Node* callee = &node[0];
  while (!callee->inner.empty()) callee = &(*callee)[0];
  const Node* definition = program_.definition(callee->target);
  if (!definition) definition = program_.library_function(callee->name, node);
  if (!definition)
    definition = callee->name.starts_with("to_") ? program_.kernel(concat("__", callee->name))
                                                 : nullptr;  // Such as __to_global.
  if (!definition) return builtin(node, callee->name);
  Value arguments;
  std::vector<Space> spaces;
  for (const Node& argument : std::span(node.inner).subspan(1)) {
    arguments.push_back(pack(value(argument), *argument.type));
    spaces.push_back(space_of(argument));
  }
  const std::string invocation =
      concat(function(*definition, node, spaces), '(', base::join(arguments), ");");
  const std::string result = shader_.new_name("r");
  shader_.line(
      node.type->kind == Type::kVoid ? "" : concat(value_type(*node.type), ' ', result, " = "),
      invocation);
  return unpack(result, *node.type);
}

// Most generic pointers can be followed back to where they came from, which spares the shader a
// test of the tag at each access.
Space Translator::space_of(const Node& pointer) const {
  const Node& node = pointer.bare();
  if (node.type->kind != Type::kPointer) return Space::kGeneric;
  if (node.type->element->space != Space::kGeneric) return node.type->element->space;
  if (node.kind == "DeclRefExpr") {
    const auto known = known_spaces_.find(node.target);
    return known == known_spaces_.end() || program_.is_reassigned(node.target) ? Space::kGeneric
                                                                               : known->second;
  }
  const std::string_view operation = node.operation;
  if (operation == "ArrayToPointerDecay" || operation == "&") return space_of_place(node[0]);
  if (node.kind.ends_with("CastExpr") || operation.starts_with('+') || operation.starts_with('-'))
    return space_of(node[node[0].type->kind != Type::kPointer && node.inner.size() == 2]);
  return Space::kGeneric;
}

Space Translator::space_of_place(const Node& expression) const {
  const Node& node = expression.bare();
  if (node.type->space != Space::kGeneric) return node.type->space;
  if (node.kind == "MemberExpr" && !node.is_arrow) return space_of_place(node[0]);
  return node.kind == "MemberExpr" || node.kind == "ArraySubscriptExpr" || node.operation == "*"
             ? space_of(node[0])
             : Space::kGeneric;
}

}  // namespace keel::compiler::glsl
