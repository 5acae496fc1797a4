#include "tools/bench/bench.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ctime>

#include "base/arithmetic.h"
#include "tools/bench/cases.h"
#include "tools/bench/interrupts.h"

namespace keel::bench {
namespace {

Figure summarise(std::vector<double> samples) {
  std::ranges::sort(samples);
  const auto at = [&](double part) { return samples[std::lround(part * (samples.size() - 1))]; };
  return {at(0.5), (at(0.75) - at(0.25)) / at(0.5)};
}

double sample(const Trial& trial, Measure measure) {
  const std::clock_t start = std::clock();  // Counts every thread of the process.
  const double time = seconds(trial.run);
  if (measure == Measure::kRate) return trial.amount / time / 1e9;
  return (measure == Measure::kTime ? time
                                    : static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC) *
         1e6 / trial.amount;
}

// The sides take turns, so that a change in the machine's speed reaches them all. Each timed run
// follows one of its own, since a GPU needs time to switch from another side's context.
std::vector<Figure> race(const Case& subject, const std::vector<Trial>& trials, uint64_t rounds) {
  std::vector<std::vector<double>> samples(trials.size());
  for (const Trial& trial : trials) trial.run();
  // Short cases get more rounds, since a moment's disturbance is a larger part of them.
  const auto enough = std::chrono::steady_clock::now() + rounds * std::chrono::milliseconds(150);
  for (uint64_t round = 0;
       round < rounds || (round < 10 * rounds && std::chrono::steady_clock::now() < enough);
       ++round) {
    for (size_t turn = 0; turn < trials.size(); ++turn) {
      const size_t side = (turn + round) % trials.size();
      trials[side].run();
      samples[side].push_back(sample(trials[side], subject.measure));
    }
  }
  std::vector<Figure> figures;
  for (size_t side = 0; side < trials.size(); ++side) {
    if (!trials[side].verify()) {
      throw std::runtime_error(std::string(subject.name) + " gave a wrong result " +
                               (side == 0 ? "through Keel" : "in the baseline"));
    }
    figures.push_back(summarise(samples[side]));
  }
  return figures;
}

std::unique_ptr<Contender> baseline_for(const Device& device) {
  const std::string_view driver = device.text("driver");
  return driver == "cuda"     ? direct_cuda(device)
         : driver == "opencl" ? direct_opencl(device)
         : driver == "vulkan" ? direct_vulkan(device)
                              : nullptr;
}

// 1 GiB, unless the device cannot hold or launch over that much.
uint64_t array_bytes(const Device& device, uint64_t shrink) {
  const uint64_t most =
      std::min({base::kGibibyte / shrink, device.number("total_memory") / 16,
                device.number("max_argument_range"),
                device.number("max_grid_x") * kKernels[kSaxpy].size * sizeof(float)});
  return std::bit_floor(std::max(most, 4 * base::kKibibyte));
}

void compare(const Device& device, const Settings& settings, const Report& report) {
  const std::unique_ptr<Contender> keel = through_keel(device);
  const std::unique_ptr<Contender> vendor = baseline_for(device);
  const Workload workload{array_bytes(device, settings.shrink), settings.shrink};
  for (const Case& subject : compared_cases()) {
    if (!settings.wants(subject.name)) continue;
    std::vector<Trial> trials = {subject.prepare(*keel, workload)};
    if (vendor) trials.push_back(subject.prepare(*vendor, workload));
    if (vendor && subject.shows_batched && device.text("driver") != "opencl") {
      trials.push_back(subject.prepare(*vendor, {workload.bytes, workload.shrink, true}));
    }
    const AwayFromInterrupts away(device.text("physical_id"));
    const std::vector<Figure> figures = race(subject, trials, settings.rounds);
    const bool rate = subject.measure == Measure::kRate;
    Result result{.name = subject.name,
                  .unit = rate ? "GB/s" : "us",
                  .keel = figures[0],
                  .bytes = rate ? workload.bytes : 0};
    if (figures.size() > 1) {
      result.vendor = figures[1];
      result.speedup =
          rate ? figures[0].median / figures[1].median : figures[1].median / figures[0].median;
    }
    if (figures.size() > 2) result.batched = figures[2];
    report(result);
    trials.clear();
    keel->free_all();
    if (vendor) vendor->free_all();
  }
}

void compare_compilers(const Device& device, const Settings& settings, const Report& report) {
  if (device.text("driver") != "cuda" || code().find("twins.fatbin").empty()) return;
  for (const PortableCase& subject : portable_cases()) {
    if (!settings.wants(subject.name)) continue;
    std::vector<Trial> trials;
    for (const char* file : {"portable.bundle", "twins.fatbin"}) {
      trials.push_back(subject.prepare(device, device.load(code().find(file)),
                                       {array_bytes(device, settings.shrink), settings.shrink}));
    }
    const std::vector<Figure> figures =
        race({subject.name, Measure::kRate}, trials, settings.rounds);
    report({subject.name,
            subject.unit,
            figures[0],
            figures[1],
            {},
            figures[0].median / figures[1].median});
  }
}

}  // namespace

bool Settings::wants(const std::string& name) const {
  return cases.empty() || std::ranges::count(cases, name) > 0;
}

std::vector<std::string> case_names() {
  std::vector<std::string> names;
  for (const Case& subject : compared_cases()) names.emplace_back(subject.name);
  for (const PortableCase& subject : portable_cases()) names.emplace_back(subject.name);
  for (const OwnCase& subject : own_cases()) names.push_back(subject.name);
  return names;
}

void run(const Device& device, const Settings& settings, const Report& report) {
  // The tests' fake driver does nothing, so it shows Keel's own costs, and can show nothing else.
  const bool fake = device.text("driver") == "fake";
  if (!fake) compare(device, settings, report);
  compare_compilers(device, settings, report);
  for (const OwnCase& subject : own_cases()) {
    const bool suits = subject.runs_kernels ? !fake : fake || !settings.cases.empty();
    if (subject.name == "host_call" && !device.has("host_calls")) continue;
    if (!suits || !settings.wants(subject.name)) continue;
    std::vector<double> samples(settings.rounds);
    for (double& value : samples) value = subject.sample(device, settings.shrink);
    report({subject.name, subject.unit, summarise(samples)});
  }
}

}  // namespace keel::bench
