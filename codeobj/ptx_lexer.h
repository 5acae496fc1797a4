// Splits PTX into words, `.directives`, strings and single characters.
#pragma once

#include <algorithm>
#include <charconv>
#include <string_view>

#include "codeobj/bytes.h"

namespace keel::codeobj {

class PtxLexer {
 public:
  explicit PtxLexer(std::string_view text) : text_(text) { advance(); }

  static bool is_digit(char c) { return c >= '0' && c <= '9'; }
  static bool is_word(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
           c == '$' || c == '%';
  }

  // Empty at the end. A comment or string that is never closed is a token that reaches the end.
  std::string_view peek() const { return token_; }
  bool at_directive() const { return token_.starts_with('.'); }

  std::string_view take() {
    if (token_.empty()) fail("the text ends in the middle of a declaration; is it truncated?");
    const std::string_view token = token_;
    if (token.starts_with("/*") || (token[0] == '"' && !token.substr(1).ends_with('"'))) {
      fail("a comment or string is never closed; is the text truncated?");
    }
    advance();
    return token;
  }

  bool accept(std::string_view token) {
    if (token_ != token) return false;
    advance();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected(quote(token));
  }

  std::string_view take_name() {
    if (token_.empty() || !is_word(token_[0]) || is_digit(token_[0])) unexpected("a name");
    check_limit(token_.size(), limits::kNameBytes, "the length of a name");
    return take();
  }

  // Integers are written as in C.
  uint64_t take_integer() {
    std::string_view digits = token_;
    if (digits.ends_with('U')) digits.remove_suffix(1);
    int radix = digits.starts_with('0') ? 8 : 10;
    if (radix == 8 && digits.size() > 2 && !is_digit(digits[1])) {
      const char mark = static_cast<char>(digits[1] | 0x20);
      if (mark != 'x' && mark != 'b') unexpected("an integer");
      radix = mark == 'x' ? 16 : 2;
      digits.remove_prefix(2);
    }
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, radix);
    if (error != std::errc() || end != digits.end()) unexpected("an integer");
    advance();
    return value;
  }

  void skip_line() {
    position_ = line_end();
    advance();
  }

  [[noreturn]] void fail(std::string_view problem) const {
    const std::string_view before = text_.substr(0, position_ - token_.size());
    refuse("PTX line ", 1 + std::ranges::count(before, '\n'), ": ", problem);
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    fail(base::concat("expected ", wanted, ", found ",
                      token_.empty() ? "the end of the text; is it truncated?" : quote(token_)));
  }

 private:
  size_t line_end() const {
    size_t end = position_;
    while (end < text_.size() && text_[end] != '\n' && text_[end] != '\r') ++end;
    return end;
  }

  // Where the token at the current position ends.
  size_t token_end() const {
    const char first = text_[position_];
    size_t end = position_ + 1;
    if (is_word(first) || first == '.') {
      while (end < text_.size() && is_word(text_[end])) ++end;
    } else if (first == '"') {
      end = std::min(text_.find('"', end), text_.size() - 1) + 1;
    } else if (text_.substr(position_).starts_with("/*")) {
      end = text_.size();
    }
    return end;
  }

  void advance() {
    while (position_ < text_.size()) {
      const std::string_view rest = text_.substr(position_);
      if (rest[0] == ' ' || (rest[0] >= '\t' && rest[0] <= '\r')) {
        ++position_;
      } else if (rest[0] == '#' || rest.starts_with("//")) {
        position_ = line_end();
      } else if (size_t close = rest.starts_with("/*") ? rest.find("*/", 2) : rest.npos;
                 close != rest.npos) {
        position_ += close + 2;
      } else {
        break;
      }
    }
    token_ = text_.substr(position_, position_ < text_.size() ? token_end() - position_ : 0);
    position_ += token_.size();
  }

  std::string_view text_;
  size_t position_ = 0;  // Just after `token_`.
  std::string_view token_;
};

}  // namespace keel::codeobj
