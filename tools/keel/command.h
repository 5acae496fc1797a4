// The commands of `keel`. Only main.cc sees the option parser, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace keel::tool {

// Thrown for wrong usage: exit status 2. Any other exception gives 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Option {
  std::string name;        // "--json" for an option, "file" for a positional argument.
  std::string value_name;  // Shown in the help, such as "ID". Empty for a flag.
  std::string help;
  std::variant<bool*, uint64_t*, std::string*, std::vector<std::string>*> value;
  bool required = false;
  bool may_be_empty = false;  // Elsewhere "" is refused: it is usually a variable that is not set.
};

struct Command {
  std::string name;
  std::string summary;
  std::string footer;
  std::vector<Option> options;  // Their values live in what `run` captures.
  std::function<void()> run;
};

Command bench_command();
Command compile_command();
// `all` must outlive it.
Command completion_command(const std::vector<Command>& all);
Command devices_command();
Command doctor_command();
Command inspect_command();
Command run_command();
Command top_command();

}  // namespace keel::tool
