#include "tools/keel/probe.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "base/loaded_library.h"
#include "base/settings.h"
#include "keel/keel.hpp"
#include "tools/keel/output.h"
#include "tools/keel/vendor_files.h"

namespace keel::tool {
namespace {

constexpr std::array kMainKeys = {"id",
                                  "driver",
                                  "name",
                                  "vendor",
                                  "type",
                                  "target",
                                  "physical_id",
                                  "total_memory",
                                  "driver_version",
                                  "numa_node",
                                  "pcie_generation",
                                  "pcie_lanes"};

[[noreturn]] void be_the_child(int pipe, const std::string& variable,
                               const std::function<std::string()>& body) {
  leave_standard_output();
  const size_t equals = variable.find('=');
  if (equals != std::string::npos)
    setenv(variable.substr(0, equals).c_str(), &variable[equals + 1], 1);
  std::string text;
  try {
    text = '+' + body();
  } catch (const std::exception& error) {
    text = std::string("-") + error.what();
  }
  text += '\n';
  _exit(write(pipe, text.data(), text.size()) != static_cast<ssize_t>(text.size()));
}

// With links resolved, since the file's own name usually has its version.
std::string library_of(const std::string& driver) {
  const Fields names = {{"cuda", "libcuda.so"},
                        {"hsa", "libhsa-runtime64.so"},
                        {"opencl", "libOpenCL.so"},
                        {"vulkan", "libvulkan.so"}};
  const auto library = base::LoadedLibrary::find([&](const base::LoadedLibrary& loaded) {
    return names.contains(driver) && loaded.file_name().starts_with(names.at(driver));
  });
  std::error_code ignored;
  return library ? std::filesystem::canonical(library->path(), ignored) : "";
}

// Fields that end in a zero byte: the driver's name, reason and library, then each device's main
// properties.
std::string describe_driver(const std::string& name) {
  const Instance instance = Instance::create(name.c_str());
  const keel_driver_info_t driver = instance.drivers().at(0);
  std::string reason = driver.reason;
  for (const std::string& sentence : vendors_that_do_not_load(name))
    reason += (reason.empty() ? "" : reason.ends_with('.') ? " " : ". ") + sentence;
  std::string text = base::concat(driver.name, '\0', reason, '\0', library_of(name));
  for (const Device& device : instance.devices()) {
    for (const char* key : kMainKeys) {
      keel_property_t property{sizeof(property)};
      text += '\0';
      if (keel_device_property(device.get(), key, &property) != KEEL_OK) continue;
      text += property.type == KEEL_PROPERTY_TEXT ? property.text : std::to_string(property.number);
    }
  }
  return text;
}

ProbedDriver probe(const std::string& name, const std::string& variable, uint64_t timeout) {
  const Outcome outcome = run_in_child(variable, timeout, [&] { return describe_driver(name); });
  if (outcome.broken) return {name, outcome.failure, true};
  if (!outcome.failure.empty()) throw std::runtime_error(outcome.failure);
  const std::vector<std::string> fields = base::split(outcome.text, '\0');
  ProbedDriver driver{.name = fields[0], .reason = fields[1], .library = fields[2]};
  for (size_t at = 3; at < fields.size();) {
    ProbedDevice& device = driver.devices.emplace_back(Fields(), variable);
    for (const char* key : kMainKeys) device.properties[key] = fields.at(at++);
  }
  return driver;
}

// One vendor's crash takes the whole loader down, so each gets a process of its own.
void find_the_culprit(ProbedDriver& driver, uint64_t timeout) {
  for (const std::string& file : vendor_files(driver.name)) {
    const std::string variable = only_vendor(driver.name, file);
    const ProbedDriver alone = probe(driver.name, variable, timeout);
    if (alone.broken) {
      driver.reason +=
          base::concat(". The cause is ", file, ": reinstall its driver, or remove the file");
    } else if (!alone.devices.empty()) {
      driver.reason +=
          base::concat(". ", alone.devices[0].properties.at("name"), " works with ", variable);
    }
    driver.devices.insert(driver.devices.end(), alone.devices.begin(), alone.devices.end());
  }
}

}  // namespace

Outcome run_in_child(const std::string& variable, uint64_t timeout_seconds,
                     const std::function<std::string()>& body) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0)
    throw std::runtime_error(base::concat("cannot start a process: ", std::strerror(errno)));
  if (child == 0) be_the_child(ends[1], variable, body);
  close(ends[1]);

  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::seconds(timeout_seconds);
  std::string text;
  std::array<char, 4096> bytes{};
  bool ended = false;
  while (!ended && Clock::now() < deadline) {
    pollfd readable{ends[0], POLLIN};
    if (poll(&readable, 1, 100) <= 0) continue;
    const ssize_t count = ::read(ends[0], bytes.data(), bytes.size());
    text.append(bytes.data(), std::max<ssize_t>(count, 0));
    ended = count == 0;
  }
  close(ends[0]);
  if (!ended) {
    kill(child, SIGKILL);  // Not waited for: a process that is stuck in the kernel may never go.
    return {"", base::concat("it gave no answer in ", timeout_seconds, " seconds"), true};
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status))
    return {"", base::concat("it crashed: ", strsignal(WTERMSIG(status))), true};
  if (!text.ends_with('\n'))
    return {"", base::concat("it ended the process, with status ", WEXITSTATUS(status)), true};
  const std::string message = text.substr(1, text.size() - 2);
  return text[0] == '+' ? Outcome{message} : Outcome{"", message};
}

std::vector<ProbedDriver> probe_drivers(uint64_t timeout_seconds) {
  const char* setting = base::text_setting("KEEL_DRIVERS");
  std::vector<ProbedDriver> drivers;
  for (const std::string& name : base::split_names(setting ? setting : "cuda,hsa,opencl,vulkan")) {
    ProbedDriver& driver = drivers.emplace_back(probe(name, "", timeout_seconds));
    if (driver.broken) find_the_culprit(driver, timeout_seconds);
  }
  return drivers;
}

}  // namespace keel::tool
