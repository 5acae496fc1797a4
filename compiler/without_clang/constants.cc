#include "compiler/without_clang/constants.h"

#include <algorithm>
#include <array>
#include <bit>
#include <clocale>
#include <cmath>
#include <cstdlib>

namespace keel::compiler::without_clang {
namespace {

using base::concat;

constexpr double kGreatestHalf = 65504;

// The size of the last bit of a half that is near `value`.
double half_step(double value) { return std::ldexp(1, std::max(std::ilogb(value), -14) - 10); }

Constant real_constant(const Type& type, double value) {
  if (type.bytes == 4) value = static_cast<float>(value);
  if (type.bytes == 2 && std::isfinite(value)) {
    value = std::nearbyint(value / half_step(value)) * half_step(value);
    if (std::abs(value) > kGreatestHalf) value *= INFINITY;
  }
  return {.type = type.unqualified(), .real = value};
}

uint64_t bits_of(const Constant& constant) {
  if (constant.type.kind != Type::kReal) return constant.integer;
  const double value = constant.real;
  if (constant.type.bytes == 8) return std::bit_cast<uint64_t>(value);
  if (constant.type.bytes == 4) return std::bit_cast<uint32_t>(static_cast<float>(value));
  const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7fff : 0x7c00);
  // A normal number's leading bit carries into the exponent.
  return sign | ((static_cast<uint64_t>(std::max(std::ilogb(value), -14) + 14) << 10) +
                 static_cast<uint64_t>(std::abs(value) / half_step(value)));
}

int digit_of(char character) {
  if (character >= '0' && character <= '9') return character - '0';
  return (character | 32) >= 'a' && (character | 32) <= 'f' ? (character | 32) - 'a' + 10 : 99;
}

// Removes up to `most` digits from `text`.
Bits take_digits(View& text, int base, size_t most) {
  Bits value = 0;
  for (; most > 0 && !text.empty() && digit_of(text[0]) < base; --most, text.remove_prefix(1))
    value = std::min(value * base + digit_of(text[0]), Bits{1} << 100);
  return value;
}

std::string lower_case(View text) {
  std::string lower(text);
  for (char& character : lower) character |= character >= 'A' && character <= 'Z' ? 32 : 0;
  return lower;
}

Constant read_real(const Token& token, const std::string& text, bool prefers_float) {
  static const locale_t kPlain = newlocale(LC_ALL_MASK, "C", nullptr);
  char* end = nullptr;
  const double value = strtod_l(text.c_str(), &end, kPlain);
  const View suffix = end;
  const bool lacks_exponent = text.starts_with("0x") && text.find('p') == View::npos;
  if (lacks_exponent || suffix.size() > 1 || View("fhl").find(suffix) == View::npos)
    refuse(token, token.text, " is not a number");
  if (suffix == "f")
    return real_constant(number_type(Type::kReal, 4), strtof_l(text.c_str(), nullptr, kPlain));
  return real_constant(number_type(Type::kReal, suffix == "h"                     ? 2
                                                : suffix.empty() && prefers_float ? 4
                                                                                  : 8),
                       value);
}

// It has the first type that holds it.
Constant read_integer(const Token& token, View text) {
  const int base = text.starts_with("0x")   ? 16
                   : text.starts_with("0b") ? 2
                   : text[0] == '0'         ? 8
                                            : 10;
  if (base == 16 || base == 2) text.remove_prefix(2);
  const size_t length = text.size();
  const Bits value = take_digits(text, base, length);
  constexpr auto kSuffixes = std::to_array<View>({"", "u", "l", "ul", "lu", "ll", "ull", "llu"});
  if (text.size() == length || std::ranges::count(kSuffixes, text) == 0)
    refuse(token, token.text, " is not a number");
  if (value > UINT64_MAX) refuse(token, token.text, " is too large");
  const bool is_unsigned = text.find('u') != View::npos;
  for (uint8_t bytes = 4 << std::ranges::count(text, 'l');; bytes *= 2) {
    if (!is_unsigned && value >> (8 * bytes - 1) == 0)
      return integer_constant(number_type(Type::kSigned, bytes), value);
    if ((is_unsigned || base != 10) && (bytes > 4 || value <= UINT32_MAX))
      return integer_constant(number_type(Type::kUnsigned, bytes), value);
  }
}

void append_utf8(std::string& bytes, uint32_t code) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  bytes += static_cast<char>((more == 0 ? 0 : 0xff80 >> more) | code >> 6 * more);
  for (int rest = more - 1; rest >= 0; --rest)
    bytes += static_cast<char>(0x80 | (code >> 6 * rest & 0x3f));
}

