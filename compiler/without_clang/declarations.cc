// Declarators, and the types, functions and variables that they declare.
#include <algorithm>

#include "compiler/without_clang/translator.h"

namespace keel::compiler::without_clang {
namespace {

using base::concat;

constexpr size_t kMostDerivations = 100;

std::string alignment_for(const Type& type, uint64_t asked) {
  return concat("alignas(", std::max(asked, type.alignment()), ") ");
}

}  // namespace

Translator::Derivation Translator::array_suffix() {
  Derivation array{Derivation::kArray};
  while (accept("static") || qualifier(array.qualifiers)) {
  }
  if (token_->text != "]") array.count = count(kLargestObject);
  if (array.count == 0) refuse(*token_, "without clang, an array cannot be empty");
  expect("]");
  return array;
}

Translator::Derivation Translator::parameter_list() {
  Derivation function{Derivation::kFunction};
  if (token_->text == "void" && token_[1].text == ")") take();
  if (accept(")")) return function;
  do {
    if (token_->text == "...")
      refuse(*token_, "OpenCL C has no functions with a variable number of arguments");
    const Declarator declared = declarator(specifiers());
    if (declared.parameters) refuse(*token_, "OpenCL C has no pointers to functions");
    const Type& type = declared.type;
    function.parameters.push_back(
        {declared.name, type.kind == Type::kArray ? pointer_to(*type.element) : type});
  } while (accept(","));
  expect(")");
  return function;
}

// Adds the steps in the order from the name outwards.
void Translator::derivations(Declarator& declarator, std::vector<Derivation>& steps) {
  const Nesting nesting(depth_, *token_);
  std::vector<Derivation> pointers;
  attributes(declarator.attributes);
  while (accept("*")) {
    pointers.push_back({Derivation::kPointer});
    do {
      attributes(declarator.attributes);
    } while (qualifier(pointers.back().qualifiers));
  }
  if (token_->kind == Token::kName) {
    declarator.name = &take();
  } else if (token_->text == "(" && token_[1].text != ")" && !starts_declaration(token_[1])) {
    take();
    derivations(declarator, steps);
    expect(")");
  }
  while (token_->text == "[" || token_->text == "(")
    steps.push_back(take().text == "[" ? array_suffix() : parameter_list());
  steps.insert(steps.end(), pointers.rbegin(), pointers.rend());
  attributes(declarator.attributes);
}

Translator::Declarator Translator::declarator(const Specifiers& specifiers) {
  const Token& start = *token_;
  Declarator result{.type = specifiers.type, .attributes = specifiers.attributes};
  std::vector<Derivation> steps;
  derivations(result, steps);
  if (steps.size() + result.type.depth > kMostDerivations)
    refuse(start, "without clang, a type may have only ", kMostDerivations,
           " levels of pointers and arrays");
  if (const uint64_t lanes = result.attributes.lanes; lanes != 0) {
    if (!result.type.is_number() ||
        !built_in_types_.contains(concat(described(result.type), lanes)))
      refuse(start, "there is no vector of ", lanes, " of ", described(result.type));
    result.type = vector_of(result.type, lanes).with(result.type.qualifiers);
  }
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (result.parameters) refuse(start, "OpenCL C has no pointers to functions");
    if (step->kind == Derivation::kFunction) {
      result.parameters = std::move(step->parameters);
    } else if (step->kind == Derivation::kPointer) {
      result.type = pointer_to(result.type).with(step->qualifiers);
    } else {
      if (!result.type.is_complete())
        refuse(start, "the size of the array's elements is not known");
      result.type = array_of(result.type, step->count);
      if (result.type.is_complete() && result.type.size() > kLargestObject)
        refuse(start, "the array is too large");
    }
  }
  return result;
}

Type Translator::type_name() {
  const Declarator declared = declarator(specifiers());
  if (declared.name || declared.parameters) refuse(*token_, "expected a type");
  return declared.type;
}

bool Translator::static_assertion() {
  const Token& keyword = *token_;
  if (!accept("_Static_assert")) return false;
  expect("(");
  const bool holds = at(keyword).integer(conditional()) != 0;
  const std::string message = accept(",") ? primary().text.value_or("") : "";
  if (!holds) refuse(keyword, "static assertion failed: ", message);
  expect(")");
  expect(";");
  return true;
}

void Translator::declaration() {
  if (static_assertion()) return;
  const Specifiers common = specifiers();
  if (accept(";")) return;
  do {
    Declarator declared = declarator(common);
    if (!declared.name) refuse(*token_, "expected a name, and found ", token_->text);
    const Token& name = *declared.name;
    if (common.storage == "typedef") {
      if (declared.parameters) refuse(name, "without clang, a typedef cannot be of a function");
      if (const uint64_t alignment = declared.attributes.alignment; alignment != 0) {
        if (alignment < declared.type.alignment())
          refuse(name, "without clang, a typedef cannot lower an alignment");
        declared.type.asked_alignment = alignment;
      }
      const auto earlier = scopes_.back().names.find(name.text);
      if (earlier == scopes_.back().names.end() || !earlier->second.type ||
          !are_alike(*earlier->second.type, declared.type))
        declare(name).type = declared.type;
    } else if (!declared.parameters) {
      declare_variable(declared, common.storage);
    } else if (Function& function = declare_function(declared); token_->text == "{") {
      return define_function(function, declared);
    }
  } while (accept(","));
  expect(";");
}

