#include "tools/bench/bench.h"

#include <fnmatch.h>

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

// One side of a race.
struct Side {
  void warm_up() {
    trial.set_up();
    last_time = seconds(trial.run);
  }

  // A short run follows one of its own, since a GPU needs time to switch from another side's
  // context.
  void sample(Measure measure) {
    if (last_time < 0.04) warm_up();
    trial.set_up();
    const std::clock_t start = std::clock();  // Counts every thread of the process.
    last_time = seconds(trial.run);
    const double processor_time = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    samples.push_back(measure == Measure::kRate   ? trial.amount / last_time / 1e9
                      : measure == Measure::kTime ? last_time * 1e6 / trial.amount
                                                  : processor_time * 1e6 / trial.amount);
  }

  Trial trial;
  double last_time = 0;  // In seconds.
  std::vector<double> samples;
};

// The sides are Keel, the baseline if any, and its recorded form if any. They take turns, so that a
// change in the machine's speed reaches them all.
Result race(const std::string& name, Measure measure, std::vector<Side> sides, uint64_t rounds) {
  for (Side& side : sides) side.warm_up();
  // Short cases get more rounds, since a moment's disturbance is a larger part of them.
  const auto enough = std::chrono::steady_clock::now() + rounds * std::chrono::milliseconds(50);
  for (uint64_t round = 0;
       round < rounds || (round < 10 * rounds && std::chrono::steady_clock::now() < enough);
       ++round) {
    for (size_t turn = 0; turn < sides.size(); ++turn)
      sides[(turn + round) % sides.size()].sample(measure);
  }
  for (const Side& side : sides) {
    if (!side.trial.verify()) {
      throw std::runtime_error(name + " gave a wrong result " +
                               (&side == sides.data() ? "through Keel" : "in the baseline"));
    }
  }

  const bool rate = measure == Measure::kRate;
  Result result{name, rate ? "GB/s" : "us", summarise(sides[0].samples)};
  const auto speedup_over = [&](const Figure& other) {
    return rate ? result.keel.median / other.median : other.median / result.keel.median;
  };
  if (sides.size() > 1)
    result.speedup = speedup_over(result.vendor.emplace(summarise(sides[1].samples)));
  if (sides.size() > 2)
    result.batched_speedup = speedup_over(result.batched.emplace(summarise(sides[2].samples)));
  return result;
}

std::vector<Case> compared_cases() {
  std::vector<Case> all;
  for (const auto list : {decoder_cases, array_cases, launch_cases, allocation_cases, copy_cases})
    std::ranges::move(list(), std::back_inserter(all));
  return all;
}

bool was_built_with_nvcc() { return !code().find("twins.fatbin").empty(); }

std::unique_ptr<Contender> baseline_for(const Device& device) {
  const std::string_view driver = device.text("driver");
  return driver == "cuda"     ? direct_cuda(device)
         : driver == "hsa"    ? direct_hip(device)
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

void compare_with_vendor(const Device& device, const Settings& settings, const Report& report) {
  std::vector<Case> cases = compared_cases();
  std::erase_if(cases, [&](const Case& subject) {
    if (subject.needs_nvcc && device.text("driver") == "cuda" && !was_built_with_nvcc())
      return true;
    return subject.only_by_name ? std::ranges::count(settings.cases, subject.name) == 0
                                : !settings.wants(subject.name);
  });
  if (cases.empty()) return;

  const uint64_t bytes = array_bytes(device, settings.shrink);
  PlainMemory plain(bytes);
  const std::unique_ptr<Contender> keel = through_keel(device);
  const std::unique_ptr<Contender> vendor = baseline_for(device);
  for (const Case& subject : cases) {
    Workload workload{std::min(bytes, subject.most_bytes), settings.shrink, &plain};
    std::vector<Side> sides;
    sides.push_back({subject.prepare(*keel, workload)});
    if (vendor) sides.push_back({subject.prepare(*vendor, workload)});
    if (vendor && subject.shows_batched && device.text("driver") != "opencl") {
      workload.recorded = true;
      sides.push_back({subject.prepare(*vendor, workload)});
    }
    const AwayFromInterrupts away(device.text("physical_id"));
    Result result = race(subject.name, subject.measure, std::move(sides), settings.rounds);
    if (subject.measure == Measure::kRate) result.bytes = workload.bytes;
    report(result);
    keel->free_all();
    if (vendor) vendor->free_all();
  }
}

void compare_features(const Device& device, const Settings& settings, const Report& report) {
  for (const FeatureCase& subject : feature_cases()) {
    if (!settings.wants(subject.name)) continue;
    std::vector<Side> sides;
    for (const bool with_feature : {true, false})
      sides.push_back({feature_trial(device, subject, with_feature, {0, settings.shrink})});
    const AwayFromInterrupts away(device.text("physical_id"));
    report(race(subject.name, Measure::kTime, std::move(sides), settings.rounds));
  }
}

void compare_compilers(const Device& device, const Settings& settings, const Report& report) {
  if (device.text("driver") != "cuda" || !was_built_with_nvcc()) return;
  for (const PortableCase& subject : portable_cases()) {
    if (!settings.wants(subject.name)) continue;
    std::vector<Side> sides;
    for (const char* file : {"portable.bundle", "twins.fatbin"}) {
      sides.push_back({subject.prepare(device, device.load(code().find(file)),
                                       {array_bytes(device, settings.shrink), settings.shrink})});
    }
    Result result = race(subject.name, Measure::kRate, std::move(sides), settings.rounds);
    result.unit = subject.unit;
    report(result);
  }
}

}  // namespace

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool Settings::wants(const std::string& name) const {
  return cases.empty() || std::ranges::any_of(cases, [&](const std::string& pattern) {
           return matches(pattern, name);
         });
}

std::vector<std::string> case_names() {
  std::vector<std::string> names;
  for (const Case& subject : compared_cases()) names.emplace_back(subject.name);
  for (const FeatureCase& subject : feature_cases()) names.emplace_back(subject.name);
  for (const PortableCase& subject : portable_cases()) names.emplace_back(subject.name);
  for (const OwnCase& subject : own_cases()) names.push_back(subject.name);
  return names;
}

void run(const Device& device, const Settings& settings, const Report& report) {
  // The tests' fake driver does nothing, so it shows Keel's own costs, and can show nothing else.
  const bool fake = device.text("driver") == "fake";
  if (!fake) {
    compare_with_vendor(device, settings, report);
    compare_features(device, settings, report);
  }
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