template <typename T>
bool compare(View operation, T a, T b) {
  if (operation == "==" || operation == "!=") return (a == b) == (operation == "==");
  return (operation[0] == '<' ? a < b : a > b) || (operation.size() == 2 && a == b);
}

std::optional<Constant> fold_reals(View operation, const Type& type, double a, double b) {
  if (is_comparison(operation)) return integer_constant(int_type(), compare(operation, a, b));
  // A double has enough bits that rounding twice does no harm.
  const double value = operation == "+"   ? a + b
                       : operation == "-" ? a - b
                       : operation == "*" ? a * b
                                          : a / b;
  return std::isnan(value) ? std::nullopt : std::optional(real_constant(type, value));
}

}  // namespace

Constant read_literal(const Token& token, bool prefers_float) {
  if (token.kind == Token::kCharacter) {
    const std::string bytes = read_text_literal(token);
    if (bytes.empty()) refuse(token, "the character is empty");
    uint32_t value = 0;
    for (const unsigned char byte : bytes) value = value << 8 | byte;
    return integer_constant(int_type(),
                            bytes.size() == 1 ? Integer{static_cast<int8_t>(value)} : value);
  }
  const std::string text = lower_case(token.text);
  const bool is_real = text.find_first_of(text.starts_with("0x") ? ".p" : ".e") != View::npos;
  return is_real ? read_real(token, text, prefers_float) : read_integer(token, text);
}

std::string read_text_literal(const Token& token) {
  constexpr View kLetters = "abefnrtv";
  constexpr View kMeanings = "\a\b\33\f\n\r\t\v";
  std::string bytes;
  for (View rest = token.text.substr(1, token.text.size() - 2); !rest.empty();) {
    const bool escapes = rest[0] == '\\' && rest.size() > 1;
    rest.remove_prefix(escapes);
    const char first = rest[0];
    if (escapes && digit_of(first) < 8) {
      bytes += static_cast<char>(take_digits(rest, 8, 3));
      continue;
    }
    rest.remove_prefix(1);
    if (escapes && first == 'x') {
      bytes += static_cast<char>(take_digits(rest, 16, rest.size()));
    } else if (escapes && (first == 'u' || first == 'U')) {
      append_utf8(bytes, take_digits(rest, 16, first == 'u' ? 4 : 8));
    } else {
      bytes +=
          escapes && kLetters.find(first) != View::npos ? kMeanings[kLetters.find(first)] : first;
    }
  }
  return bytes;
}

std::string quoted(View bytes) {
  std::string text = "\"";
  for (const unsigned char byte : bytes) {
    if (byte < ' ' || byte == '"' || byte == '\\' || byte == '?') {
      text += concat('\\', byte >> 6, byte >> 3 & 7, byte & 7);
    } else {
      text += static_cast<char>(byte);
    }
  }
  return text + '"';
}

Constant integer_constant(const Type& type, Integer value) {
  const int unused = 128 - 8 * type.bytes;
  const Bits high = static_cast<Bits>(value) << unused;
  return {.type = type.unqualified(),
          .integer = type.kind == Type::kBool     ? value != 0
                     : type.kind == Type::kSigned ? static_cast<Integer>(high) >> unused
                                                  : static_cast<Integer>(high >> unused)};
}

