// `keel bench`.
#include "tools/bench/bench.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>

#include "base/text.h"
#include "tools/keel/command.h"
#include "tools/keel/output.h"

namespace keel::tool {
namespace {

struct BenchOptions {
  std::vector<std::string> devices;
  bench::Settings settings;
  bool json = false;
};

using Results = std::vector<std::pair<Device, bench::Result>>;

std::string describe(const std::optional<bench::Figure>& figure) {
  return figure ? significant(figure->median) + " ±" +
                      std::to_string(std::lround(50 * figure->spread)) + "%"
                : "";
}

void print_table(const Results& results) {
  Table table({{"DEVICE"},
               {"CASE"},
               {"KEEL", Table::kRight},
               {"VENDOR", Table::kRight},
               {"HAND-BATCHED", Table::kRight},
               {"UNIT"},
               {"SPEEDUP", Table::kRight},
               {"OVER BATCHED", Table::kRight},
               {"ARRAY", Table::kRight}});
  for (const auto& [device, result] : results) {
    table.add_row({device.id(), result.name, describe(result.keel), describe(result.vendor),
                   describe(result.batched), result.unit,
                   result.speedup ? significant(*result.speedup) : "",
                   result.batched_speedup ? significant(*result.batched_speedup) : "",
                   result.bytes ? base::byte_count(result.bytes) : ""});
  }
  table.print();
}

void print_json(const Results& results) {
  JsonWriter json;
  const auto write = [&](const std::string& key, const std::optional<bench::Figure>& figure) {
    json.field(key, figure ? figure->median : NAN)
        .field(key + "_spread", figure ? figure->spread : NAN);
  };
  json.begin_object().key("results").begin_array();
  for (const auto& [device, result] : results) {
    json.begin_object().field("device", device.id()).field("device_name", device.text("name"));
    json.field("case", result.name).field("unit", result.unit);
    write("keel", result.keel);
    write("vendor", result.vendor);
    write("batched", result.batched);
    json.field("speedup", result.speedup.value_or(NAN))
        .field("batched_speedup", result.batched_speedup.value_or(NAN))
        .known_field("bytes", result.bytes ? result.bytes : KEEL_UNKNOWN)
        .end();
  }
  json.end().end();
}

std::vector<Device> choose_devices(const Instance& instance, const BenchOptions& options) {
  std::vector<Device> devices;
  devices.reserve(options.devices.size());
  for (const std::string& id : options.devices) devices.push_back(instance.device(id.c_str()));
  if (!devices.empty()) return devices;
  const Device best = instance.device();
  for (const Device& device : instance.devices()) {
    if (device.text("physical_id") == best.text("physical_id")) devices.push_back(device);
  }
  return devices;
}

void run(const BenchOptions& options) {
  const std::vector<std::string> names = bench::case_names();
  for (const std::string& pattern : options.settings.cases) {
    if (std::ranges::none_of(names, std::bind_front(bench::matches, pattern)))
      throw UsageError("there is no case \"" + pattern + "\". The cases are " + base::join(names));
  }
  if (options.settings.rounds == 0 || options.settings.rounds > 1000)
    throw UsageError("--rounds takes 1 to 1000");
  if (options.settings.shrink == 0) throw UsageError("--shrink takes 1 or more");
  Results results;
  for (const Device& device : choose_devices(Instance::create(), options)) {
    show_progress(device.id());
    bench::run(device, options.settings, [&](const bench::Result& result) {
      results.emplace_back(device, result);
      show_progress(base::concat(device.id(), ": ", result.name, " is done"));
    });
  }
  show_progress("");
  options.json ? print_json(results) : print_table(results);
}

}  // namespace

Command bench_command() {
  const auto options = std::make_shared<BenchOptions>();
  return {
      "bench",
      "Compare Keel with the same work written against the vendor's API",
      "Figures are medians, ± half the interquartile range. A speedup above 1 means that Keel is "
      "faster.",
      {{"--device", "ID", "A device to measure. By default the best one, under each of its drivers",
        &options->devices},
       {"--case", "NAME", "A case to run, or a pattern such as 'launch_*'. By default all",
        &options->settings.cases},
       {"--rounds", "N", "Samples of each side (11). Short cases take up to ten times as many",
        &options->settings.rounds},
       {"--shrink", "N", "Divide the work by N, for a quick check", &options->settings.shrink},
       {"--json", "", "Print JSON", &options->json}},
      [options] { run(*options); }};
}

}  // namespace keel::tool
