// Statements. Most are the same in C++.
#include "compiler/without_clang/translator.h"

namespace keel::compiler::without_clang {
namespace {

using base::concat;

constexpr uint64_t kMostUnrolled = INT32_MAX;

bool is_assembly(View word) { return word == "__asm__" || word == "__asm" || word == "asm"; }

}  // namespace

void Translator::translate_body(Function& function) {
  const bool outer_contracts = std::exchange(operations_.contracts, function.contracts);
  function_ = &function;
  token_ = function.body;
  operations_.in_function = true;
  operations_.temporaries.clear();
  marked_line_ = {};
  scopes_.emplace_back();
  for (size_t index = 0; index < function.parameters.size(); ++index) {
    const Parameter& parameter = function.parameters[index];
    if (parameter.name)
      declare(*parameter.name).value = {
          .type = parameter.type, .code = concat('p', index), .is_place = true};
  }
  block();
  scopes_.pop_back();
  // C lets a function end without a result, as long as the caller does not use it.
  function.code = concat('{', operations_.temporaries, std::exchange(code_, ""),
                         function.result.kind == Type::kVoid ? "}" : "return{};}");
  function_ = nullptr;
  operations_.in_function = false;
  operations_.contracts = outer_contracts;
}

// For NVRTC's own messages, and for -lineinfo.
void Translator::mark_line(const Token& token) {
  if (std::exchange(marked_line_, {token.file, token.line}) != std::pair(token.file, token.line))
    code_ += concat("\n#line ", token.line, ' ', quoted(View(*token.file)), '\n');
}

bool Translator::contraction_pragma() {
  if (token_->kind != Token::kPragma || !token_->text.starts_with("contract")) return false;
  operations_.contracts = take().text == "contract on";
  return true;
}

// Reads what may stand before a statement, and gives the pragma for it if it is a loop.
std::string Translator::unroll_pragma() {
  Attributes own;
  while (token_->kind == Token::kPragma && token_->text == "unroll") {
    take();
    expect("(");
    own.unroll = token_->text == ")" ? 0 : std::max<uint64_t>(count(kMostUnrolled), 1);
    expect(")");
  }
  attributes(own);
  return !own.unroll        ? ""
         : *own.unroll == 0 ? "\n#pragma unroll\n"
                            : concat("\n#pragma unroll ", *own.unroll, '\n');
}

// If the last statement is an expression, and `last` is given, that gets it.
void Translator::block(std::optional<Value>* last) {
  const bool outer_contracts = operations_.contracts;
  expect("{");
  code_ += '{';
  scopes_.emplace_back();
  while (!accept("}")) {
    if (contraction_pragma() || label()) continue;
    // Attributes may start a declaration or a statement.
    const Token* const start = token_;
    Attributes skipped;
    attributes(skipped);
    const bool declares = starts_declaration(*token_);
    token_ = start;
    mark_line(*token_);
    declares ? declaration() : statement(last);
  }
  scopes_.pop_back();
  if (last && *last) code_ += concat("return ", (*last)->code, ';');
  code_ += '}';
  operations_.contracts = outer_contracts;
}

bool Translator::label() {
  const Token& token = *token_;
  if (accept("case")) {
    if (switch_types_.empty()) refuse(token, "case is outside a switch");
    Value value = conditional();
    code_ += concat("case ", spelled(integer_constant(switch_types_.back(),
                                                      at(token).integer(std::move(value)))));
  } else if (token.kind == Token::kName && token_[1].text == ":") {
    code_ += concat(token.text == "default" ? "" : "label_", take().text);
  } else {
    return false;
  }
  expect(":");
  code_ += ":;";
  return true;
}

void Translator::substatement() {
  code_ += '{';
  while (label()) {
  }
  mark_line(*token_);
  statement();
  code_ += '}';
}

std::string Translator::condition() {
  const Token& start = *token_;
  Value test = expression();
  return at(start).truth(std::move(test)).code;
}

std::string Translator::parenthesized_condition() {
  expect("(");
  const std::string test = condition();
  expect(")");
  return concat('(', test, ')');
}

// A chain of `else if` is read in a loop, but NVRTC nests it.
void Translator::if_statement() {
  constexpr int kLongestChain = 5000;
  for (int links = 1;; ++links) {
    if (links > kLongestChain)
      refuse(*token_, "without clang, a chain of `else if` may be only ", kLongestChain, " long");
    const std::string test = parenthesized_condition();
    code_ += "if" + test;
    substatement();
    if (!accept("else")) return;
    code_ += "else ";
    if (!accept("if")) return substatement();
  }
}

void Translator::for_statement(const std::string& pragma) {
  expect("(");
  scopes_.emplace_back();
  code_ += '{';
  starts_declaration(*token_) ? declaration() : expression_statement(nullptr);
  const std::string test = token_->text == ";" ? "" : condition();
  expect(";");
  const std::string step = token_->text == ")" ? "" : discarded(expression());
  expect(")");
  code_ += concat(pragma, "for(;", test, ';', step, ')');
  substatement();
  code_ += '}';
  scopes_.pop_back();
}

void Translator::switch_statement(const Token& keyword) {
  expect("(");
  Value value = expression();
  expect(")");
  value = at(keyword).unary("+", std::move(value));
  if (!value.type.is_integer()) refuse(keyword, "switch needs an integer");
  code_ += concat("switch(", value.code, ')');
  switch_types_.push_back(value.type);
  substatement();
  switch_types_.pop_back();
}

void Translator::return_statement(const Token& keyword) {
  if (open_statement_expressions_ > 0)
    refuse(keyword, "without clang, a statement expression cannot return");
  if (token_->text == ";" && function_->result.kind != Type::kVoid)
    refuse(keyword, "return needs a value");
  Value value = token_->text == ";" ? Value{.code = "0"} : expression();
  code_ += concat("return ", at(keyword).convert(std::move(value), function_->result).code, ';');
  expect(";");
}

std::string Translator::assembly_operand(bool is_output) {
  const Token& constraint = take();
  if (constraint.kind != Token::kString) refuse(constraint, "expected a constraint in quotes");
  if (!accept("(")) return std::string(constraint.text);  // What the code clobbers.
  Value value = expression();
  expect(")");
  if (!is_output) value = at(constraint).load(std::move(value));
  // With clang, that would be an offset into local memory.
  if (value.type.kind == Type::kPointer && value.type.element->qualifiers.space == Space::kLocal)
    refuse(constraint, "without clang, assembly cannot take a pointer to local memory");
  if (!value.type.is_scalar())
    refuse(constraint, "without clang, assembly cannot take ", described(value.type));
  return concat(constraint.text, '(', value.code, value.type.is_half() ? ".bits)" : ")");
}

void Translator::assembly() {
  Qualifiers qualifiers;
  while (qualifier(qualifiers)) {
  }
  expect("(");
  std::string code = qualifiers.is_volatile ? "asm volatile(" : "asm(";
  while (token_->kind == Token::kString) code += take().text;
  for (bool is_output = true; accept(":"); is_output = false) {
    code += " :";
    if (token_->kind != Token::kString) continue;
    code += assembly_operand(is_output);
    while (accept(",")) code += ',' + assembly_operand(is_output);
  }
  expect(")");
  expect(";");
  code_ += code + ");";
}

std::string Translator::discarded(Value value) {
  return at(token_[-1]).cast(std::move(value), {}).code;
}

void Translator::expression_statement(std::optional<Value>* last) {
  if (accept(";")) return;
  Value value = expression();
  expect(";");
  if (last && token_->text == "}") {
    *last = at(token_[-1]).load(std::move(value));
  } else {
    code_ += discarded(std::move(value)) + ';';
  }
}

void Translator::statement(std::optional<Value>* last) {
  const Nesting nesting(depth_, *token_);
  const std::string pragma = unroll_pragma();
  const Token& keyword = *token_;
  if (keyword.text == "{") return block();
  if (accept("if")) return if_statement();
  if (accept("for")) return for_statement(pragma);
  if (accept("switch")) return switch_statement(keyword);
  if (accept("return")) return return_statement(keyword);
  if (accept("while")) {
    const std::string test = parenthesized_condition();
    code_ += concat(pragma, "while", test);
    return substatement();
  }
  if (accept("do")) {
    code_ += pragma + "do";
    substatement();
    expect("while");
    const std::string test = parenthesized_condition();
    code_ += concat("while", test, ';');
  } else if (accept("goto")) {
    code_ += concat("goto label_", take_name().text, ';');
  } else if (accept("break") || accept("continue")) {
    code_ += concat(keyword.text, ';');
  } else if (is_assembly(keyword.text) && !find(keyword.text)) {
    take();
    return assembly();
  } else {
    return expression_statement(last);
  }
  expect(";");
}

// It becomes a lambda, so NVRTC refuses a jump out of it.
Value Translator::statement_expression() {
  if (!operations_.in_function) refuse(*token_, "this is not a constant");
  std::string outer = std::exchange(code_, "");
  std::optional<Value> last;
  ++open_statement_expressions_;
  block(&last);
  --open_statement_expressions_;
  const Type type = last ? last->type : Type{};
  return {.type = type,
          .code = concat("([&]()->", spelled(type), std::exchange(code_, std::move(outer)), "())"),
          .has_effects = true};
}

}  // namespace keel::compiler::without_clang
