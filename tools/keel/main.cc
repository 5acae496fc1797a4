// The `keel` command: parses the command line, runs one command, and turns errors into statuses.
#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <set>

#include "base/text.h"
#include "keel/status.h"
#include "tools/keel/command.h"
#include "tools/keel/output.h"

namespace keel::tool {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

std::string version() {
  const uint32_t number = keel_version();
  return base::concat("keel ", number / 1000000, '.', number / 1000 % 1000, '.', number % 1000);
}

CLI::Option* bind(CLI::App& app, const std::string& name, bool* value) {
  return app.add_flag_callback(name, [value] { *value = true; });
}

// CLI11's own conversion takes "-1" for a large number and "010" for eight. KEEL_UNKNOWN stands for
// an option that is not given.
CLI::Option* bind(CLI::App& app, const std::string& name, uint64_t* value) {
  return app.add_option_function<std::string>(name, [name, value](std::string_view text) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), *value);
    if (error == std::errc::invalid_argument || end != text.end())
      throw UsageError(base::concat(name, " takes a whole number from 0 up, not ", text));
    if (error != std::errc() || *value == KEEL_UNKNOWN) throw UsageError(name + " is out of range");
  });
}

CLI::Option* bind(CLI::App& app, const std::string& name, std::string* value) {
  return app.add_option(name, *value);
}

CLI::Option* bind(CLI::App& app, const std::string& name, std::vector<std::string>* value) {
  // An option takes one value each time, so that it cannot swallow the arguments after it.
  return app.add_option(name, *value)->allow_extra_args(!name.starts_with('-'));
}

void add_command(CLI::App& app, const Command& command) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  parser.footer(command.footer);
  for (const Option& option : command.options) {
    CLI::Option* added =
        std::visit([&](auto* value) { return bind(parser, option.name, value); }, option.value);
    added->description(option.help)->type_name(option.value_name)->required(option.required);
    if (option.may_be_empty || option.value_name.empty()) continue;
    added->check([](const std::string& text) { return text.empty() ? "the value is empty" : ""; });
  }
}

// In CLI11's order, from last to first. It would give "--extract=" the next word as its value.
std::vector<std::string> words_of(int count, char** arguments,
                                  const std::vector<Command>& commands) {
  std::set<std::string, std::less<>> without_value;
  for (const Command& command : commands) {
    for (const Option& option : command.options) {
      const std::string name = base::split(option.name, ',').back();
      if (name.starts_with("--") && !option.value_name.empty()) without_value.insert(name + '=');
    }
  }
  std::vector<std::string> words;
  for (int index = count - 1; index > 0; --index) {
    std::string_view word = arguments[index];
    if (without_value.contains(word)) {
      words.emplace_back();
      word.remove_suffix(1);
    }
    words.emplace_back(word);
  }
  return words;
}

void run(int count, char** arguments) {
  std::vector<Command> commands = {devices_command(), doctor_command(),  top_command(),
                                   inspect_command(), compile_command(), run_command(),
                                   bench_command()};
  commands.push_back(completion_command(commands));
  CLI::App app("Runs and inspects GPU code on CUDA, HSA, OpenCL and Vulkan.", "keel");
  app.set_version_flag("--version", version());
  app.require_subcommand(0, 1);
  for (const Command& command : commands) add_command(app, command);
  const std::string names =
      base::join(commands, ", ", [](const Command& command) { return command.name; });
  try {
    app.parse(words_of(count, arguments, commands));
  } catch (const CLI::Success& request) {
    app.exit(request);  // Prints the help or the version.
    return;
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty() && count > 1 && *arguments[1] != '-') {
      throw UsageError(
          base::concat("there is no command \"", arguments[1], "\". The commands are ", names));
    }
    throw UsageError(error.what());
  }
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    const CLI::Option* json = app.get_subcommand(command.name)->get_option_no_throw("--json");
    if (json && json->as<bool>()) reserve_standard_output();
    return command.run();
  }
  throw UsageError("give a command: " + names);
}

}  // namespace
}  // namespace keel::tool

int main(int count, char** arguments) {
  using namespace keel::tool;
  occupy_standard_descriptors();
  std::signal(SIGXFSZ, SIG_IGN);  // A file that passes `ulimit -f` then fails as on a full disk.
  std::signal(SIGCHLD, SIG_DFL);  // If the caller ignores it, a child's status is lost.
  try {
    run(count, arguments);
    finish_output();
    return 0;
  } catch (const UsageError& error) {
    print_error(error.what());
    std::fputs("Run with --help for more information.\n", stderr);
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    print_error("the host is out of memory");
    return kFailure;
  } catch (const std::exception& error) {
    print_error(error.what());
    return kFailure;
  }
}
