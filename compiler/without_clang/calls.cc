// Calls, of declared functions and of the built-ins that take any type.
#include <algorithm>

#include "compiler/library.h"
#include "compiler/without_clang/translator.h"

namespace keel::compiler::without_clang {
namespace {

using base::concat;

// The library declares CUDA's own functions with this before their names.
constexpr View kCudaPrefix = "keel_cuda_";

bool remove_prefix(View& text, View prefix) {
  const bool has = text.starts_with(prefix);
  if (has) text.remove_prefix(prefix.size());
  return has;
}

}  // namespace

std::vector<Value> Translator::arguments() {
  std::vector<Value> values;
  expect("(");
  if (accept(")")) return values;
  do {
    const Token& start = *token_;
    Value value = assignment();
    values.push_back(at(start).load(std::move(value)));
  } while (accept(","));
  expect(")");
  return values;
}

// convert_TYPE, but for those that the library has: from and to half, and directed rounding to
// reals.
std::optional<Value> Translator::conversion(const Token& name, const Value& argument) {
  View rest = name.text;
  if (!remove_prefix(rest, "convert_")) return std::nullopt;
  const auto found = built_in_types_.find(std::string(rest.substr(0, rest.find('_'))));
  if (found == built_in_types_.end()) return std::nullopt;
  const Type& to = found->second;
  const Type& from = argument.type;
  rest.remove_prefix(found->first.size());
  const bool is_real = to.lane().kind == Type::kReal;
  const bool saturates = !is_real && remove_prefix(rest, "_sat");
  const bool is_known_rounding =
      rest.empty() || rest == "_rte" || (!is_real && has_word("_rtz _rtp _rtn", rest));
  if (!is_known_rounding || !from.lane().is_number() || from.count != to.count ||
      from.lane().is_half() || to.lane().is_half())
    return std::nullopt;
  const Value given = from.kind == Type::kBool ? at(name).convert(argument, int_type()) : argument;
  return at(name).make(
      to,
      concat("keel::convert<", spelled(to.lane()), ',', saturates ? "true" : "false", ",'",
             rest.empty() ? 'z' : rest.back(), "'>(", given.code, ')'),
      {&given});
}

std::optional<Value> Translator::call_generic(const Token& name,
                                              const std::vector<Value>& arguments) {
  Operations& operations = at(name);
  if (name.text == "__builtin_unreachable" && arguments.empty())
    return Value{.code = "__builtin_unreachable()", .has_effects = true};
  if (name.text == "__builtin_expect" && arguments.size() == 2)
    return operations.convert(arguments[0], number_type(Type::kSigned, 8));
  if (arguments.size() != 1) return std::nullopt;
  const Value& argument = arguments[0];
  if (name.text == "__builtin_assume")
    return Value{.code = argument.has_effects
                             ? "((void)0)"
                             : concat("__builtin_assume(", operations.truth(argument).code, ')')};
  if (name.text.starts_with("as_")) {
    if (const auto type = built_in_types_.find(std::string(name.text.substr(3)));
        type != built_in_types_.end())
      return operations.reinterpret(argument, type->second);
  }
  if (has_word("to_global to_local to_private", name.text) &&
      argument.type.kind == Type::kPointer) {
    const Space space = name.text == "to_global"  ? Space::kGlobal
                        : name.text == "to_local" ? Space::kLocal
                                                  : Space::kPrivate;
    return operations.make(pointer_to(argument.type.element->with({.space = space})),
                           concat("keel::", name.text, '(', argument.code, ')'), {&argument});
  }
  return conversion(name, argument);
}

Value Translator::call(const Token& name, std::vector<Value> arguments) {
  const Symbol* symbol = find(name.text);
  if (symbol && symbol->functions.empty()) refuse(name, name.text, " is not a function");
  if (!symbol || symbol->functions[0]->is_keels) {
    if (std::optional<Value> result = call_generic(name, arguments)) return std::move(*result);
  }
  const std::string given =
      base::join(arguments, ", ", [](const Value& it) { return described(it.type); });
  if (!symbol && is_image_function(name.text))
    refuse(name, name.text, " is for images, which Keel does not support");
  if (!symbol) refuse(name, "use of undeclared function '", name.text, "' with (", given, ')');
  const std::vector<Function*>& all = symbol->functions;
  const bool is_plain = all.size() == 1 && all[0]->parameters.size() == arguments.size();
  const std::vector<Function*> best = is_plain ? all : best_overloads(all, arguments);
  if (best.empty()) refuse(name, "no ", name.text, " takes (", given, ')');
  if (best.size() > 1) refuse(name, "the call of ", name.text, " with (", given, ") is ambiguous");
  if (!operations_.in_function) refuse(name, "a call is not a constant");
  Function& callee = *best[0];
  function_->callees.try_emplace(callee.name, &callee, &name);

  Value result{.type = callee.result, .has_effects = true};
  Strings codes;
  for (Value& argument : arguments) {
    argument = at(name).convert(std::move(argument), callee.parameters[codes.size()].type);
    operations_.depend(result, argument);
    codes.push_back(std::move(argument.code));
  }
  View native = name.text;
  remove_prefix(native, kCudaPrefix);
  result.code = concat(callee.is_keels && !callee.body ? concat("::", native) : callee.code_name,
                       '(', base::join(codes, ","), ')');
  if (callee.is_keels && !callee.body)
    result.code = concat("((", spelled(result.type), ')', result.code, ')');
  return result;
}

}  // namespace keel::compiler::without_clang
