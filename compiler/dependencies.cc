#include "compiler/dependencies.h"

#include <algorithm>
#include <utility>

namespace keel::compiler {

Strings read_dependency_file(std::string_view make_rule) {
  Strings files;
  std::string word;
  bool after_targets = false;
  const auto end_word = [&] {
    if (after_targets && !word.empty()) files.push_back(word);
    after_targets |= std::exchange(word, "").ends_with(':');
  };
  for (std::string_view rest = make_rule; !rest.empty();) {
    const size_t backslashes = std::min(rest.find_first_not_of('\\'), rest.size());
    const char next = backslashes < rest.size() ? rest[backslashes] : '\n';
    const bool escaped = backslashes > 0;
    rest.remove_prefix(std::min(backslashes + 1, rest.size()));
    if (next == ' ' || next == '\t') {
      // Before a blank that is a part of the name, the name's own backslashes are doubled.
      word.append(backslashes / 2, '\\');
      backslashes % 2 == 1 ? word.push_back(next) : end_word();
    } else if (next == '\n') {
      word.append(backslashes - escaped, '\\');
      end_word();
      if (!escaped && after_targets) break;
    } else {
      word.append(backslashes - (escaped && (next == '#' || next == ':')), '\\') += next;
      if (next == '$' && rest.starts_with('$')) rest.remove_prefix(1);
    }
  }
  end_word();
  return files;
}

}  // namespace keel::compiler
