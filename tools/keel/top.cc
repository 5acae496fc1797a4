// `keel top`.
#include <memory>

#include "tools/keel/command.h"
#include "tools/keel/open_device.h"
#include "tools/keel/top_screen.h"

namespace keel::tool {
namespace {

constexpr uint64_t kLongestInterval = 3'600'000;

struct TopOptions {
  std::string device;
  uint64_t interval = 1000;
  uint64_t samples = KEEL_UNKNOWN;
  bool json = false;
};

void print_sample(const std::vector<WatchedGpu>& gpus) {
  const std::chrono::duration<double> time = std::chrono::system_clock::now().time_since_epoch();
  JsonWriter json(JsonWriter::kOneLine);
  json.begin_object().field("time", time.count()).key("devices").begin_array();
  for (const WatchedGpu& gpu : gpus) {
    json.begin_object().key("ids").begin_array();
    for (const std::string& id : gpu.ids) json.value(id);
    json.end();
    for (const char* key : {"name", "physical_id"}) json.field(key, gpu.device.text(key));
    json.field("total_memory", gpu.total_memory);
    for (const auto& [key, value] : gpu.history.back()) json.field(key, value);
    if (gpu.processes) {
      json.key("processes").begin_array();
      for (const auto& [id, name, bytes] : *gpu.processes) {
        json.begin_object().field("id", id).field("name", name.empty() ? nullptr : name.c_str());
        json.known_field("used_memory", bytes).end();
      }
      json.end();
    }
    json.end();
  }
  json.end().end();
}

void run(const TopOptions& options) {
  if (options.interval == 0 || options.interval > kLongestInterval)
    throw UsageError(base::concat("--interval takes 1 to ", kLongestInterval, " milliseconds"));
  if (options.samples == 0) throw UsageError("--samples takes a number from 1 up");
  // A few samples are wanted for what they say, which should stay on the screen afterwards.
  Screen screen(!options.json && options.samples == KEEL_UNKNOWN);
  const Instance instance = instance_for(options.device);
  const Device chosen = instance.device(options.device.empty() ? nullptr : options.device.c_str());
  std::vector<WatchedGpu> gpus =
      gpus_of(options.device.empty() ? instance.devices() : std::vector{chosen});

  Screen::Event event = Screen::Event::kTime;
  std::chrono::steady_clock::time_point next;
  for (uint64_t taken = 0; event != Screen::Event::kQuit; event = screen.wait(next)) {
    if (event == Screen::Event::kTime) {
      next = std::chrono::steady_clock::now() + std::chrono::milliseconds(options.interval);
      for (WatchedGpu& gpu : gpus) gpu.take_sample();
      ++taken;
    }
    options.json ? print_sample(gpus) : screen.draw(view_of(gpus, screen.size()));
    finish_output();
    if (taken == options.samples) return;
  }
}

}  // namespace

Command top_command() {
  const auto options = std::make_shared<TopOptions>();
  return {"top",
          "Watch the devices' load, memory, power and processes",
          "Press q to leave.",
          {{"--device", "ID", "Show only this device", &options->device},
           {"--interval", "MS", "Between samples. By default 1000", &options->interval},
           {"--samples", "N", "Print this many, and end", &options->samples},
           {"--json", "", "Print one line of JSON for each sample", &options->json}},
          [options] { run(*options); }};
}

}  // namespace keel::tool
