#include "compiler/directives.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "compiler/files.h"

namespace keel::compiler {
namespace {

using View = std::string_view;

constexpr View kBlanks = " \t\f\v\r";

View trim_front(View text) {
  return text.substr(std::min(text.find_first_not_of(kBlanks), text.size()));
}

View trim(View text) { return trim_front(text.substr(0, text.find_last_not_of(kBlanks) + 1)); }

View last_word(View text) {
  size_t start = text.size();
  while (start > 0 && is_word_character(text[start - 1])) --start;
  return text.substr(start);
}

class Scanner {
 public:
  Scanner(View text, Language language) : text_(text), language_(language) {}

  bool at_end() { return peek() == kEnd; }

  LogicalLine read_line() {
    LogicalLine line;
    std::string& code = line.code;
    while (!at_end()) {
      if (code.empty()) line.begin = at_;
      const char character = take();
      if (character == '\n') break;
      if (character == '/' && accept('/')) {
        while (!at_end() && peek() != '\n') take();
      } else if (character == '/' && accept('*')) {
        while (!at_end() && !(take() == '*' && accept('/'))) {
        }
        if (!code.empty()) code += ' ';
      } else if (code.empty() && character == '%' && accept(':')) {
        code = "#";
      } else if (!code.empty() || kBlanks.find(character) == View::npos) {
        read_token(character, code);
      }
    }
    line.end = at_;
    if (code.starts_with('#')) {
      const View rest = trim(View(code).substr(1));
      line.directive = first_word(rest);
      line.operand = trim(rest.substr(line.directive.size()));
    }
    return line;
  }

 private:
  static constexpr int kEnd = -1;

  // The next character and its length in the text, which is 3 for the trigraphs that matter here.
  std::pair<int, size_t> spelling() const {
    if (at_ >= text_.size()) return {kEnd, 0};
    if (language_ == Language::kOpenclC && text_.substr(at_, 2) == "??") {
      if (text_.substr(at_ + 2, 1) == "=") return {'#', 3};
      if (text_.substr(at_ + 2, 1) == "/") return {'\\', 3};
    }
    return {static_cast<unsigned char>(text_[at_]), 1};
  }

  // Passes over each backslash that ends a line.
  int peek() {
    for (;;) {
      const auto [character, length] = spelling();
      if (character != '\\') return character;
      const size_t next = text_.find_first_not_of(kBlanks, at_ + length);
      if (next == View::npos || text_[next] != '\n') return character;
      at_ = next + 1;
    }
  }

  char take() {
    const int character = peek();
    at_ += spelling().second;
    return static_cast<char>(character);
  }

  bool accept(char wanted) { return peek() == wanted && take(); }

  // Reads all of a literal, since what looks like a comment inside one is none.
  void read_token(char first, std::string& code) {
    const bool cpp = language_ == Language::kCuda;
    if (first == '"' && cpp && code.ends_with('R') && last_word(code).size() <= 3) {
      const size_t open = std::min(text_.find('(', at_), text_.size());
      const std::string closing = base::concat(')', text_.substr(at_, open - at_), '"');
      at_ = std::min(std::min(text_.find(closing, open), text_.size()) + closing.size(),
                     text_.size());
      code += "\"\"";
      return;
    }
    const bool separates_digits =
        first == '\'' && cpp && last_word(code).find_first_of("0123456789") == 0;
    const bool opens_header =
        first == '<' && code.starts_with('#') && trim(View(code).substr(1)) == "include";
    code += first;
    if ((first != '"' && first != '\'' && !opens_header) || separates_digits) return;
    for (bool escaped = false; !at_end() && peek() != '\n';) {
      code += take();
      if (!escaped && code.back() == (opens_header ? '>' : first)) break;
      escaped = !escaped && code.back() == '\\';
    }
  }

  const View text_;
  const Language language_;
  size_t at_ = 0;
};

}  // namespace

std::vector<LogicalLine> logical_lines(View text, Language language) {
  std::vector<LogicalLine> lines;
  for (Scanner scanner(text, language); !scanner.at_end();) {
    if (LogicalLine line = scanner.read_line(); !line.code.empty())
      lines.push_back(std::move(line));
  }
  return lines;
}

View first_word(View text) {
  text = trim_front(text);
  return {text.begin(), std::ranges::find_if_not(text, is_word_character)};
}

std::optional<HeaderName> header_name(View text) {
  text = trim_front(text);
  const bool quoted = text.starts_with('"');
  const size_t end = text.find(quoted ? '"' : '>', 1);
  if ((!quoted && !text.starts_with('<')) || end == View::npos) return std::nullopt;
  return HeaderName{std::string(text.substr(1, end - 1)), quoted};
}

Strings places_of(const HeaderName& header, const std::string& includer, const Strings& folders) {
  if (header.name.starts_with('/')) return {header.name};
  Strings paths = folders;
  // The source's own folder is first, and has its turn last when a header has the first.
  if (header.quoted) paths.push_back(std::exchange(paths[0], folder_of(includer)));
  for (std::string& path : paths) path += '/' + header.name;
  return paths;
}

std::vector<HeaderTest> header_tests(View code) {
  std::vector<HeaderTest> tests;
  for (size_t at = 0; (at = code.find("__has_", at)) != View::npos; ++at) {
    const View word = first_word(code.substr(at));
    if (word != "__has_include" && word != "__has_include_next" && word != "__has_embed") continue;
    const View before = code.substr(0, at);
    if (!last_word(before).empty()) continue;
    // This only asks whether the compiler has the operator, or supplies it.
    const View context = last_word(before.substr(0, before.find_last_not_of(" \t(") + 1));
    if (context == "defined" || context == "ifdef" || context == "ifndef" || context == "define")
      continue;
    HeaderTest& test = tests.emplace_back(HeaderTest{at, at + word.size()});
    View rest = trim_front(code.substr(test.end));
    if (word != "__has_include" || !rest.starts_with('(')) continue;
    rest = trim_front(rest.substr(1));
    const std::optional<HeaderName> header = header_name(rest);
    if (header) rest = trim_front(rest.substr(header->name.size() + 2));
    if (header && rest.starts_with(')')) test = {at, code.size() - rest.size() + 1, header};
  }
  return tests;
}

}  // namespace keel::compiler
