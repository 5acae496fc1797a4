#include "compiler/without_clang/tokens.h"

#include <algorithm>
#include <array>

#include "compiler/source.h"

namespace keel::compiler::without_clang {
namespace {

// Each comes before those that it starts with.
constexpr auto kLongSymbols = std::to_array<View>(
    {"%:%:", "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
     "+=",   "-=",  "*=",  "/=",  "%=", "&=", "|=", "^=", "##", "<:", ":>", "<%", "%>", "%:"});
constexpr auto kDigraphs = std::to_array<std::pair<View, View>>(
    {{"<:", "["}, {":>", "]"}, {"<%", "{"}, {"%>", "}"}, {"%:", "#"}, {"%:%:", "##"}});

// Code that was copied from a web page may have it, and clang takes it for a space.
constexpr View kNoBreakSpace = "\xc2\xa0";

bool is_digit(char character) { return character >= '0' && character <= '9'; }

bool is_in_name(char character) {
  return is_word_character(character) || character == '$' || (character & 0x80) != 0;
}

struct Joined {
  std::string text;
  std::vector<size_t> line_starts;  // Where in `text` each of the original lines starts.
};

Joined join_lines(View text) {
  constexpr View kTrigraphs = "=/'()!<>-";
  constexpr View kMeanings = "#\\^[]|{}~";
  Joined joined{.line_starts = {0}};
  for (size_t at = 0; at < text.size(); ++at) {
    char character = text[at];
    if (character == '?' && at + 2 < text.size() && text[at + 1] == '?' &&
        kTrigraphs.find(text[at + 2]) != View::npos)
      character = kMeanings[kTrigraphs.find(text[at += 2])];
    const size_t next = character == '\\' ? text.find_first_not_of(" \t\r", at + 1) : View::npos;
    const bool continues = next != View::npos && text[next] == '\n';
    if (continues) at = next;
    if (!continues) joined.text += character;
    if (continues || character == '\n') joined.line_starts.push_back(joined.text.size());
  }
  return joined;
}

size_t word_length(View text, bool is_number) {
  size_t end = 1;
  for (; end < text.size() && !text.substr(end).starts_with(kNoBreakSpace); ++end) {
    const bool is_exponents_sign =
        (text[end] == '+' || text[end] == '-') && View("eEpP").find(text[end - 1]) != View::npos;
    if (!is_in_name(text[end]) && !(is_number && (text[end] == '.' || is_exponents_sign))) break;
  }
  return end;
}

// The kind and the length of the token that `text` starts with.
std::pair<Token::Kind, size_t> scan(View text, bool wants_header) {
  const char first = text[0];
  const bool is_number = is_digit(first) || (first == '.' && text.size() > 1 && is_digit(text[1]));
  if (is_number || is_in_name(first))
    return {is_number ? Token::kNumber : Token::kName, word_length(text, is_number)};
  if (first == '"' || first == '\'' || (first == '<' && wants_header)) {
    const char last = first == '<' ? '>' : first;
    size_t end = 1;
    while (end < text.size() && text[end] != last && text[end] != '\n')
      end += text[end] == '\\' && !wants_header ? 2 : 1;
    // A lone quote is harmless in a branch that is not taken.
    if (end >= text.size() || text[end] != last)
      return {Token::kSymbol, std::min(end, text.size())};
    return {first == '"'   ? Token::kString
            : first == '<' ? Token::kHeader
                           : Token::kCharacter,
            end + 1};
  }
  for (const View symbol : kLongSymbols) {
    if (symbol[0] == first && text.starts_with(symbol)) return {Token::kSymbol, symbol.size()};
  }
  return {Token::kSymbol, 1};
}

bool ends_with_include(const Tokens& tokens) {
  const size_t count = tokens.size();
  return count >= 2 && tokens[count - 1].text == "include" && tokens[count - 2].text == "#" &&
         tokens[count - 2].starts_line;
}

}  // namespace

Tokens tokenize(View given, const std::string& file, Texts& texts) {
  Joined joined = join_lines(given);
  const View text = texts.keep(std::move(joined.text));
  const std::vector<size_t>& starts = joined.line_starts;
  Tokens tokens;
  Token token{.file = &file, .line = 1, .starts_line = true};
  for (size_t at = 0;;) {
    while (token.line < starts.size() && starts[token.line] <= at) ++token.line;
    token.column = at - starts[token.line - 1] + 1;
    const View rest = text.substr(at);
    if (rest.empty()) break;
    size_t blank = static_cast<unsigned char>(rest[0]) <= ' ';
    if (rest.starts_with(kNoBreakSpace)) blank = kNoBreakSpace.size();
    if (rest.starts_with("//")) blank = std::min(rest.find('\n'), rest.size());
    if (rest.starts_with("/*")) {
      blank = rest.find("*/", 2);
      if (blank == View::npos) refuse(token, "the comment has no end");
      blank += 2;
    }
    if (blank > 0) {
      token.starts_line |= rest[0] == '\n';
      token.follows_space = true;
      at += blank;
      continue;
    }
    const auto [kind, length] = scan(rest, !token.starts_line && ends_with_include(tokens));
    token.kind = kind;
    token.text = rest.substr(0, length);
    for (const auto& [digraph, meaning] : kDigraphs) {
      if (token.text == digraph) token.text = meaning;
    }
    tokens.push_back(token);
    token.starts_line = token.follows_space = false;
    at += length;
  }
  tokens.push_back(
      {.file = &file, .line = token.line, .column = token.column, .starts_line = true});
  return tokens;
}

std::string place_of(const Token& token) {
  return base::concat(*token.file, ':', token.line, ':', token.column);
}

}  // namespace keel::compiler::without_clang
