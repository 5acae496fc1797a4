// What a process's exit does with unfinished copies to files. Each scenario writes to its standard
// output, which the test has turned into a file. The slow ones do not depend on the driver, and so
// run on one device.
#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

constexpr size_t kUploadBytes = (5 << 20) + 3;

struct FileWriter {
  explicit FileWriter(const char* id) : device(instance_for(id).device(id)) {}

  // Keeps what follows from finishing before the exit.
  static void delay(const Queue& delayed, int milliseconds = 200) {
    delayed.call([=] { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); });
  }
  void write(char letter, uint64_t position = 0) const {
    queue.fill(buffer, letter);
    queue.copy_to_file(buffer, STDOUT_FILENO, position);
  }

  const Device device;
  const Queue queue = device.create_queue();
  const Buffer buffer = device.allocate(4);
};

struct Outcome {
  std::string file, messages;
};

Outcome outcome_of(const char* scenario, const Device& device) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const testing::AssertionResult passed = scenario_passes(scenario, device);
  Outcome outcome{testing::internal::GetCapturedStdout(), testing::internal::GetCapturedStderr()};
  EXPECT_TRUE(passed) << outcome.messages;
  return outcome;
}

void expect_file(const char* scenario, const Device& device, const std::string& contents) {
  const auto [file, messages] = outcome_of(scenario, device);
  EXPECT_TRUE(file == contents) << file.size() << " bytes: " << file.substr(0, 20);
  EXPECT_EQ(messages.find("keel:"), std::string::npos) << messages;
}

void expect_message(const char* scenario, const Device& device, const char* cause) {
  const auto [file, messages] = outcome_of(scenario, device);
  EXPECT_EQ(file, "");
  const size_t first = messages.find("keel: a copy to a file");
  EXPECT_NE(messages.find(cause, first), std::string::npos) << messages;
  EXPECT_EQ(messages.rfind("keel:"), first) << messages;
}

void write_static_letters(const char* id) {
  const FileWriter writer(id);
  const Queue other = writer.device.create_queue();
  const Buffer large = writer.device.allocate(kUploadBytes);
  static struct Letters {
    ~Letters() { std::ranges::fill(text, '?'); }
    std::string text = std::string(kUploadBytes, 'b');
  } letters;
  FileWriter::delay(other);
  writer.queue.wait(other.timeline(), other.copy(letters.text.data(), large, kUploadBytes));
  writer.write('a');
  writer.queue.copy_to_file(large, STDOUT_FILENO, 4);
}

// An earlier copy, of no bytes, has had the exit handler registered before the letters are made.
void write_later_static_letters(const char* id) {
  const FileWriter writer(id);
  writer.queue.copy_to_file(writer.buffer.view(0, 0), STDOUT_FILENO);
  write_static_letters(id);
}

const Scenario kReturns("returns_before_a_write", write_later_static_letters);

const Scenario kThreadWrites("thread_writes", [](const char* id) {
  std::thread(write_later_static_letters, id).join();
});

const Scenario kOtherThreadExits("other_thread_exits", [](const char* id) {
  write_later_static_letters(id);
  std::thread([] { std::exit(0); }).join();
});

TEST_P(Conformance, ExitFinishesCopiesToFilesBeforeStaticObjectsGo) {
  for (const char* scenario : {"returns_before_a_write", "thread_writes", "other_thread_exits"})
    expect_file(scenario, device, "aaaa" + std::string(kUploadBytes, 'b'));
}

// The callback takes longer than the exit waits when no queue is working, and than it keeps quiet.
const Scenario kLongCallback("write_behind_a_long_callback", [](const char* id) {
  const FileWriter writer(id);
  const Queue other = writer.device.create_queue();
  const Signal gate = Signal::create();
  FileWriter::delay(other, 6500);
  other.call([gate] { gate.raise(1); });
  writer.queue.wait(gate, 1);
  writer.write('a');
});

TEST(Exit, WaitsForLongWorkThatACopyToAFileNeedsAndSaysSo) {
  const auto [file, messages] = outcome_of("write_behind_a_long_callback", instance().device());
  EXPECT_EQ(file, "aaaa");
  const size_t notice = messages.find("keel: the exit is waiting for a copy to a file");
  EXPECT_NE(notice, std::string::npos) << messages;
  EXPECT_EQ(messages.rfind("keel:"), notice) << messages;
}

void block_for_ever(const Queue& queue) {
  const Signal started = Signal::create();
  queue.call([started] {
    started.raise(1);
    while (true) pause();
  });
  started.wait(1);
}

const Scenario kOtherQueueStuck("write_beside_a_stuck_queue", [](const char* id) {
  const FileWriter writer(id);
  block_for_ever(writer.device.create_queue());
  FileWriter::delay(writer.queue);
  writer.write('a');
});

TEST(Exit, DoesNotWaitForWorkThatNoCopyToAFileNeeds) {
  expect_file("write_beside_a_stuck_queue", instance().device(), "aaaa");
}

const Scenario kHandlerWrites("exit_handler_writes", [](const char* id) {
  static const FileWriter kWriter(id);
  std::atexit([] {
    FileWriter::delay(kWriter.queue);
    kWriter.write('b', 4);
  });
  FileWriter::delay(kWriter.queue);
  kWriter.write('a');
});

