// Sets an environment variable for a while, and then gives it back the value that the user chose.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace keel {

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* const old_value = std::getenv(name)) old_value_ = old_value;
    setenv(name, value, 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

  ~ScopedVariable() {
    if (old_value_)
      setenv(name_, old_value_->c_str(), 1);
    else
      unsetenv(name_);
  }

 private:
  const char* name_;
  std::optional<std::string> old_value_;
};

}  // namespace keel
