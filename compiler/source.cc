#include "compiler/source.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/failure.h"
#include "compiler/directives.h"
#include "compiler/files.h"

namespace keel::compiler {
namespace {

using base::concat;
using base::fail;

constexpr size_t kNone = std::string_view::npos;

// The starts of the options that can make a compiler search folders that Keel does not know of.
constexpr auto kSearchOptions = std::to_array<std::string_view>(
    {"-i", "--include", "--pre-include", "--system-include", "--sysroot", "--embed-dir", "-Wp,",
     "-Xpreprocessor", "-Xcompiler", "--compiler-options", "@", "-optf", "--options-file",
     "--config"});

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
    const bool kernel = words[index] == "--kernel" || words[index].starts_with("--kernel=");
    const std::string flag = kernel ? "--kernel" : words[index].substr(0, 2);
    if (!kernel && flag != "-D" && flag != "-U" && flag != "-I" && flag != "-x") {
      source.options.push_back(words[index]);
      continue;
    }
    std::string value = words[index].substr(std::min(flag.size() + kernel, words[index].size()));
    if (value.empty() && index + 1 < words.size()) value = words[++index];
    if (value.empty() || value.find_first_of("\r\n") != kNone)
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the option ", flag, " needs a value of one line");
    if (kernel) {
      source.add_kernel(value);
    } else if (flag == "-x") {
      language = named_language(value);
    } else if (flag == "-I") {
      source.folders.push_back(value);
    } else {
      source.macros.push_back(flag + value);
    }
  }
  return language;
}

std::optional<Language> language_of(std::string_view path, std::string_view text) {
  if (path.ends_with(".cl")) return Language::kOpenclC;
  if (path.ends_with(".cu")) return Language::kCuda;
  if (path.ends_with(".comp") || path.ends_with(".glsl")) return Language::kGlsl;
  if (path.ends_with(".ll")) return Language::kIr;
  std::string all;
  bool glsl = false;
  bool ir = false;
  for (const LogicalLine& line : logical_lines(text, Language::kOpenclC)) {
    glsl |= line.directive == "version";
    ir |= line.code.starts_with("target triple") || line.code.starts_with("define ");
    all.append(line.code) += '\n';
  }
  if (glsl) return Language::kGlsl;
  if (ir && all.find('@') != kNone) return Language::kIr;
  if (has_word(all, "__global__")) return Language::kCuda;
  const bool has_kernel = has_word(all, "kernel") || has_word(all, "__kernel");
  if ((has_kernel && has_word(all, "void")) || all.find("#include") != kNone)
    return Language::kOpenclC;
  return std::nullopt;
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
  if (source.language != Language::kCuda && !source.kernels.empty()) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "--kernel is for CUDA C++, and the source is ",
         language_name(source.language));
  }
  return source;
}

void Source::add_kernel(const std::string& kernel) {
  // The name becomes a part of the program. Outside its brackets, it may only be an identifier.
  int depth = 0;
  const bool is_name = std::ranges::all_of(kernel, [&](char character) {
    const std::string_view allowed = depth > 0 ? ": <>,*&()[]+-." : ": <";
    depth += (character == '<') - (character == '>');
    return is_word_character(character) || allowed.find(character) != kNone;
  });
  if (!is_name || depth != 0)
    fail(KEEL_ERROR_INVALID_ARGUMENT, '"', kernel,
         "\" is not the name of a kernel, such as scale<float, 4>");
  if (std::ranges::count(kernels, kernel) == 0) kernels.push_back(kernel);
}

void Source::make_paths_absolute() {
  for (std::string& folder : folders) folder = real_path(folder);
  // NVRTC also searches the folder that it sees in the name.
  name = concat(folders[0], '/', name.substr(name.rfind('/') + 1));
}

std::string Source::fingerprint() const {
  std::string result = concat(language_name(language), '\0', name, '\0', text.size(), '\0', text);
  for (const std::string& option : preprocessor_options()) result += option + '\0';
  for (const std::string& kernel : kernels) result += concat("--kernel=", kernel, '\0');
  for (const std::string& option : options) {
    if (std::ranges::any_of(kSearchOptions, [&](auto start) { return option.starts_with(start); }))
      return "";
    // An option may name a file, such as a library of bitcode.
    result += concat(option, '\0', file_identity(option.substr(option.find('=') + 1)), '\0');
  }
  return result;
}

Strings Source::preprocessor_options() const {
  Strings result = macros;
  for (const std::string& folder : folders) result.push_back("-I" + folder);
  return result;
}

std::optional<std::string> read_text(const std::string& path) {
  const std::optional<std::string> bytes = read_file(path);
  return bytes ? std::optional(with_line_feeds(without_mark(*bytes))) : std::nullopt;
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

bool is_plain_word(std::string_view text) {
  return std::ranges::all_of(text, [](char character) {
    return is_word_character(character) || kPlainPunctuation.find(character) != kNone;
  });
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
