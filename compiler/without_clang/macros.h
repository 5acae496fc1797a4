// C's macros: how they are defined and expanded.
//
// An expansion is pushed in front of the tokens that remain, and is read from there, so macros may
// name each other in chains of any length. A macro is switched off until its expansion has been
// read.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <unordered_map>

#include "compiler/without_clang/tokens.h"

namespace keel::compiler::without_clang {

struct Macro {
  struct Part {
    Token token;
    int parameter = -1;
    bool is_stringified = false;
    bool is_pasted = false;    // To the part before it.
    bool is_optional = false;  // Within __VA_OPT__.
  };

  std::vector<Part> body;
  size_t parameters = 0;
  bool takes_arguments = false;
  bool is_variadic = false;
  bool is_expanding = false;
};

struct Macros {
  explicit Macros(Texts& all_texts) : texts(all_texts) {}

  // `line` is what follows #define, and ends with a kEnd.
  void define(std::span<const Token> line);
  bool is_defined(View name) const;
  // Counts tokens that are read or made, so that no source can take time or memory without end.
  void spend(size_t tokens, const Token& at);

  Texts& texts;
  std::unordered_map<View, std::shared_ptr<Macro>> by_name;
  size_t spent = 0;
  int depth = 0;
  uint32_t counter = 0;  // For __COUNTER__.
};

class Expander {
 public:
  // `source` gives a kEnd whenever it has no more.
  Expander(Macros& macros, std::function<Token()> source)
      : macros_(macros), source_(std::move(source)) {}
  // For a list of tokens. `end` is where to report that they ended too early.
  Expander(Macros& macros, Tokens tokens, const Token& end);

  Token next();
  Token next_unexpanded();
  Tokens all();

 private:
  struct Expansion {
    Tokens tokens;
    std::shared_ptr<Macro> macro;
    size_t read = 0;
  };

  bool expand_built_in(Token& token);
  // `last` becomes the closing parenthesis.
  std::vector<Tokens> read_arguments(const Token& name, const Macro& macro, Token& last);
  Tokens substitute(const Token& name, const Token& last, const Macro& macro,
                    const std::vector<Tokens>& arguments);
  Token paste(const Token& left, const Token& right);

  Macros& macros_;
  std::function<Token()> source_;
  std::vector<Expansion> expansions_;
};

// With a space wherever the source had one.
std::string text_of(std::span<const Token> tokens);

}  // namespace keel::compiler::without_clang
