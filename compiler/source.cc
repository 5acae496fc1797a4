#include "compiler/source.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "base/failure.h"
#include "compiler/files.h"

namespace keel::compiler {
namespace {

using base::concat;
using base::fail;

constexpr size_t kMostFlattenedBytes = 64 << 20;
constexpr size_t kDeepestInclude = 200;
constexpr std::string_view kDeviceHeader = "keel/kernel.h";
constexpr size_t kNone = std::string_view::npos;

std::string_view without_mark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

// Compilers also end a line at a lone carriage return, which the scanners here do not.
std::string with_line_feeds(std::string_view given) {
  std::string text(given);
  for (size_t at = 0; (at = text.find('\r', at)) != kNone; ++at) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  return text;
}

std::string_view trim_front(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == kNone ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

// As a shell would, but nothing is expanded.
Strings split_options(std::string_view text) {
  Strings words;
  bool in_word = false;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (!quote && std::string_view(" \t\r\n").find(character) != kNone) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote ? character == quote : character == '"' || character == '\'') {
      quote = quote ? '\0' : character;
    } else {
      words.back() +=
          character == '\\' && quote != '\'' && at + 1 < text.size() ? text[++at] : character;
    }
  }
  if (quote) fail(KEEL_ERROR_INVALID_ARGUMENT, "the options have an unclosed ", quote, ": ", text);
  return words;
}

Language named_language(std::string_view name) {
  constexpr std::array<std::string_view, 4> kNames = {"cl", "cuda", "glsl", "ir"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end())
    fail(KEEL_ERROR_INVALID_ARGUMENT, "-x takes ", base::join(kNames), ", not \"", name, '"');
  return static_cast<Language>(found - kNames.begin());
}

std::optional<Language> read_options(std::string_view text, Source& source) {
  std::optional<Language> language;
  const Strings words = split_options(text);
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string flag = words[index].substr(0, 2);
    if (flag != "-D" && flag != "-U" && flag != "-I" && flag != "-x") {
      source.options.push_back(words[index]);
      continue;
    }
    std::string value = words[index].substr(2);
    if (value.empty() && index + 1 < words.size()) value = words[++index];
    if (value.empty() || value.find('\n') != kNone)
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the option ", flag, " needs a value of one line");
    if (flag == "-x") {
      language = named_language(value);
    } else if (flag == "-I") {
      source.folders.push_back(value);
    } else {
      source.macros.push_back(flag + value);
    }
  }
  return language;
}

// Calls `visit(line, code, ends_in_comment)` for each line. `code` is the line without comments.
void for_each_line(std::string_view text, auto visit) {
  bool in_comment = false;
  std::string code;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    code.clear();
    char quote = 0;
    for (size_t at = 0; at < line.size(); ++at) {
      const std::string_view pair = line.substr(at, 2);
      if (!quote && pair == (in_comment ? "*/" : "/*")) {
        in_comment = !in_comment;
        code += ' ';
        ++at;
      } else if (!in_comment) {
        if (!quote && pair == "//") break;
        if (line[at] == quote || (!quote && (line[at] == '"' || line[at] == '\'')))
          quote = quote ? '\0' : line[at];
        code += line[at];
        if (quote && line[at] == '\\' && at + 1 < line.size()) code += line[++at];
      }
    }
    visit(line, trim_front(code), in_comment);
  }
}

// What follows the directive `name`, if that is what `code` is.
std::optional<std::string_view> directive(std::string_view code, std::string_view name) {
  if (!code.starts_with('#')) return std::nullopt;
  code = trim_front(code.substr(1));
  return code.starts_with(name) ? std::optional(trim_front(code.substr(name.size())))
                                : std::nullopt;
}