std::optional<Constant> converted(const Constant& constant, const Type& to) {
  if (to.kind == Type::kBool) return integer_constant(to, constant.is_true());
  if (constant.type.kind == Type::kReal) {
    if (to.kind == Type::kReal) return real_constant(to, constant.real);
    if (!(std::abs(constant.real) < 0x1p100)) return std::nullopt;
    const auto whole = static_cast<Integer>(constant.real);
    const Constant result = integer_constant(to, whole);
    return result.integer == whole ? std::optional(result) : std::nullopt;
  }
  if (to.kind != Type::kReal) return integer_constant(to, constant.integer);
  if (constant.type.kind == Type::kUnsigned && constant.integer < 0) return std::nullopt;
  return real_constant(to, to.bytes == 4 ? static_cast<float>(constant.integer)
                                         : static_cast<double>(constant.integer));
}

std::optional<Constant> folded(View operation, const Constant& a, const Constant& b) {
  const Type& type = a.type;
  if (type.kind == Type::kReal) return fold_reals(operation, type, a.real, b.real);
  const bool is_signed = type.kind == Type::kSigned;
  const Bits x = a.integer;
  const Bits y = b.integer;
  const auto result = [&](Bits value) {
    return integer_constant(type, static_cast<Integer>(value));
  };
  if (is_comparison(operation))
    return integer_constant(int_type(), is_signed ? compare(operation, a.integer, b.integer)
                                                  : compare(operation, x, y));
  const int count = static_cast<int>(y % (8 * type.bytes));
  if ((operation == "/" || operation == "%") && y == 0) return std::nullopt;
  const bool negates = is_signed && b.integer == -1;  // Which may overflow.
  // clang-format off
  switch (operation[0]) {
    case '+': return result(x + y);
    case '-': return result(x - y);
    case '*': return result(x * y);
    case '/': return result(negates ? -x : is_signed ? a.integer / b.integer : x / y);
    case '%': return result(negates ? 0 : is_signed ? a.integer % b.integer : x % y);
    case '&': return result(x & y);
    case '|': return result(x | y);
    case '^': return result(x ^ y);
    case '<': return result(x << count);
    default: return result(is_signed ? a.integer >> count : x >> count);
  }
  // clang-format on
}

std::optional<Constant> reinterpreted(const Constant& constant, const Type& to) {
  const uint64_t bits = bits_of(constant);
  if (to.is_half() || to.bytes > 8) return std::nullopt;
  if (to.kind != Type::kReal) return integer_constant(to, bits);
  const Constant result =
      real_constant(to, to.bytes == 8 ? std::bit_cast<double>(bits)
                                      : std::bit_cast<float>(static_cast<uint32_t>(bits)));
  const bool is_quiet = bits >> (to.bytes == 8 ? 51 : 22) & 1;
  return std::isnan(result.real) && !is_quiet ? std::nullopt : std::optional(result);
}

std::string spelled(const Constant& constant) {
  const Type& type = constant.type;
  const std::string bits = base::hex(bits_of(constant));
  if (type.is_half()) return concat("keel::Half{", bits, '}');
  if (type.kind == Type::kReal)
    return concat("__builtin_bit_cast(", spelled(type), ',', bits, type.bytes == 4 ? "u)" : "ul)");
  if (type.bytes > 8) {
    return concat("((", spelled(type), ")((unsigned __int128)",
                  base::hex(static_cast<uint64_t>(constant.integer >> 64)), "ul<<64|", bits,
                  "ul))");
  }
  if (are_alike(type, int_type()) && constant.integer >= 0)
    return concat(static_cast<int>(constant.integer));
  return concat("((", spelled(type), ')', bits, ')');
}

int precedence_of(View symbol) {
  constexpr auto kLevels = std::to_array<std::array<View, 4>>({{"||"},
                                                               {"&&"},
                                                               {"|"},
                                                               {"^"},
                                                               {"&"},
                                                               {"==", "!="},
                                                               {"<", ">", "<=", ">="},
                                                               {"<<", ">>"},
                                                               {"+", "-"},
                                                               {"*", "/", "%"}});
  for (size_t level = 0; level < kLevels.size() && !symbol.empty(); ++level) {
    if (std::ranges::count(kLevels[level], symbol) > 0) return static_cast<int>(level) + 1;
  }
  return 0;
}

bool is_comparison(View operation) {
  return operation == "<" || operation == ">" || (operation.size() == 2 && operation[1] == '=');
}

}  // namespace keel::compiler::without_clang
