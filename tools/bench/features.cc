// What an assert or an indirect grid adds to a launch. Both sides launch through Keel and do the
// same work: one with the feature, and one with plain launches.
#include "tools/bench/cases.h"

namespace keel::bench {
namespace {

constexpr uint32_t kMostGroups = 4;
constexpr uint32_t kGroupSize = 32;

class FeatureRun {
 public:
  FeatureRun(const Device& device, const FeatureCase& subject, bool with_feature, uint32_t launches)
      : asserts_(with_feature && subject.feature == FeatureCase::kAssert),
        indirect_(with_feature && subject.feature == FeatureCase::kIndirect),
        mixed_(subject.mixed),
        sets_grid_(subject.mixed && subject.feature == FeatureCase::kIndirect),
        steps_(sets_grid_ ? launches / 2 : launches),
        queue_(device.create_queue()),
        words_(device.allocate(kMostGroups * sizeof(uint32_t))),
        grid_(device.allocate(3 * sizeof(uint32_t))) {
    const Module module = load_portable(device, "features");
    plain_ = module.kernel("plain");
    checked_ = module.kernel("checked");
    set_grid_ = module.kernel("set_grid");
    queue_.write(words_, expected_);
    queue_.write(grid_, std::array{groups_of(0), 1u, 1u});
  }

  void run() const {
    const keel_launch_indirect_t indirect{
        {sizeof(indirect), KEEL_LAUNCH_EXTENSION_INDIRECT}, grid_.get(), 0};
    for (uint32_t step = 0; step < steps_; ++step) {
      const uint32_t groups = groups_of(step);
      if (sets_grid_) queue_.launch(set_grid_, 1, 1, {grid_, groups});
      const Kernel& kernel = asserts_ && (!mixed_ || step % 2 == 1) ? checked_ : plain_;
      const std::initializer_list<Argument> arguments = {words_, step};
      keel_launch_t desc = launch(kernel, indirect_ ? 1 : groups, kGroupSize, arguments);
      if (indirect_) desc.extensions = &indirect.header;
      queue_.enqueue(desc);
    }
    queue_.finish();
  }

  // Does on the host what a run will do.
  void expect_run() {
    for (uint32_t step = 0; step < steps_; ++step) {
      for (uint32_t& word : std::span(expected_).first(groups_of(step))) word = word * 3 + 2 * step;
    }
  }

  bool is_as_expected() const { return queue_.read<uint32_t>(words_) == expected_; }

 private:
  uint32_t groups_of(uint32_t step) const { return sets_grid_ ? 1 + step % kMostGroups : 2; }

  const bool asserts_;
  const bool indirect_;
  const bool mixed_;
  const bool sets_grid_;
  const uint32_t steps_;
  const Queue queue_;
  const Buffer words_;
  const Buffer grid_;
  Kernel plain_;
  Kernel checked_;
  Kernel set_grid_;
  std::vector<uint32_t> expected_ = std::vector<uint32_t>(kMostGroups, 1);
};

constexpr auto kFeatureCases = std::to_array<FeatureCase>({
    {"assert_launch", FeatureCase::kAssert, false},
    {"assert_mixed", FeatureCase::kAssert, true},
    {"indirect_launch", FeatureCase::kIndirect, false},
    {"indirect_mixed", FeatureCase::kIndirect, true},
});

}  // namespace

std::span<const FeatureCase> feature_cases() { return kFeatureCases; }

Trial feature_trial(const Device& device, const FeatureCase& subject, bool with_feature,
                    const Workload& workload) {
  const uint32_t launches = 4 * workload.shrunk(250);
  const auto work = std::make_shared<FeatureRun>(device, subject, with_feature, launches);
  return {[=] { work->run(); }, [=] { return work->is_as_expected(); },
          static_cast<double>(launches), [=] { work->expect_run(); }};
}

}  // namespace keel::bench
