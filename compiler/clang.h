// Runs clang, for the routes that need it.
#pragma once

#include "compiler/routes.h"

namespace keel::compiler {

// In preprocessed text, all before the line mark with this name is Keel's or clang's.
inline constexpr std::string_view kOptionsFile = "<options>";

class Clang {
 public:
  // Warnings go to the product's log, and the files that the source includes to its list.
  Clang(const Compilation& compilation, Product& product);

  // The source as it is, to IR that has not been optimised. This is the run that reports on it.
  std::string check();
  // These two take the source again, after `library`. The first links libclc or its like too.
  std::string link(const std::string& library);
  std::string preprocess(const std::string& library);
  // As JSON.
  std::string syntax_tree(const std::string& preprocessed);

  // IR, as text or bitcode, to PTX or an AMD code object.
  std::string back_end(std::string_view ir);
  // The same, to text in clang's own layout.
  std::string reprint(std::string_view ir);

  std::string code_object_version() const;

 private:
  Strings command() const;
  Strings language_options() const;
  Strings source_options() const;
  std::string prelude(const std::string& library) const;
  std::string front_end(const std::string& library, const Strings& options, std::string& log);

  const Compilation& compilation_;
  Product& product_;
  const Scratch scratch_;
  const std::string output_ = scratch_.path("output");
};

}  // namespace keel::compiler
