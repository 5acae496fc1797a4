// Opens vendor libraries at run time.
#pragma once

#include <string>
#include <string_view>

namespace keel::base {

// Never closed: vendors leave threads and exit handlers behind that point into their code.
class SharedLibrary {
 public:
  // Fails as unavailable, with the loader's reason and then `remedy`.
  SharedLibrary(std::string name, std::string_view remedy);

  // Null if the library lacks the symbol.
  void* find(const char* symbol) const;

  // Fails as unavailable if the library lacks the symbol.
  template <typename Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(require(symbol));
  }

 private:
  void* require(const char* symbol) const;

  std::string name_;
  void* handle_;
};

}  // namespace keel::base
