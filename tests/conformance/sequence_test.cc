// A failure in the middle of a long repeated sequence. However the queue has batched or remembered
// the sequence, all work before the failure runs and none after it.
#include "base/text.h"
#include "tests/conformance/modelled_queue.h"
#include "tests/conformance/real_gpu.h"

namespace keel::conformance {
namespace {

enum class Pace { kHeld, kAsItComes, kWaitAfterEachRepeat };

// A launch that is the same in every repeat, and fails when it has counted down to zero.
struct Fault {
  std::function<uint64_t(const ModelledQueue& subject, const Buffer& counter)> enqueue;
  keel_status_t status;
  std::string message;
};

// A queue refuses work once it knows of its failure, which may be at any moment.
void until_refused(keel_status_t status, const std::function<void()>& enqueue) {
  try {
    enqueue();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
  }
}

// Another queue, which waits for a point and then has a launch, a fill and a copy.
class Follower {
 public:
  explicit Follower(const ModelledQueue& leader)
      : queue(leader.device.create_queue()),
        timeline_(leader.queue.timeline()),
        stirrer_(leader.module().kernel("stir_items")),
        words_(leader.device.allocate(4 * kUntouched.size())) {
    queue.write(words_, kUntouched);
  }

  void follow(uint64_t point) const {
    queue.wait(timeline_, point);
    queue.launch(stirrer_, {1, 1}, {8, 2}, {words_, 10u, 1u});
    queue.fill(words_.view(4, 4), 20u);
    queue.copy(words_.view(12, 4), words_.view(8, 4), 4);
  }

  Words words(const Queue& reader) const { return reader.read<uint32_t>(words_); }

  static inline const Words kUntouched = {1, 2, 3, 4};
  static inline const Words kDone = {13, 20, 4, 4};
  const Queue queue;

 private:
  const Signal timeline_;
  const Kernel stirrer_;
  const Buffer words_;
};

// Repeats the steps with the fault at a random place among them. It fails in a late repeat.
void expect_failure_at_its_point(ModelledQueue& subject, const Fault& fault,
                                 const std::vector<Step>& steps, Pace pace, std::mt19937& random) {
  const Device& device = subject.device;
  const uint32_t repeats = is_real_gpu(device) ? 24 : 6;
  const uint32_t fatal_repeat = repeats / 2 + random() % (repeats / 3);
  const size_t place = random() % steps.size();
  SCOPED_TRACE(testing::Message() << "before step " << place << " of repeat " << fatal_repeat);

  const Buffer counter = device.allocate(4);
  subject.queue.write(counter, Words{fatal_repeat + 1});
  const Follower before(subject);
  const Follower after(subject);
  const Signal gate = Signal::create();
  if (pace == Pace::kHeld) subject.queue.wait(gate, 1);

  uint64_t fatal_point = 0;
  ModelledQueue::State expected;
  const auto run_repeat = [&](bool fatal) {
    for (size_t index = 0; index < steps.size(); ++index) {
      const uint64_t point = index == place ? fault.enqueue(subject, counter) : 0;
      if (point && fatal) {
        fatal_point = point;
        expected = subject.model();
      }
      subject.run(steps[index]);
    }
  };
  for (uint32_t repeat = 0; repeat < fatal_repeat; ++repeat) {
    run_repeat(false);
    if (pace == Pace::kWaitAfterEachRepeat) subject.finish();
  }
  until_refused(fault.status, [&] { run_repeat(true); });
  ASSERT_NE(fatal_point, 0) << "the queue failed too early";
  before.follow(fatal_point - 1);
  until_refused(fault.status, [&] { after.follow(fatal_point + 1); });
  until_refused(fault.status, [&] {
    for (uint32_t repeat = fatal_repeat + 1; repeat < repeats; ++repeat) run_repeat(false);
  });
  gate.raise(1);

  EXPECT_TRUE(subject.ends_in(expected));
  keel_signal_t* const timeline = keel_queue_timeline(subject.queue.get());
  EXPECT_EQ(keel_signal_wait(timeline, fatal_point - 1, 0), KEEL_OK);
  EXPECT_TRUE(refused([&] { return keel_signal_wait(timeline, fatal_point, 0); }, fault.status,
                      fault.message));
  for (const Queue& failed : {subject.queue, after.queue}) {
    EXPECT_TRUE(refused([&] { return keel_queue_finish(failed.get(), kPatience); }, fault.status,
                        fault.message));
  }
  EXPECT_EQ(keel_queue_finish(before.queue.get(), kPatience), KEEL_OK);
  const Queue reader = device.create_queue();
  EXPECT_EQ(before.words(reader), Follower::kDone);
  EXPECT_EQ(after.words(reader), Follower::kUntouched);
}

// Tries each pace with launches alone, with fills and copies too, and with every kind of step.
void expect_failures_at_their_points(const Device& device, const Fault& fault) {
  std::vector<Step::Kind> every_kind(Step::kKinds);
  for (int kind = 0; kind < Step::kKinds; ++kind) every_kind[kind] = Step::Kind(kind);
  const std::vector<std::vector<Step::Kind>> mixtures = {
      {Step::kStir, Step::kMix},
      {Step::kMix, Step::kFill, Step::kAssert, Step::kCopy, Step::kStir, Step::kUpload},
      every_kind};
  const Module module = load_steps(device);
  std::mt19937 random(1);
  for (const std::vector<Step::Kind>& kinds : mixtures) {
    for (const Pace pace : {Pace::kHeld, Pace::kAsItComes, Pace::kWaitAfterEachRepeat}) {
      SCOPED_TRACE(testing::Message() << kinds.size() << " kinds, pace " << static_cast<int>(pace));
      std::vector<Step> steps(is_real_gpu(device) ? 24 + random() % 100 : 12);
      for (size_t index = 0; index < steps.size(); ++index)
        steps[index] = random_step(random, kinds[index % kinds.size()]);
      ModelledQueue subject(device, module);
      expect_failure_at_its_point(subject, fault, steps, pace, random);
    }
  }
}

TEST_P(Conformance, FailedAssertInARepeatedSequenceSkipsExactlyWhatFollows) {
  const auto enqueue = [](const ModelledQueue& subject, const Buffer& counter) {
    return subject.queue.launch(subject.module().kernel("count_down_and_assert"), 1, 1, {counter});
  };
  expect_failures_at_their_points(
      device, {enqueue, KEEL_ERROR_ASSERT_FAILED,
               "assert(left != 0) failed in count_down_and_assert, in work-item (0, 0, 0)"});
  expect_usable();
}

TEST_P(Conformance, TooLargeIndirectGridInARepeatedSequenceSkipsExactlyWhatFollows) {
  for (const uint32_t axis : {0, 1}) {
    const uint32_t extent =
        std::min<uint64_t>(device.number(axis ? "max_grid_y" : "max_grid_x"), UINT32_MAX - 1) + 1;
    const auto enqueue = [&](const ModelledQueue& subject, const Buffer& counter) {
      const Module& module = subject.module();
      subject.queue.launch(module.kernel("count_down_to_grid"), 1, 1,
                           {subject.grid, counter, axis, extent});
      return subject.launch_indirect(module.kernel("stir_items"), {counter, 0u, 0u});
    };
    expect_failures_at_their_points(device, {enqueue, KEEL_ERROR_INVALID_ARGUMENT,
                                             base::concat("grid[", axis, "] is ", extent)});
  }
  expect_usable();
}

}  // namespace
}  // namespace keel::conformance
