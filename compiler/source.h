// What there is to compile: a text, its language, its options and the files that it includes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/embedded_files.h"

namespace keel::compiler {

using Strings = std::vector<std::string>;

inline Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline constexpr std::string_view kDeviceHeader = "keel/kernel.h";

enum class Language { kOpenclC, kCuda, kGlsl, kIr };

std::string_view language_name(Language language);

// <keel/kernel.h> and the texts that Keel puts before a user's.
base::EmbeddedFiles own_files();

struct Source {
  // Empty if neither the options, the path nor the content tell of a language.
  // `path` and `options` may be null.
  static std::optional<Source> recognize(std::string_view bytes, const char* path,
                                         const char* options);

  // All that the result depends on, apart from the tools and the included files. Empty if an option
  // hides where those come from.
  std::string fingerprint() const;

  // Refuses text that is more than a name such as ns::scale<float, 4>.
  void add_kernel(const std::string& kernel);

  // For a source that is compiled later, when the current folder may be another.
  void make_paths_absolute();

  bool may_have_templates() const { return language == Language::kCuda; }

  // `macros` and `folders` as options.
  Strings preprocessor_options() const;

  Language language{};
  std::string name;  // For messages.
  std::string text;
  Strings macros;   // Each starts with -D or -U.
  Strings folders;  // To search for includes. The first is the source's own.
  Strings kernels;  // Of CUDA C++, to instantiate and to know by these names.
  Strings options;  // The rest.
};

// A file of source code, with no byte-order mark and with a line feed at the end of each line.
std::optional<std::string> read_text(const std::string& path);

// Whether `word` stands in `text` as a whole identifier.
bool has_word(std::string_view text, std::string_view word);

inline bool is_word_character(char character) {
  return (character >= '0' && character <= '9') || character == '_' ||
         ((character | 32) >= 'a' && (character | 32) <= 'z');
}

// Whether a shell would take it as it is.
inline constexpr std::string_view kPlainPunctuation = "+,-./:=@";
bool is_plain_word(std::string_view text);

// Removes the first line from `text`, and gives it without its line feed.
std::string_view take_line(std::string_view& text);

void replace_all(std::string& text, std::string_view from, std::string_view to);

}  // namespace keel::compiler
