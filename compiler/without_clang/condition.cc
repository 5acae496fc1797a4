#include "compiler/without_clang/condition.h"

#include "compiler/without_clang/constants.h"

namespace keel::compiler::without_clang {
namespace {

// An #if computes in the widest integers.
Constant widest(Integer value, Type::Kind kind = Type::kSigned) {
  return integer_constant(number_type(kind, 16), value);
}

class Condition {
 public:
  explicit Condition(const Tokens& tokens) : token_(tokens.data()) {}

  bool evaluate() {
    const bool holds = conditional(true).is_true();
    if (token_->kind != Token::kEnd) refuse(*token_, "unexpected ", token_->text, " in #if");
    return holds;
  }

 private:
  void expect(View symbol) {
    if (token_->text != symbol) refuse(*token_, "expected '", symbol, "' in #if");
    ++token_;
  }

  // `counts` is false in an operand that is not evaluated, which may thus divide by zero.
  Constant conditional(bool counts) {
    const Nesting nesting(depth_, *token_);
    Constant test = binary(1, counts);
    if (token_->text != "?") return test;
    ++token_;
    const Constant yes = conditional(counts && test.is_true());
    expect(":");
    const Constant no = conditional(counts && !test.is_true());
    return integer_constant(common_type(yes.type, no.type), (test.is_true() ? yes : no).integer);
  }

  Constant binary(int least, bool counts) {
    Constant left = unary(counts);
    for (int level = 0; (level = precedence_of(token_->text)) >= least;) {
      const Token& operation = *token_++;
      const bool is_logical = operation.text == "&&" || operation.text == "||";
      const bool is_settled = is_logical && left.is_true() == (operation.text == "||");
      Constant right = binary(level + 1, counts && !is_settled);
      if (is_logical) {
        left = widest((is_settled ? left : right).is_true());
        continue;
      }
      if (!is_shift(operation.text)) left.type = right.type = common_type(left.type, right.type);
      const std::optional<Constant> result = folded(operation.text, left, right);
      if (!result && counts) refuse(operation, "division by zero in #if");
      if (result) left = widest(result->integer, result->type.kind);
    }
    return left;
  }

  Constant unary(bool counts) {
    const Nesting nesting(depth_, *token_);
    const Token& token = *token_++;
    if (token.kind == Token::kName) return widest(token.text == "true");
    if (token.kind == Token::kNumber || token.kind == Token::kCharacter) {
      const Constant literal = read_literal(token);
      if (literal.type.kind == Type::kReal) refuse(token, "#if takes only integers");
      const bool is_unsigned =
          token.kind == Token::kNumber && token.text.find_first_of("uU") != View::npos;
      return widest(literal.integer, is_unsigned ? Type::kUnsigned : Type::kSigned);
    }
    if (token.text == "(") {
      Constant inner = conditional(counts);
      expect(")");
      return inner;
    }
    if (token.text == "!") return widest(!unary(counts).is_true());
    if (token.text != "+" && token.text != "-" && token.text != "~")
      refuse(token, "expected a value in #if");
    const Constant operand = unary(counts);
    return *folded(token.text == "~" ? "^" : token.text,
                   widest(token.text == "~" ? -1 : 0, operand.type.kind), operand);
  }

  const Token* token_;
  int depth_ = 0;
};

}  // namespace

bool evaluate_condition(const Tokens& tokens) { return Condition(tokens).evaluate(); }

}  // namespace keel::compiler::without_clang
