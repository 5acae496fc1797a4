// Runs the suite with Vulkan's validation layers on, or one scenario in a process of its own.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

std::map<std::string, void (*)(const char*)>& scenarios() {
  static std::map<std::string, void (*)(const char*)> all;
  return all;
}

std::string validation_folder;

void enable_validation() {
  validation_folder = testing::TempDir() + "keel_validation_XXXXXX";
  if (!mkdtemp(validation_folder.data()))
    throw std::runtime_error("cannot create " + validation_folder);
  std::ofstream(validation_folder + "/vk_layer_settings.txt")
      << "khronos_validation.enables = "
         "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT\n"
      << "khronos_validation.disables = "
         "VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHING_EXT\n"
      << "khronos_validation.report_flags = error,warn,perf\n"
      << "khronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG\n"
      << "khronos_validation.log_filename = " << validation_folder << "/log\n";
  setenv("VK_LAYER_SETTINGS_PATH", validation_folder.c_str(), 1);
  setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation", 1);
}

// Every driver that KEEL_DRIVERS names must have a device, so that a run cannot shrink unnoticed.
bool report_devices() {
  bool complete = !instance().devices().empty();
  for (const Device& device : instance().devices())
    std::cout << device.id() << ": " << device.text("name") << '\n';
  for (const keel_driver_info_t& driver : instance().drivers()) {
    if (driver.status == KEEL_OK) continue;
    std::cout << driver.name << " is unavailable: " << driver.reason << '\n';
    complete &= !std::getenv("KEEL_DRIVERS");
  }
  return complete;
}

int run(int count, char** arguments) {
  if (count == 4 && std::string_view(arguments[1]) == "--scenario") {
    alarm(2 * kPatience / kMillisecond / 1000);
    scenarios().at(arguments[2])(arguments[3]);
    return testing::UnitTest::GetInstance()->ad_hoc_test_result().Failed();
  }
  enable_validation();
  testing::InitGoogleTest(&count, arguments);
  const bool complete = report_devices();
  if (!complete) std::cout << "FAILED: the devices to test are missing\n";
  const int status = complete ? RUN_ALL_TESTS() : 1;
  std::filesystem::remove_all(validation_folder);
  return status;
}

}  // namespace

std::string take_validation_messages() {
  static std::ifstream log(validation_folder + "/log");
  log.clear();
  return {std::istreambuf_iterator<char>(log), {}};
}

Scenario::Scenario(const char* name, void (*body)(const char*)) { scenarios()[name] = body; }

testing::AssertionResult scenario_passes(const char* name, const Device& device) {
  std::vector<char*> environment;
  for (char** variable = environ; *variable; ++variable) {
    if (!std::string_view(*variable).starts_with("VK_INSTANCE_LAYERS="))
      environment.push_back(*variable);
  }
  environment.push_back(nullptr);
  const std::array<const char*, 5> arguments = {"conformance", "--scenario", name, device.id(),
                                                nullptr};
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, "/proc/self/exe", nullptr, nullptr, const_cast<char**>(arguments.data()),
                  environment.data()) == 0) {
    waitpid(child, &status, 0);
  }
  return status == 0 ? testing::AssertionSuccess()
                     : testing::AssertionFailure() << name << " ended with wait status " << status;
}

}  // namespace keel::conformance

int main(int count, char** arguments) {
  try {
    return keel::conformance::run(count, arguments);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
