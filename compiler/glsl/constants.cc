// Evaluates constant expressions, for the data in `constant` memory and for case labels.
#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "compiler/glsl/program.h"

namespace keel::compiler::glsl {
namespace {

bool is_true(Number number) { return number.bits != 0 || number.real != 0; }

Number integer(uint64_t bits, const Type& type) {
  const uint64_t unused = 64 - 8 * type.size;
  if (type.kind == Type::kBool) return {bits != 0};
  return {type.kind == Type::kSigned ? static_cast<int64_t>(bits << unused) >> unused
                                     : bits << unused >> unused};
}

// The exponent of the last bit of a half that is near `value`.
int half_precision(double value) { return std::max(std::ilogb(value), -14) - 10; }

double nearest_half(double value) {
  if (!(std::abs(value) < 65520)) return value * INFINITY;
  const int last = half_precision(value);
  return std::ldexp(std::nearbyint(std::ldexp(value, -last)), last);
}

uint64_t half_bits(double value) {
  const int last = std::isfinite(value) ? half_precision(value) : 0;
  const uint64_t size = std::isnan(value) ? 0x7e00
                        : std::isinf(value)
                            ? 0x7c00
                            : ((last + 24) << 10) + std::lround(std::ldexp(std::abs(value), -last));
  return size | uint64_t{std::signbit(value)} << 15;
}

Number real(auto value, const Type& type) {
  if (type.is_half()) return {0, nearest_half(static_cast<double>(value))};
  return {0, type.size == 4 ? static_cast<float>(value) : static_cast<double>(value)};
}

std::optional<Number> convert(Number number, const Type& from, const Type& to) {
  if (to.kind == Type::kBool) return Number{is_true(number)};
  if (from.kind != Type::kReal) {
    if (to.kind != Type::kReal) return integer(number.bits, to);
    return from.kind == Type::kSigned ? real(static_cast<int64_t>(number.bits), to)
                                      : real(number.bits, to);
  }
  if (to.kind == Type::kReal) return real(number.real, to);
  if (!(number.real >= -0x1p63 && number.real < 0x1p64)) return std::nullopt;
  return integer(
      number.real < 0 ? static_cast<int64_t>(number.real) : static_cast<uint64_t>(number.real), to);
}

template <typename T>
std::optional<Number> compare(std::string_view operation, T a, T b) {
  if (operation == "==" || operation == "!=") return Number{(a == b) == (operation == "==")};
  if (operation == "<" || operation == "<=") return Number{operation == "<" ? a < b : a <= b};
  if (operation == ">" || operation == ">=") return Number{operation == ">" ? a > b : a >= b};
  return std::nullopt;
}

std::optional<Number> combine_reals(std::string_view operation, double a, double b,
                                    const Type& type) {
  if (operation == "+" || operation == "-") return real(operation == "+" ? a + b : a - b, type);
  if (operation == "*" || operation == "/") return real(operation == "*" ? a * b : a / b, type);
  return compare(operation, a, b);
}

std::optional<Number> combine_integers(std::string_view operation, uint64_t a, uint64_t b,
                                       const Type& type) {
  const bool is_signed = type.kind == Type::kSigned;
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  const uint64_t shift = b & (8 * type.size - 1);
  if (operation == "/" || operation == "%") {
    if (b == 0) return std::nullopt;
    const uint64_t quotient = !is_signed ? a / b : signed_b == -1 ? 0 - a : signed_a / signed_b;
    return integer(operation == "/" ? quotient : a - quotient * b, type);
  }
  if (operation == "+" || operation == "-") return integer(operation == "+" ? a + b : a - b, type);
  if (operation == "&" || operation == "|") return integer(operation == "&" ? a & b : a | b, type);
  if (operation == "*" || operation == "^") return integer(operation == "*" ? a * b : a ^ b, type);
  if (operation == "<<") return integer(a << shift, type);
  if (operation == ">>") return integer(is_signed ? signed_a >> shift : a >> shift, type);
  return is_signed ? compare(operation, signed_a, signed_b) : compare(operation, a, b);
}

std::optional<Number> from_bits(uint64_t bits, const Type& type) {
  if (type.kind != Type::kReal) return integer(bits, type);
  if (type.is_half()) {
    const int exponent = static_cast<int>(bits >> 10 & 31);
    const auto fraction = static_cast<double>(bits & 1023);
    if (exponent == 31 && fraction != 0) return std::nullopt;  // A Number loses a NaN's bits.
    const double size = exponent == 31 ? INFINITY
                                       : std::ldexp(fraction + (exponent > 0 ? 1024 : 0),
                                                    std::max(exponent, 1) - 25);
    return Number{0, bits >> 15 ? -size : size};
  }
  return Number{0, type.size == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                                  : std::bit_cast<double>(bits)};
}

std::optional<Number> read_literal(const Node& node, const Type& type) {
  Number number{node.value == "true"};
  if (type.kind == Type::kReal) {
    const std::string_view text = node.value.substr(node.value.starts_with('+'));
    std::from_chars(text.begin(), text.end(), number.real);
    return real(number.real, type);
  }
  const bool negative = node.value.starts_with('-');
  std::from_chars(node.value.begin() + negative, node.value.end(), number.bits);
  return integer(negative ? 0 - number.bits : number.bits, type);
}

}  // namespace

uint64_t bits_of(Number number, const Type& type) {
  if (type.kind != Type::kReal) return number.bits & UINT64_MAX >> (64 - 8 * type.size);
  if (type.is_half()) return half_bits(number.real);
  return type.size == 4 ? std::bit_cast<uint32_t>(static_cast<float>(number.real))
                        : std::bit_cast<uint64_t>(number.real);
}

std::optional<Number> Program::evaluate(const Node& expression) const {
  const Node& node = expression.bare();
  if (!node.type || !node.type->is_scalar()) return std::nullopt;
  const Type& type = *node.type;
  if (node.kind.ends_with("Literal") || node.kind == "CXXBoolLiteralExpr")
    return read_literal(node, type);
  if (node.kind == "UnaryExprOrTypeTraitExpr") {
    const Type& measured = node.operand_type ? *node.operand_type : type_of(node[0]);
    if (measured.kind == Type::kRefused) refuse(node, measured.refusal);
    if (node.name == "vec_step") return Number{measured.size / measured.lane().size};
    if (node.name == "sizeof") return Number{measured.size};
    // Attributes may give a member or a variable another alignment than its type has.
    const Node& named = node.operand_type ? node : node[0].bare();
    if (named.kind == "MemberExpr") return Number{field(named.target).alignment};
    return Number{named.kind == "DeclRefExpr" && declared_types_.contains(named.target)
                      ? declared_types_.at(named.target)->alignment
                      : measured.alignment};
  }
  if (node.kind == "DeclRefExpr") {
    const Node* variable = definition(node.target);
    const auto found = constants_.find(variable ? variable->id : node.target);
    return found == constants_.end() ? std::nullopt : std::optional(found->second);
  }
  if (node.kind == "CallExpr") {
    const std::string_view name = node[0].inner.empty() ? "" : node[0][0].name;
    if (name.starts_with("__builtin_inf") || name.starts_with("__builtin_huge_val"))
      return Number{0, INFINITY};
    return name.starts_with("__builtin_nan") ? std::optional(Number{0, NAN}) : std::nullopt;
  }
  if (node.inner.empty() || node.kind == "StmtExpr") return std::nullopt;
  const std::optional<Number> first = evaluate(node[0]);
  if (!first) return std::nullopt;
  const Type& operand = *node[0].type;
  if (node.kind == "ConstantExpr") return first;
  if (node.kind == "AsTypeExpr") return from_bits(bits_of(*first, operand), type);
  if (node.operation == "BooleanToSignedIntegral") return integer(0 - first->bits, type);
  if (node.kind.ends_with("CastExpr")) return convert(*first, operand, type);
  if (node.kind == "ConditionalOperator") return evaluate(node[is_true(*first) ? 1 : 2]);
  if (node.kind == "UnaryOperator") {
    if (node.operation == "+") return first;
    if (node.operation == "!") return Number{!is_true(*first)};
    if (node.operation == "~") return integer(~first->bits, type);
    if (node.operation != "-") return std::nullopt;
    return type.kind == Type::kReal ? Number{0, -first->real} : integer(0 - first->bits, type);
  }
  if (node.kind != "BinaryOperator") return std::nullopt;
  const std::optional<Number> second = evaluate(node[1]);
  if (!second || operand.kind == Type::kPointer || type.kind == Type::kPointer) return std::nullopt;
  if (node.operation == "&&") return Number{is_true(*first) && is_true(*second)};
  if (node.operation == "||") return Number{is_true(*first) || is_true(*second)};
  return operand.kind == Type::kReal
             ? combine_reals(node.operation, first->real, second->real, operand)
             : combine_integers(node.operation, first->bits, second->bits, operand);
}

}  // namespace keel::compiler::glsl
