// The tokens of C, as the preprocessor and the translator share them.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "base/failure.h"

namespace keel::compiler::without_clang {

using View = std::string_view;

struct Token {
  enum Kind : uint8_t {
    kEnd,
    kName,
    kNumber,
    kCharacter,
    kString,
    kHeader,  // The <name> of an #include.
    kSymbol,
    kPragma,  // One that the translator acts on. See preprocessor.h.
  };

  View text;
  const std::string* file = nullptr;
  uint32_t line = 0;
  uint32_t column = 0;
  Kind kind = kEnd;
  bool starts_line = false;
  bool follows_space = false;
  bool is_final = false;  // A macro's name that must not be expanded.
  uint8_t packing = 0;    // The greatest alignment of a member, if a #pragma pack has set one.
};

using Tokens = std::vector<Token>;

// Owns the text that tokens point to.
class Texts {
 public:
  const std::string& keep(std::string text) { return texts_.emplace_back(std::move(text)); }

 private:
  std::deque<std::string> texts_;
};

// Joins continued lines, drops comments, and replaces trigraphs and digraphs. The last token is a
// kEnd. `file` must outlive the tokens.
Tokens tokenize(View text, const std::string& file, Texts& texts);

// As in "saxpy.cl:3:14".
std::string place_of(const Token& token);

[[noreturn]] void refuse(const Token& token, const auto&... parts) {
  base::fail(KEEL_ERROR_COMPILE_FAILED, place_of(token), ": error: ", parts...);
}

// Counts how deep a function that calls itself has gone, so that no source can exhaust the stack.
class Nesting {
 public:
  static constexpr int kDeepest = 1000;

  Nesting(int& depth, const Token& at) : depth_(depth) {
    if (depth >= kDeepest) refuse(at, "without clang, code may nest only ", kDeepest, " deep");
    ++depth;
  }
  Nesting(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

}  // namespace keel::compiler::without_clang
