// Finds the preprocessor's directives in a text as a compiler does, without evaluating any.
#pragma once

#include "compiler/source.h"

namespace keel::compiler {

// A line as the preprocessor sees it: continued lines are joined, and each comment is a space.
struct LogicalLine {
  size_t begin = 0;  // Of its first token in the text.
  size_t end = 0;    // After its line feed.
  std::string code;
  std::string directive;  // Such as "include". Empty if it is none.
  std::string operand;    // What follows that word.
};

// Leaves out the blank ones. The language tells whether there are trigraphs or raw strings.
std::vector<LogicalLine> logical_lines(std::string_view text, Language language);

// The identifier that `text` starts with, after any blanks.
std::string_view first_word(std::string_view text);

struct HeaderName {
  std::string name;
  bool quoted = false;  // As "name", and not as <name>.
};

// The one that `text` starts with. Empty if there is something else, such as a macro.
std::optional<HeaderName> header_name(std::string_view text);

// The paths at which to look for it, in C's order. `folders` are a Source's.
Strings places_of(const HeaderName& header, const std::string& includer, const Strings& folders);

// A use of __has_include or the like, from `begin` to `end` in a line's code.
struct HeaderTest {
  size_t begin = 0;
  size_t end = 0;
  std::optional<HeaderName> header;  // Empty if only the compiler can tell what it looks for.
};

std::vector<HeaderTest> header_tests(std::string_view code);

}  // namespace keel::compiler