std::optional<Language> language_of(std::string_view path, std::string_view text) {
  if (path.ends_with(".cl")) return Language::kOpenclC;
  if (path.ends_with(".cu")) return Language::kCuda;
  if (path.ends_with(".comp") || path.ends_with(".glsl")) return Language::kGlsl;
  if (path.ends_with(".ll")) return Language::kIr;
  std::string all;
  bool glsl = false;
  bool ir = false;
  for_each_line(text, [&](std::string_view, std::string_view code, bool) {
    glsl |= directive(code, "version").has_value();
    ir |= code.starts_with("target triple") || code.starts_with("define ");
    all.append(code) += '\n';
  });
  if (glsl) return Language::kGlsl;
  if (ir && all.find('@') != kNone) return Language::kIr;
  if (has_word(all, "__global__")) return Language::kCuda;
  const bool has_kernel = has_word(all, "kernel") || has_word(all, "__kernel");
  if ((has_kernel && has_word(all, "void")) || all.find("#include") != kNone)
    return Language::kOpenclC;
  return std::nullopt;
}

struct Included {
  std::string path;      // As the compiler would name it.
  std::string identity;  // The same for every path to one file.
  std::string text;
};

// Every file that the `operand` of an #include may name, with C's choice first. `includers` has the
// folder of the including file last, and before it others that a compiler may search.
std::vector<Included> find_included(const Source& source, const Strings& includers,
                                    std::string_view operand) {
  const bool quoted = operand.starts_with('"');
  if (!quoted && !operand.starts_with('<')) return {};
  const std::string name(operand.substr(1, operand.find(quoted ? '"' : '>', 1) - 1));
  if (name == kDeviceHeader) return {{name, name, std::string(own_files().find("kernel.h"))}};
  Strings folders = source.folders;
  if (quoted) {
    folders[0] = includers.back();
    folders.insert(folders.end(), includers.begin(), includers.end() - 1);
  }
  std::vector<Included> found;
  for (const std::string& candidate : folders) {
    const std::string path = name.starts_with('/') ? name : concat(candidate, '/', name);
    if (std::ranges::count(found, path, &Included::path) > 0) continue;
    if (const auto text = read_file(path))
      found.push_back({path, real_path(path), with_line_feeds(without_mark(*text))});
  }
  return found;
}

std::string line_mark(size_t line, std::string name) {
  replace_all(name, "\\", "\\\\");
  replace_all(name, "\"", "\\\"");
  replace_all(name, "\n", "\\n");
  return concat("#line ", line, " \"", name, "\"\n");
}

class Flattener {
 public:
  explicit Flattener(const Source& source) : source_(source) {}

  void add(const Included& file, const std::string& folder) {
    if (open_.size() > kDeepestInclude || result.size() > kMostFlattenedBytes)
      fail(KEEL_ERROR_COMPILE_FAILED, file.path, ": the includes are too deep or too large");
    open_.push_back(file.identity);
    const size_t start = result.size();
    result += line_mark(1, file.path);
    size_t number = 0;
    std::string guard;  // The macro that stands for #pragma once, which may be in a branch.
    bool after_mark = false;
    bool started_in_comment = false;
    for_each_line(file.text, [&](std::string_view line, std::string_view code, bool in_comment) {
      ++number;
      const bool commented = std::exchange(started_in_comment, in_comment);
      const auto operand = directive(code, "include");
      const auto found = find_included(source_, {source_.folders[0], folder}, operand.value_or(""));
      const bool guards = directive(code, "pragma").value_or("").starts_with("once");
      if (found.empty() && !guards) {
        result.append(line) += '\n';
        // A mark in a branch that is not taken does not count, though the lines before it do.
        if (!after_mark || in_comment || !(directive(code, "el") || directive(code, "endif")))
          return;
      } else if (commented) {
        result += "*/\n";
      }
      if (guards) {
        guard = concat("keel_once_", guards_.emplace(file.identity, guards_.size()).first->second);
        result += concat("#define ", guard, '\n');
      } else if (!found.empty()) {
        include(found[0]);
      }
      after_mark = true;
      result += line_mark(number + !in_comment, file.path) + (in_comment ? "/*\n" : "");
    });
    if (!guard.empty()) result.insert(start, concat("#ifndef ", guard, '\n'));
    // The empty line ends a last line that has a backslash.
    result += guard.empty() ? "\n" : "\n#endif\n";
    open_.pop_back();
  }

  std::string result;

 private:
  // A file may include itself, as a template for several types. A circle through other files is
  // taken to end at an include guard.
  void include(const Included& file) {
    const auto times_open = std::ranges::count(open_, file.identity);
    const bool itself = open_.back() == file.identity;
    if (times_open == 0 || (itself && times_open == 1)) {
      add(file, folder_of(file.path));
    } else if (itself) {
      result += "#error Keel lets a file include itself only one level deep\n";
    }
  }

