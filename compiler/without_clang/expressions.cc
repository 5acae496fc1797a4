// The grammar of expressions. What they mean is in operations.h.
#include <bit>

#include "compiler/without_clang/translator.h"

namespace keel::compiler::without_clang {
namespace {

using base::concat;

Value one() { return value_of(integer_constant(int_type(), 1)); }

bool is_step(const Token& token) { return token.text == "++" || token.text == "--"; }

}  // namespace

uint64_t Translator::count(uint64_t most) {
  const Token& start = *token_;
  Value value = conditional();
  const Integer number = at(start).integer(std::move(value));
  if (number < 0 || number > most) refuse(start, "expected a number from 0 to ", most);
  return number;
}

Type Translator::type_of(Value (Translator::*parse)()) {
  Function unevaluated;
  Function* const function = std::exchange(function_, &unevaluated);
  const bool in_function = std::exchange(operations_.in_function, true);
  const Value value = (this->*parse)();
  if (value.function) refuse(*value.function, value.function->text, " is not a variable");
  function_ = function;
  operations_.in_function = in_function;
  return value.type;
}

Value Translator::expression() {
  Value value = assignment();
  while (token_->text == ",") {
    const Token& comma = take();
    Value next = assignment();
    value = at(comma).sequence(std::move(value), std::move(next));
  }
  return value;
}

Value Translator::assignment() {
  const Nesting nesting(depth_, *token_);
  Value left = conditional();
  const Token& sign = *token_;
  if (sign.kind != Token::kSymbol || !sign.text.ends_with('=')) return left;
  take();
  Value right = assignment();
  if (sign.text == "=") return at(sign).assign(std::move(left), std::move(right));
  return at(sign).update(sign.text.substr(0, sign.text.size() - 1), std::move(left),
                         std::move(right));
}

Value Translator::conditional() {
  Value test = binary(1);
  const Token& mark = *token_;
  if (!accept("?")) return test;
  const Nesting nesting(depth_, mark);
  Value yes = expression();
  expect(":");
  Value no = conditional();
  return at(mark).conditional(std::move(test), std::move(yes), std::move(no));
}

Value Translator::binary(int least) {
  Value left = unary();
  for (int level = 0;
       token_->kind == Token::kSymbol && (level = precedence_of(token_->text)) >= least;) {
    const Token& sign = take();
    Value right = binary(level + 1);
    left = at(sign).binary(sign.text, std::move(left), std::move(right));
  }
  return left;
}

Value Translator::unary() {
  const Token& token = *token_;
  if (token.text == "(" && starts_declaration(token_[1])) return parenthesized_type();
  if (token.kind == Token::kName &&
      has_word("sizeof vec_step _Alignof __alignof __alignof__", token.text))
    return measure(take());
  const bool is_prefix = token.kind == Token::kSymbol && token.text.size() == 1 &&
                         View("+-~!*&").find(token.text) != View::npos;
  if (!is_prefix && !is_step(token) && token.text != "__extension__") return postfix(primary());
  const Nesting nesting(depth_, take());
  Value operand = unary();
  if (token.kind == Token::kName) return operand;
  if (is_step(token)) return at(token).update(token.text.substr(1), std::move(operand), one());
  if (token.text == "*") return at(token).dereference(std::move(operand));
  if (token.text == "&") return at(token).address_of(operand);
  return at(token).unary(token.text, std::move(operand));
}

// A cast, a vector literal or a compound literal.
Value Translator::parenthesized_type() {
  const Token& open = take();
  const Nesting nesting(depth_, open);
  const Type type = type_name();
  expect(")");
  if (token_->text == "{") return postfix(compound_literal(type));
  if (type.kind == Type::kVector && token_->text == "(" && !starts_declaration(token_[1]) &&
      token_[1].text != "{") {
    std::vector<Value> parts = arguments();
    return postfix(at(open).vector_literal(type, std::move(parts)));
  }
  Value operand = unary();
  return at(open).cast(std::move(operand), type);
}

// In C it is a variable that lasts until its block ends, and in C++ it would not be.
Value Translator::compound_literal(Type type) {
  const std::string initial = initializer(type);
  if (!type.is_complete()) refuse(token_[-1], "the size of the literal is not known");
  const std::string box = concat("keel::Box<", spelled(type.unqualified()), '>');
  if (!operations_.in_function) {
    if (type.kind != Type::kArray)
      return {.type = type.unqualified(), .code = concat(box, '{', initial, "}.value")};
    Value variable{.type = type, .code = new_name('v'), .is_place = true};
    define_static(variable, initial, 0);
    return variable;
  }
  const std::string name = new_name('v');
  operations_.temporaries += concat(box, ' ', name, ';');
  return {.type = type,
          .code = concat('(', name, '=', box, '{', initial, "}).value"),
          .is_place = true,
          .has_effects = true};
}

Value Translator::measure(const Token& keyword) {
  const Nesting nesting(depth_, keyword);
  Type type;
  if (token_->text == "(" && starts_declaration(token_[1])) {
    take();
    type = type_name();
    expect(")");
    if (token_->text == "{") type = postfix(compound_literal(type)).type;
  } else {
    type = type_of(&Translator::unary);
  }
  if (!type.is_complete() && type.kind != Type::kVoid)
    refuse(keyword, "the size of ", described(type), " is not known");
  if (keyword.text == "vec_step")
    return value_of(
        integer_constant(int_type(), type.kind == Type::kVector ? std::bit_ceil(type.count) : 1));
  return value_of(
      integer_constant(size_type(), keyword.text == "sizeof" ? type.size() : type.alignment()));
}

Value Translator::postfix(Value value) {
  for (;;) {
    const Token& token = *token_;
    if (token.text == "(") {
      if (!value.function) refuse(token, described(value.type), " is not a function");
      value = call(*value.function, arguments());
    } else if (accept("[")) {
      Value index = expression();
      expect("]");
      value = at(token).subscript(std::move(value), std::move(index));
    } else if (accept(".") || accept("->")) {
      if (token.text == "->" || value.function) value = at(token).dereference(std::move(value));
      value = at(token).member(std::move(value), take_name().text);
    } else if (is_step(token)) {
      value = at(take()).update(token.text.substr(1), std::move(value), one(), true);
    } else {
      return value;
    }
  }
}

Value Translator::string_literal(std::string text) {
  const Type letter = number_type(Type::kSigned, 1).with({.space = Space::kConstant});
  Value variable{
      .type = array_of(letter, text.size() + 1), .code = new_name('v'), .is_place = true};
  define_static(variable,
                concat('{', base::join(text, ",", [](signed char byte) { return int{byte}; }), '}'),
                0);
  variable.text = std::move(text);
  return variable;
}

Value Translator::offset_of() {
  expect("(");
  Type type = type_name();
  expect(",");
  uint64_t offset = 0;
  do {
    const Token& name = take_name();
    for (bool found = false; !found;) {
      if (!type.record || !type.record->indices.contains(name.text))
        refuse(name, described(type), " has no member named ", name.text);
      const Member& member = type.record->members[type.record->indices.at(name.text)];
      offset += member.offset;
      found = !member.is_anonymous;
      type = member.type;
    }
    for (; type.kind == Type::kArray && accept("["); expect("]")) {
      type = Type(*type.element);
      offset += count(kLargestObject) * type.size();
    }
  } while (accept("."));
  expect(")");
  return value_of(integer_constant(size_type(), offset));
}

Value Translator::primary() {
  const Token& token = take();
  if (token.kind == Token::kNumber || token.kind == Token::kCharacter)
    return value_of(read_literal(token, settings_.prefers_float && &token >= first_own_));
  if (token.kind == Token::kString) {
    std::string text = read_text_literal(token);
    while (token_->kind == Token::kString) text += read_text_literal(take());
    return string_literal(std::move(text));
  }
  if (token.text == "(") {
    Value inner = token_->text == "{" ? statement_expression() : expression();
    expect(")");
    return inner;
  }
  if (token.kind != Token::kName || starts_declaration(token))
    refuse(token, "expected an expression, and found ", token.text);
  const Symbol* symbol = find(token.text);
  if (symbol && symbol->value) {
    if (undefined_.contains(symbol->value->code)) undefined_[symbol->value->code] = &token;
    return *symbol->value;
  }
  if (token.text == "true" || token.text == "false")
    return value_of(integer_constant(bool_type(), token.text == "true"));
  if (token.text == "__func__" && function_ && function_->name)
    return string_literal(std::string(function_->name->text));
  if (token.text == "__builtin_offsetof") return offset_of();
  if (token.text == "_Generic") refuse(token, "without clang, there is no _Generic");
  if (token.text == "__builtin_astype") {
    expect("(");
    Value operand = assignment();
    expect(",");
    const Type type = type_name();
    expect(")");
    return at(token).reinterpret(std::move(operand), type);
  }
  if (!symbol && token_->text != "(" && token_->text != ")")
    refuse(token, "use of undeclared identifier '", token.text, '\'');
  return {.function = &token};
}

}  // namespace keel::compiler::without_clang
