// The `keel` command: parses the command line, runs one command, and turns errors into statuses.
#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdio>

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

// CLI11's own conversion takes "-1" for a large number and "010" for eight.
CLI::Option* bind(CLI::App& app, const std::string& name, uint64_t* value) {
  return app.add_option(name, CLI::callback_t([value](const CLI::results_t& given) {
                          const std::string_view text = given.back();
                          const auto [end, error] =
                              std::from_chars(text.begin(), text.end(), *value);
                          return error == std::errc() && end == text.end();
                        }));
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
    std::visit([&](auto* value) { return bind(parser, option.name, value); }, option.value)
        ->description(option.help)
        ->type_name(option.value_name)
        ->required(option.required);
  }
}

void run(int count, char** arguments) {
  const std::vector<Command> commands = {devices_command(), doctor_command(), inspect_command(),
                                         compile_command(), run_command(),    bench_command()};
  CLI::App app("Runs and inspects GPU code on CUDA, HSA, OpenCL and Vulkan.", "keel");
  app.set_version_flag("--version", version());
  app.require_subcommand(0, 1);
  for (const Command& command : commands) add_command(app, command);
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);  // Prints the help or the version.
    return;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) return command.run();
  }
  throw UsageError("give a command: " +
                   base::join(commands, ", ", [](const Command& command) { return command.name; }));
}

}  // namespace
}  // namespace keel::tool

int main(int count, char** arguments) {
  using namespace keel::tool;
  try {
    run(count, arguments);
    finish_output();
    return 0;
  } catch (const UsageError& error) {
    print_error(error.what());
    std::fputs("Run with --help for more information.\n", stderr);
    return kWrongUsage;
  } catch (const std::exception& error) {
    print_error(error.what());
    return kFailure;
  }
}
