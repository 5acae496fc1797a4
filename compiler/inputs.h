// Tells whether a compiler would still read what it read when it made a cached product.
//
// That takes two things. Each file that it read must have the same content. And its search for
// headers must end at the same files: no header may have appeared earlier in the search order, and
// __has_include must give the same answers. Compilers differ in their order, so every place counts
// where any of them could look for one of the names.
#pragma once

#include <chrono>

#include "compiler/routes.h"

namespace keel::compiler {

// A file that was read, or a place where one was looked for.
struct Input {
  std::string path;
  std::string stamp;   // Changes with the file. For a place, only whether a file is there.
  std::string digest;  // Of the content. Empty for a place.
};

bool is_unchanged(const Input& input);

// Made before the compiler starts, so that it can tell which files were changed since.
class InputRecorder {
 public:
  // Waits for a tick of the clock that dates files, which is a few milliseconds.
  InputRecorder();

  // Empty if the inputs cannot be told, or if one was changed while the compiler ran.
  std::optional<std::vector<Input>> record(const Source& source, const Product& product) const;

 private:
  std::chrono::nanoseconds start_;
};

}  // namespace keel::compiler
