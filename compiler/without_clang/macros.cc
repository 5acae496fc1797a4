#include "compiler/without_clang/macros.h"

#include <algorithm>
#include <array>

#include "compiler/without_clang/constants.h"

namespace keel::compiler::without_clang {
namespace {

using base::concat;

constexpr size_t kMostExpandedTokens = 32'000'000;
constexpr auto kBuiltIns =
    std::to_array<View>({"__FILE__", "__LINE__", "__COUNTER__", "__has_include", "__has_builtin",
                         "__has_attribute", "__has_feature", "__has_extension"});

using Parameters = std::unordered_map<View, int>;

// Gives what follows the list.
const Token* read_parameters(const Token* token, Macro& macro, Parameters& parameters) {
  macro.takes_arguments = true;
  if (token[1].text == ")") return token + 2;
  do {
    const Token& name = *++token;
    if (name.kind != Token::kName && name.text != "...")
      refuse(name, "expected a macro's parameter");
    token += name.kind == Token::kName;
    macro.is_variadic = token->text == "...";
    token += macro.is_variadic;
    if (!parameters
             .emplace(name.kind == Token::kName ? name.text : "__VA_ARGS__", macro.parameters++)
             .second)
      refuse(name, "the macro has two parameters named ", name.text);
  } while (token->text == "," && !macro.is_variadic);
  if (token->text != ")") refuse(*token, "expected ')' after a macro's parameters");
  return token + 1;
}

std::string stringified(const Tokens& tokens) {
  std::string text = "\"";
  for (const Token& token : tokens) {
    if (token.follows_space && &token != tokens.data()) text += ' ';
    const bool is_literal = token.kind == Token::kString || token.kind == Token::kCharacter;
    for (const char character : token.text) {
      if (is_literal && (character == '"' || character == '\\')) text += '\\';
      text += character;
    }
  }
  return text + '"';
}

}  // namespace

void Macros::define(std::span<const Token> line) {
  const Token& name = line[0];
  if (name.kind != Token::kName || name.text == "defined") refuse(name, "expected a macro's name");
  auto macro = std::make_shared<Macro>();
  Parameters parameters;
  const Token* token = &line[1];
  if (token->text == "(" && !token->follows_space)
    token = read_parameters(token, *macro, parameters);
  bool pastes = false;
  const Token* option = nullptr;  // The last __VA_OPT__.
  int open_in_option = 0;         // Parentheses.
  for (; token->kind != Token::kEnd; ++token) {
    if (macro->is_variadic && token->text == "__VA_OPT__" && token[1].text == "(") {
      open_in_option = 1;
      option = token++;
      continue;
    }
    if (open_in_option > 0) {
      open_in_option += (token->text == "(") - (token->text == ")");
      if (open_in_option == 0) continue;
    }
    if (token->text == "##") {
      if (macro->body.empty() || token[1].kind == Token::kEnd)
        refuse(*token, "## needs a token on each side");
      pastes = true;
      continue;
    }
    Macro::Part part{.token = *token,
                     .is_pasted = std::exchange(pastes, false),
                     .is_optional = open_in_option > 0};
    if (option && token == option + 2) part.token.follows_space = option->follows_space;
    part.is_stringified = macro->takes_arguments && token->text == "#";
    token += part.is_stringified;
    if (const auto found = parameters.find(token->text); found != parameters.end())
      part.parameter = found->second;
    if (part.is_stringified && part.parameter < 0) refuse(*token, "# needs a macro's parameter");
    macro->body.push_back(part);
  }
  by_name[name.text] = std::move(macro);
}

bool Macros::is_defined(View name) const {
  return by_name.contains(name) || std::ranges::count(kBuiltIns, name) > 0;
}

void Macros::spend(size_t tokens, const Token& at) {
  spent += tokens;
  if (spent > kMostExpandedTokens)
    refuse(at, "without clang, includes and macros may come to only ", kMostExpandedTokens,
           " tokens");
}

Expander::Expander(Macros& macros, Tokens tokens, const Token& end)
    : Expander(macros,
               [end] { return Token{.file = end.file, .line = end.line, .column = end.column}; }) {
  macros.spend(tokens.size(), end);
  expansions_.push_back({std::move(tokens)});
}

Token Expander::next_unexpanded() {
  while (!expansions_.empty() && expansions_.back().read == expansions_.back().tokens.size()) {
    if (expansions_.back().macro) expansions_.back().macro->is_expanding = false;
    expansions_.pop_back();
  }
  if (expansions_.empty()) return source_();
  Token token = expansions_.back().tokens[expansions_.back().read++];
  if (token.kind == Token::kName && !token.is_final) {
    const auto found = macros_.by_name.find(token.text);
    token.is_final = found != macros_.by_name.end() && found->second->is_expanding;
  }
  return token;
}

bool Expander::expand_built_in(Token& token) {
  if (token.text == "__FILE__") {
    token.text = macros_.texts.keep(quoted(View(*token.file)));
    token.kind = Token::kString;
  } else if (token.text == "__LINE__" || token.text == "__COUNTER__") {
    token.text =
        macros_.texts.keep(concat(token.text == "__LINE__" ? token.line : macros_.counter++));
    token.kind = Token::kNumber;
  }
  return token.kind != Token::kName;
}

Token Expander::next() {
  for (;;) {
    Token token = next_unexpanded();
    if (token.kind != Token::kName || token.is_final || expand_built_in(token)) return token;
    const auto found = macros_.by_name.find(token.text);
    if (found == macros_.by_name.end()) return token;
    const std::shared_ptr<Macro> macro = found->second;
    std::vector<Tokens> arguments;
    Token last = token;
    if (macro->takes_arguments) {
      if (const Token after = next_unexpanded(); after.text != "(") {
        expansions_.push_back({{after}});
        return token;
      }
      arguments = read_arguments(token, *macro, last);
    }
    expansions_.push_back({substitute(token, last, *macro, arguments), macro});
    macro->is_expanding = true;
  }
}

Tokens Expander::all() {
  Tokens tokens;
  for (Token token = next(); token.kind != Token::kEnd; token = next()) tokens.push_back(token);
  return tokens;
}

std::vector<Tokens> Expander::read_arguments(const Token& name, const Macro& macro, Token& last) {
  std::vector<Tokens> arguments(1);
  for (int open = 1;;) {
    last = next_unexpanded();
    if (last.kind == Token::kEnd)
      refuse(name, "the arguments of the macro ", name.text, " have no end");
    open += (last.text == "(") - (last.text == ")");
    if (open == 0) break;
    if (open == 1 && last.text == "," &&
        !(macro.is_variadic && arguments.size() == macro.parameters)) {
      arguments.emplace_back();
    } else {
      arguments.back().push_back(last);
    }
  }
  if (macro.parameters == 0 && arguments.size() == 1 && arguments[0].empty()) arguments.clear();
  if (macro.is_variadic && arguments.size() + 1 == macro.parameters) arguments.emplace_back();
  if (arguments.size() != macro.parameters)
    refuse(name, "the macro ", name.text, " takes ", macro.parameters, " arguments, and is given ",
           arguments.size());
  return arguments;
}

Token Expander::paste(const Token& left, const Token& right) {
  const std::string text = concat(left.text, right.text);
  macros_.spend(text.size() / 8, left);
  const Tokens pasted =
      text.starts_with("/*") ? Tokens() : tokenize(text, *left.file, macros_.texts);
  if (pasted.size() != 2) refuse(left, "## makes ", text, ", which is not one token");
  Token token = left;
  token.text = pasted[0].text;
  token.kind = pasted[0].kind;
  token.is_final = false;
  return token;
}

Tokens Expander::substitute(const Token& name, const Token& last, const Macro& macro,
                            const std::vector<Tokens>& arguments) {
  const Nesting nesting(macros_.depth, name);
  std::vector<std::optional<Tokens>> expanded(arguments.size());
  const auto expanded_argument = [&](size_t index) -> const Tokens& {
    if (!expanded[index]) expanded[index] = Expander(macros_, arguments[index], name).all();
    return *expanded[index];
  };
  Tokens result;
  bool has_left_side = false;  // For a ## that follows. An empty argument gives none.
  for (size_t index = 0; index < macro.body.size(); ++index) {
    const Macro::Part& part = macro.body[index];
    // The macro's own tokens count as being where it is used.
    Token own = part.token;
    own.file = name.file;
    own.line = own.text == "__LINE__" ? last.line : name.line;
    own.column = name.column;
    std::span<const Token> piece(&own, 1);
    if (part.is_optional && expanded_argument(arguments.size() - 1).empty()) {
      piece = {};
    } else if (part.is_stringified) {
      own.text = macros_.texts.keep(stringified(arguments[part.parameter]));
      own.kind = Token::kString;
      macros_.spend(own.text.size() / 8, name);
    } else if (part.parameter >= 0) {
      const bool stays =
          part.is_pasted || (index + 1 < macro.body.size() && macro.body[index + 1].is_pasted);
      piece = stays ? arguments[part.parameter] : expanded_argument(part.parameter);
    }
    macros_.spend(piece.size() + 1, name);
    // In GNU's `, ## __VA_ARGS__`, nothing is pasted, and the comma goes if there are no arguments.
    const bool follows_comma = part.is_pasted && macro.is_variadic &&
                               part.parameter + size_t{1} == macro.parameters &&
                               macro.body[index - 1].token.text == "," && has_left_side;
    if (follows_comma && piece.empty()) result.pop_back();
    const bool pastes = part.is_pasted && has_left_side && !follows_comma;
    has_left_side = pastes || !piece.empty();
    if (piece.empty()) continue;
    if (pastes) result.back() = paste(result.back(), piece[0]);
    const size_t first = result.size();
    result.insert(result.end(), piece.begin() + pastes, piece.end());
    if (!pastes) result[first].follows_space = first == 0 ? name.follows_space : own.follows_space;
  }
  return result;
}

std::string text_of(std::span<const Token> tokens) {
  std::string text;
  for (const Token& token : tokens)
    text.append(token.follows_space && !text.empty() ? " " : "") += token.text;
  return text;
}

}  // namespace keel::compiler::without_clang