Function& Translator::declare_function(const Declarator& declared) {
  const Token& name = *declared.name;
  Symbol& symbol = scopes_[file_scope_].names[name.text];
  if (symbol.type || symbol.value) refuse(name, name.text, " is declared twice");
  const auto earlier = std::ranges::find_if(symbol.functions, [&](const Function* other) {
    return are_same_overload(other->parameters, *declared.parameters);
  });
  Function* function = earlier == symbol.functions.end() ? nullptr : *earlier;
  const Attributes& given = declared.attributes;
  if (!function && !symbol.functions.empty() && !given.is_overloadable &&
      !symbol.functions[0]->attributes.is_overloadable) {
    // Two declarations may differ in the qualifiers of what their pointers point to.
    function = symbol.functions[0];
    if (!std::ranges::equal(function->parameters, *declared.parameters, are_alike, &Parameter::type,
                            &Parameter::type))
      refuse(name, name.text, " was declared with other parameters");
  }
  if (!function) {
    function = symbol.functions.emplace_back(
        &functions_.emplace_back(Function{.name = &name,
                                          .code_name = new_name('f'),
                                          .result = declared.type.unqualified(),
                                          .parameters = *declared.parameters,
                                          .is_keels = in_library()}));
  }
  if (!are_alike(function->result, declared.type))
    refuse(name, name.text, " was declared with another result");
  Attributes& all = function->attributes;
  all.is_kernel |= given.is_kernel;
  all.is_overloadable |= given.is_overloadable;
  all.is_always_inlined |= given.is_always_inlined;
  all.is_never_inlined |= given.is_never_inlined;
  if (given.workgroup_size) all.workgroup_size = given.workgroup_size;
  if (all.is_kernel && declared.type.kind != Type::kVoid) refuse(name, "a kernel must return void");
  return *function;
}

void Translator::define_function(Function& function, const Declarator& declared) {
  if (function_) refuse(*token_, "a function cannot be defined within another");
  if (function.body) refuse(*declared.name, declared.name->text, " is defined twice");
  for (const Parameter& parameter : *declared.parameters) {
    const Type& type = parameter.type;
    if (!type.is_complete()) refuse(*declared.name, "the size of a parameter is not known");
    if (function.attributes.is_kernel && type.kind == Type::kPointer &&
        type.element->qualifiers.space <= Space::kPrivate)
      refuse(*declared.name, "a kernel's pointers must be to global, constant or local memory");
  }
  function.parameters = *declared.parameters;
  function.body = token_;
  function.contracts = operations_.contracts;
  function.is_keels ? skip_brackets() : translate_body(function);
}

// A variable that cannot change is `const` in C++, so that NVRTC can fold what is read from it.
void Translator::define_static(Value& variable, const std::string& initializer,
                               uint64_t alignment) {
  const Type& type = variable.type;
  const bool is_const = type.qualifiers.is_const || type.qualifiers.space == Space::kConstant;
  const bool is_hidden = !variable.code.starts_with(kExportPrefix);
  const std::string definition =
      concat(alignment_for(type, alignment),
             is_hidden  ? "static "
             : is_const ? "extern "
                        : "",
             "__device__ ", spelled(type), is_const ? " const " : " ", variable.code, '=',
             initializer.empty() ? "{}" : initializer, ";\n");
  const auto [index, is_first] = static_indices_.try_emplace(variable.code, statics_.size());
  (is_first ? statics_.emplace_back() : statics_[index->second]) = definition;
  if (is_const) variable.code = concat("const_cast<", spelled(type), "&>(", variable.code, ')');
}

void Translator::declare_variable(const Declarator& declared, View storage) {
  const Token& name = *declared.name;
  const Qualifiers& qualifiers = declared.type.qualifiers;
  const bool is_static = !function_ || !storage.empty() || qualifiers.space == Space::kConstant;
  const bool is_local = qualifiers.space == Space::kLocal;
  if (is_local && (is_static || token_->text == "="))
    refuse(name, "a local variable must be in a kernel, and cannot be initialized");
  if (function_ && !is_static && qualifiers.space == Space::kGlobal)
    refuse(name, "a global variable in a function must be static");
  if (function_ && storage == "extern")
    refuse(name, "without clang, declare ", name.text, " outside the function");
  // Outside functions, a variable may be declared before it is defined.
  const auto earlier = scopes_.back().names.find(name.text);
  const bool repeats = !function_ && earlier != scopes_.back().names.end() &&
                       earlier->second.value && earlier->second.value->is_place;
  if (repeats && token_->text != "=") return;
  Value& variable =
      (repeats ? earlier->second : declare(name))
          .value.emplace(Value{.type = declared.type,
                               .code = function_ ? new_name('v') : concat(kExportPrefix, name.text),
                               .is_place = true});
  std::string initial;
  std::optional<Constant> constant;
  if (accept("=")) {
    const bool in_function = std::exchange(operations_.in_function, !is_static);
    initial = initializer(variable.type, &constant);
    operations_.in_function = in_function;
  }
  if (storage == "extern" && initial.empty()) {
    undefined_[variable.code] = nullptr;
    if (!variable.type.is_complete()) return;
  }
  if (!initial.empty() && !function_) undefined_.erase(variable.code);
  if (!variable.type.is_complete()) refuse(name, "the size of ", name.text, " is not known");
  if ((qualifiers.is_const || qualifiers.space == Space::kConstant) && !qualifiers.is_volatile)
    variable.constant = constant;
  if (is_static) return define_static(variable, initial, declared.attributes.alignment);
  code_ += concat(alignment_for(variable.type, declared.attributes.alignment),
                  is_local ? "__shared__ " : "", spelled(variable.type), ' ', variable.code,
                  initial.empty() ? "" : "=", initial, ';');
}

}  // namespace keel::compiler::without_clang
