#include "compiler/dependencies.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/directives.h"
#include "compiler/files.h"

namespace keel::compiler {

Strings read_dependency_file(std::string_view make_rule) {
  constexpr std::string_view kEscaped = "#:[]";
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
      word.append(backslashes - (escaped && kEscaped.find(next) != kEscaped.npos), '\\') += next;
      if (next == '$' && rest.starts_with('$')) rest.remove_prefix(1);
    }
  }
  end_word();
  return files;
}

std::optional<Strings> files_within_reach(const Source& source, const Strings& system_folders) {
  const Strings folders = source.folders + system_folders;
  std::set<std::string> tried;
  std::set<std::string> scanned;  // Real paths of folders, each with a file's name.
  Strings files;
  std::vector<std::pair<std::string, std::string>> pending = {{source.name, source.text}};
  while (!pending.empty()) {
    const auto [includer, text] = std::move(pending.back());
    pending.pop_back();
    for (const LogicalLine& line : logical_lines(text, source.language)) {
      if (!line.directive.starts_with("include") && line.directive != "import" &&
          line.directive != "embed") {
        continue;
      }
      const std::optional<HeaderName> header = header_name(line.operand);
      if (!header && !is_inside(includer, system_folders)) return std::nullopt;
      if (!header) continue;
      for (const std::string& path : places_of(*header, includer, folders)) {
        std::optional<std::string> found =
            tried.insert(path).second ? read_text(path) : std::nullopt;
        if (!found) continue;
        files.push_back(path);
        if (scanned.insert(real_path(folder_of(path)) + path.substr(path.rfind('/'))).second)
          pending.emplace_back(path, std::move(*found));
      }
    }
  }
  return files;
}

}  // namespace keel::compiler