  const Source& source_;
  Strings open_;
  std::map<std::string, size_t> guards_;
};

// False if the text may read other files too. NVRTC and glslang search in orders of their own, so
// every file that fits counts.
bool add_includes(const Source& source, std::string_view text, Strings& includers,
                  std::set<std::string>& seen, std::string& result) {
  bool known = true;
  for_each_line(text, [&](std::string_view, std::string_view code, bool) {
    known &= code.find("__has_include") == kNone && code.find("__has_embed") == kNone &&
             !directive(code, "embed") && !directive(code, "import");
    const auto operand = directive(code, "include");
    if (!operand || !seen.insert(concat(includers.back(), '\0', *operand)).second) return;
    known &= operand->starts_with('"') || operand->starts_with('<');
    for (const Included& file : find_included(source, includers, *operand)) {
      if (!seen.insert(file.identity).second) continue;
      result += concat(file.path, '\0', file.text.size(), '\0', file.text);
      includers.push_back(folder_of(file.path));
      known &= add_includes(source, file.text, includers, seen, result);
      includers.pop_back();
    }
  });
  return known;
}

}  // namespace

std::string_view language_name(Language language) {
  return std::array{"OpenCL C", "CUDA C++", "GLSL", "LLVM IR"}[static_cast<size_t>(language)];
}

std::optional<Source> Source::recognize(std::string_view bytes, const char* path,
                                        const char* options) {
  Source source{.name = path ? path : "source", .folders = {folder_of(path ? path : "")}};
  std::optional<Language> language = read_options(options ? options : "", source);
  if (bytes.starts_with("BC\xc0\xde")) {
    language = Language::kIr;
    source.text = bytes;
  } else {
    bytes = without_mark(bytes);
    bytes = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
    if (bytes.find('\0') != kNone) {
      if (!language && !language_of(source.name, "")) return std::nullopt;
      fail(KEEL_ERROR_COMPILE_FAILED,
           "the source has zero bytes. If it is UTF-16, save it as UTF-8");
    }
    source.text = with_line_feeds(bytes);
    if (!language) language = language_of(source.name, source.text);
    if (!language) return std::nullopt;
  }
  source.language = *language;
  return source;
}

std::string Source::flattened() const {
  Flattener flattener(*this);
  for (std::string macro : macros) {
    const size_t equals = macro.find('=');
    const bool defines = macro.starts_with("-D");
    if (equals != kNone) macro[equals] = ' ';
    flattener.result += concat(defines ? "#define " : "#undef ", macro.substr(2),
                               defines && equals == kNone ? " 1\n" : "\n");
  }
  flattener.add({name, real_path(name), text}, folders[0]);
  return flattener.result;
}

std::string Source::fingerprint() const {
  std::string result = concat(language_name(language), '\0', name, '\0', text.size(), '\0', text);
  for (const std::string& option : preprocessor_options()) result += option + '\0';
  for (const std::string& option : options) {
    for (const char* reads_files : {"-i", "--include", "--pre-include", "@"}) {
      if (option.starts_with(reads_files)) return "";
    }
    // An option may name a file, such as a library of bitcode.
    result += concat(option, '\0', file_identity(option.substr(option.find('=') + 1)), '\0');
  }
  std::set<std::string> seen;
  Strings includers = {folders[0]};
  const bool known =
      language == Language::kIr || add_includes(*this, text, includers, seen, result);
  return known ? result : "";
}

Strings Source::preprocessor_options() const {
  Strings result = macros;
  for (const std::string& folder : folders) result.push_back("-I" + folder);
  return result;
}

bool has_word(std::string_view text, std::string_view word) {
  for (size_t at = 0; (at = text.find(word, at)) != kNone; ++at) {
    const size_t end = at + word.size();
    if ((at == 0 || !is_word_character(text[at - 1])) &&
        (end == text.size() || !is_word_character(text[end]))) {
      return true;
    }
  }
  return false;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != kNone; at += to.size())
    text.replace(at, from.size(), to);
}

}  // namespace keel::compiler
