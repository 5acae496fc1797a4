// `keel doctor`.
#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>

#include "base/embedded_files.h"
#include "base/text.h"
#include "tools/keel/command.h"
#include "tools/keel/open_device.h"
#include "tools/keel/output.h"
#include "tools/keel/probe.h"

namespace keel::tool {

base::EmbeddedFiles doctor_code();

namespace {

struct DoctorOptions {
  uint64_t timeout = 60;
  bool json = false;
};

struct Finding {
  std::string subject;
  std::string check;
  std::string result;  // "ok", "absent" or "failed".
  std::string detail;
};

// Throws unless the kernels of known_answers.cl give their answers.
void check_known_answers(const Device& device, const Queue& queue) {
  const Module module = device.load(doctor_code().find("known_answers.bundle"));
  const Buffer words = device.allocate(8 * sizeof(uint32_t));
  std::vector<std::string> wrong;
  for (const auto& [name, answer] : {std::pair("long_loop", 100'000u),
                                     {"guard_between_barriers", 7u},
                                     {"barrier_in_an_uneven_loop", 2u},
                                     {"local_scalar", 4u}}) {
    if (!wrong.empty()) break;  // A compiler that gets one wrong may make the next one endless.
    queue.fill(words, 1u);
    queue.launch(module.kernel(name), 1, 8, {words});
    for (const uint32_t word : queue.read<uint32_t>(words)) {
      if (word == answer) continue;
      wrong.push_back(base::concat(name, " gives ", word, " for ", answer));
      break;
    }
  }
  if (wrong.empty()) return;
  throw std::runtime_error(base::concat(
      "its compiler is wrong, and Keel cannot mend this build of it: ", base::join(wrong), ". ",
      device.text("driver") == "vulkan"
          ? "Install the lavapipe of Mesa 26.2 or later."
          : "Install PoCL 6.0 or 7.1 with a shared LLVM, as Debian and conda-forge build it."));
}

// Throws if the result is wrong. Gives the reason if the tool that `file` needs is missing.
std::string run_kernel(const std::string& id, const char* file) {
  const Device device = open_device(id);
  std::vector<uint32_t> words(256);
  std::iota(words.begin(), words.end(), 0);
  const Queue queue = device.create_queue();
  const Buffer buffer = device.allocate(words.size() * sizeof(uint32_t));
  queue.write(buffer, words);
  try {
    const Kernel square = device.load(doctor_code().find(file)).kernel();
    const uint32_t size = std::bit_floor(std::min<uint64_t>(
        {64, square.info().max_workgroup_size, device.number("max_workgroup_size_x")}));
    queue.launch(square, words.size() / size, size, {buffer});
  } catch (const Error& error) {
    if (error.status() == KEEL_ERROR_UNAVAILABLE || error.status() == KEEL_ERROR_WRONG_TARGET)
      return error.what();
    throw;
  }
  for (uint32_t& word : words) word *= word;
  if (queue.read<uint32_t>(buffer) != words)
    throw std::runtime_error("the result is wrong. Reinstall the vendor's driver.");
  const bool runs_in_this_process =
      device.text("type") == "cpu" &&
      (device.text("driver") == "opencl" || device.text("driver") == "vulkan");
  if (runs_in_this_process && std::string_view(file).ends_with(".bundle") &&
      device.number("max_workgroup_size_x") >= 8)
    check_known_answers(device, queue);
  return "";
}

void examine(const ProbedDevice& device, uint64_t timeout, std::vector<Finding>& findings) {
  const std::string& id = device.properties.at("id");
  for (const auto& [check, file] :
       {std::pair("runs a kernel", "doctor_kernel.bundle"), {"compiles source", "doctor.cl"}}) {
    const Outcome outcome =
        run_in_child(device.variable, timeout, [&id, file = file] { return run_kernel(id, file); });
    const char* result = !outcome.failure.empty() ? "failed"
                         : outcome.text.empty()   ? "ok"
                                                  : "absent";
    findings.push_back({id, check, result,
                        outcome.failure + outcome.text +
                            (outcome.broken ? ". Update or reinstall the vendor's driver." : "")});
  }
}

// Containers often have the library without the file that registers it.
bool hides_nvidia_opencl(const ProbedDriver& driver, uint64_t timeout) {
  const bool listed = std::ranges::any_of(driver.devices, [](const ProbedDevice& device) {
    return device.properties.at("vendor").starts_with("NVIDIA");
  });
  const auto look = [] { return dlopen("libnvidia-opencl.so.1", RTLD_LAZY) ? "found" : ""; };
  return driver.name == "opencl" && !listed && !run_in_child("", timeout, look).text.empty();
}

void print(const std::vector<Finding>& findings, bool as_json) {
  Table table({{"SUBJECT"}, {"CHECK"}, {"RESULT"}, {""}});
  JsonWriter json;
  if (as_json) json.begin_object().key("findings").begin_array();
  for (const auto& [subject, check, result, detail] : findings) {
    if (as_json)
      json.begin_object()
          .field("subject", subject)
          .field("check", check)
          .field("result", result)
          .field("detail", detail)
          .end();
    table.add_row({subject,
                   check,
                   {result, result == "ok"       ? Style::kGood
                            : result == "failed" ? Style::kBad
                                                 : Style::kWarning},
                   detail});
  }
  as_json ? void(json.end().end()) : table.print();
}

void run(const DoctorOptions& options) {
  if (options.timeout == 0 || options.timeout > 86'400)
    throw UsageError("--timeout takes 1 to 86400 seconds");
  std::vector<Finding> findings;
  bool any_device = false;
  for (const ProbedDriver& driver : probe_drivers(options.timeout)) {
    findings.push_back({driver.name, "starts",
                        driver.broken            ? "failed"
                        : driver.devices.empty() ? "absent"
                                                 : "ok",
                        driver.reason});
    if (hides_nvidia_opencl(driver, options.timeout)) {
      findings.push_back({driver.name, "lists NVIDIA's GPUs", "absent",
                          "NVIDIA's OpenCL is installed but not registered. Write "
                          "libnvidia-opencl.so.1 into /etc/OpenCL/vendors/nvidia.icd."});
    }
    for (const ProbedDevice& device : driver.devices) examine(device, options.timeout, findings);
    any_device |= !driver.devices.empty();
  }
  print(findings, options.json);
  if (const auto failed = std::ranges::count(findings, "failed", &Finding::result); failed > 0) {
    throw std::runtime_error(base::concat(failed, " of the checks failed"));
  }
  if (!any_device) throw std::runtime_error("no device was found");
}

}  // namespace

Command doctor_command() {
  const auto options = std::make_shared<DoctorOptions>();
  return {"doctor",
          "Try each driver and device, and say how to mend what fails",
          "Exits with 1 if a check fails or there is no device. What is only absent is no failure.",
          {{"--timeout", "SECONDS", "For each check (60)", &options->timeout},
           {"--json", "", "Print JSON", &options->json}},
          [options] { run(*options); }};
}

}  // namespace keel::tool