TEST_P(Conformance, ExitFinishesACopyToAFileThatAnExitHandlerEnqueues) {
  expect_file("exit_handler_writes", device, "aaaabbbb");
}

const Scenario kNeverRaised("write_behind_a_gate", [](const char* id) {
  const FileWriter writer(id);
  const Signal gate = Signal::create();
  writer.queue.wait(gate, 1);
  writer.write('a');
  std::exit(0);
});

const Scenario kCallbackExits("callback_exits_before_a_write", [](const char* id) {
  const FileWriter writer(id);
  const Signal gate = Signal::create();
  writer.queue.wait(gate, 1);
  writer.queue.call([] { std::exit(0); });
  writer.write('a');
  gate.raise(1);
  while (true) pause();
});

const Scenario kAwaitedCallbackExits("awaited_callback_exits", [](const char* id) {
  const FileWriter writer(id);
  const Queue other = writer.device.create_queue();
  const Signal gate = Signal::create();
  other.wait(gate, 1);
  writer.queue.wait(other.timeline(), other.call([] { std::exit(0); }));
  writer.write('a');
  gate.raise(1);
  while (true) pause();
});

const Scenario kShutDown("write_is_shut_down", [](const char* id) {
  const Instance own = instance_for(id);
  const Device device = own.device(id);
  const Queue queue = device.create_queue();
  block_for_ever(queue);
  queue.copy_to_file(device.allocate(4), STDOUT_FILENO);
  EXPECT_REFUSED(own.shutdown(0), TIMEOUT, "1 busy queues");
});

// Each link enqueues the next, so there is always a copy that the exit has not waited for.
void enqueue_link(const FileWriter& writer, int descriptor) {
  FileWriter::delay(writer.queue, 100);
  writer.queue.call([=] { enqueue_link(writer, descriptor); });
  writer.queue.copy_to_file(writer.buffer, descriptor);
}

const Scenario kEndlessWrites("endless_writes", [](const char* id) {
  enqueue_link(FileWriter(id), open("/dev/null", O_WRONLY | O_CLOEXEC));
});

// The queue has failed before the exit.
const Scenario kFullDisk("write_to_a_full_disk", [](const char* id) {
  const FileWriter writer(id);
  writer.queue.copy_to_file(writer.buffer, open("/dev/full", O_WRONLY | O_CLOEXEC));
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
});

const Scenario kGateReleased("write_behind_a_released_gate", [](const char* id) {
  const FileWriter writer(id);
  const Signal gate = Signal::create();
  writer.queue.wait(gate, 1);
  writer.write('a');
});

TEST(Exit, TellsWhyACopyToAFileCannotFinish) {
  const Device device = instance().device();
  expect_message("write_behind_a_gate", device, "a signal that was never raised");
  expect_message("callback_exits_before_a_write", device, "the callback that is exiting");
  expect_message("awaited_callback_exits", device, "a signal that was never raised");
  expect_message("write_is_shut_down", device, "its queue was cancelled");
  expect_message("endless_writes", device, "enqueued while the process exited");
  expect_message("write_to_a_full_disk", device, "No space left");
  expect_message("write_behind_a_released_gate", device, "released");
}

const Scenario kFailuresKnown("writes_fail_knowingly", [](const char* id) {
  const Signal gate = Signal::create();
  const FileWriter cancelled(id);
  cancelled.queue.wait(gate, 1);
  cancelled.write('a');
  cancelled.queue.cancel();
  const FileWriter waited(id);
  waited.queue.copy_to_file(waited.buffer, open("/dev/full", O_WRONLY | O_CLOEXEC));
  EXPECT_REFUSED(waited.queue.finish(), IO, "No space left");
});

TEST_P(Conformance, ExitIsSilentAboutFailedCopiesThatTheProgramKnowsOf) {
  expect_file("writes_fail_knowingly", device, "");
}

const Scenario kPrepared("exit_is_prepared", [](const char* id) {
  EXPECT_EQ(prepare_exit().value(), 1);
  const FileWriter writer(id);
  const Signal gate = Signal::create();
  writer.queue.call([gate] { gate.wait(1); });
  writer.write('a');
  const Signal written = prepare_exit();
  EXPECT_REFUSED(written.wait(1, 50'000'000), TIMEOUT, "timed out");
  gate.raise(1);
  written.wait(1);
  EXPECT_EQ(writer.queue.statistics().pending, 0);

  writer.queue.call([gate] { gate.wait(2); });
  writer.write('b');
  prepare_exit().fail(KEEL_ERROR_ABORTED, "given up");
  while (keel_queue_wait_for_room(writer.queue.get(), 0) == KEEL_OK) std::this_thread::yield();
  gate.raise(2);
  EXPECT_REFUSED(writer.queue.finish(), CANCELLED, "the exit was interrupted");
});

TEST_P(Conformance, PreparedExitSignalsWhenCopiesToFilesEndAndCanBeGivenUp) {
  expect_file("exit_is_prepared", device, "aaaa");
}

}  // namespace
}  // namespace keel::conformance
