// Copies between files and buffers.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

class ScratchFile {
 public:
  explicit ScratchFile(int descriptor = memfd_create("keel-test", MFD_CLOEXEC))
      : descriptor(descriptor) {}
  ScratchFile(const ScratchFile&) = delete;
  ~ScratchFile() { close(descriptor); }

  void put(uint64_t position, const Bytes& bytes) const {
    ASSERT_EQ(pwrite(descriptor, bytes.data(), bytes.size(), position), bytes.size());
  }
  Bytes get(uint64_t position, uint64_t size) const {
    Bytes bytes(size);
    bytes.resize(pread(descriptor, bytes.data(), size, position));
    return bytes;
  }

  const int descriptor;
};

TEST_P(Conformance, UnalignedRangesOfAFileArriveBothWaysAlsoPastFourGibibytes) {
  for (const keel_memory_kind_t kind : {KEEL_MEMORY_DEVICE, KEEL_MEMORY_PINNED}) {
    for (const auto& [position, size] :
         {std::array<uint64_t, 2>{7, 0}, {3, 1001}, {(uint64_t{1} << 32) - 77, (5 << 20) + 13}}) {
      const ScratchFile from, to;
      const Bytes bytes = random_bytes(size);
      from.put(position, bytes);
      const Buffer buffer = upload(Bytes(size + 8, 0xee), kind);
      queue.copy_from_file(from.descriptor, buffer.view(5, size), position);
      queue.copy_to_file(buffer, to.descriptor, position + 1);
      queue.finish();
      Bytes expected(size + 8, 0xee);
      std::ranges::copy(bytes, expected.begin() + 5);
      EXPECT_TRUE(queue.read<uint8_t>(buffer) == expected) << size;
      EXPECT_TRUE(to.get(position + 1, size + 100) == expected) << size;
      EXPECT_EQ(lseek(to.descriptor, 0, SEEK_CUR), 0);
    }
  }
}

TEST_P(Conformance, FileCopiesTakeTheirTurnAndOutliveTheCallersDescriptor) {
  const ScratchFile file;
  const Buffer first = poisoned(100), second = poisoned(100);
  const Signal gate = Signal::create();
  const int closed_at_once = dup(file.descriptor);
  queue.wait(gate, 1);
  queue.fill(first, 7u);
  queue.copy_to_file(first, closed_at_once);
  queue.fill(first, 8u);
  queue.copy_from_file(closed_at_once, second);
  const ScratchFile other;
  dup2(other.descriptor, closed_at_once);
  queue.copy_to_file(first.view(0, 4), closed_at_once);
  close(closed_at_once);
  EXPECT_EQ(file.get(0, 400), Bytes());
  gate.raise(1);
  EXPECT_TRUE(holds(second, Words(100, 7)));
  EXPECT_EQ(other.get(0, 400), Bytes({8, 0, 0, 0}));
}

TEST_P(Conformance, QueuedCopiesOfOneFileShareADescriptor) {
  const auto lowest_free = [] { return ScratchFile().descriptor; };
  const ScratchFile file;
  const Bytes bytes = random_bytes(50);
  file.put(0, bytes);
  const Buffer buffer = device.allocate(bytes.size());
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  queue.copy_from_file(file.descriptor, buffer.view(0, 1));
  const int before = lowest_free();
  for (uint64_t at = 1; at < bytes.size(); ++at)
    queue.copy_from_file(file.descriptor, buffer.view(at, 1), at);
  EXPECT_LE(lowest_free(), before);
  gate.raise(1);
  EXPECT_EQ(queue.read<uint8_t>(buffer), bytes);
}

const Scenario kManyFiles("many_files", [](const char* id) {
  const Device device = instance_for(id).device(id);
  const Queue queue = device.create_queue();
  const Buffer buffer = device.allocate(4);
  queue.fill(buffer, 7u);
  queue.finish();
  const rlim_t most = ScratchFile().descriptor + 200;
  const rlimit few{most, most};
  setrlimit(RLIMIT_NOFILE, &few);
  queue.call([] { std::this_thread::sleep_for(std::chrono::milliseconds(200)); });
  for (int count = 0; count < 500; ++count) queue.copy_to_file(buffer, ScratchFile().descriptor);
  const ScratchFile last;
  queue.copy_to_file(buffer, last.descriptor);
  queue.finish();
  if (last.get(0, 8) != Bytes{7, 0, 0, 0}) std::exit(1);
});

TEST_P(Conformance, CopiesToMoreFilesThanAProcessCanHaveOpenAllFinish) {
  testing::internal::CaptureStderr();
  EXPECT_TRUE(scenario_passes("many_files", device));
  EXPECT_EQ(testing::internal::GetCapturedStderr().find("keel:"), std::string::npos);
}

TEST_P(Conformance, FileThatCannotServeFailsTheQueueWithTheCause) {
  const ScratchFile short_one, full(open("/dev/full", O_WRONLY | O_CLOEXEC));
  short_one.put(0, Bytes(1 << 20));
  const Buffer buffer = device.allocate(3 << 20), later = poisoned(1);
  const Words untouched = queue.read<uint32_t>(later);
  const auto expect_failure = [&](int descriptor, bool writes, const char* cause) {
    const Queue doomed = device.create_queue();
    const Signal gate = Signal::create();
    doomed.wait(gate, 1);
    writes ? doomed.copy_to_file(buffer, descriptor) : doomed.copy_from_file(descriptor, buffer);
    doomed.fill(later, 1u);
    gate.raise(1);
    EXPECT_REFUSED(doomed.finish(), IO, cause);
    EXPECT_TRUE(holds(later, untouched));
  };
  expect_failure(short_one.descriptor, false, "too short for the copy: it has 1048576 bytes");
  expect_failure(full.descriptor, true, "No space left");
  expect_failure(full.descriptor, false, "Bad file descriptor");
  expect_failure(INT32_MAX, true, "Bad file descriptor");
}

TEST_P(Conformance, FileWithoutPositionsIsRefused) {
  const Buffer buffer = device.allocate(4);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const ScratchFile reader(ends[0]), writer(ends[1]), appended;
  fcntl(appended.descriptor, F_SETFL, O_APPEND);
  EXPECT_REFUSED(queue.copy_from_file(reader.descriptor, buffer), INVALID_ARGUMENT, "a pipe");
  EXPECT_REFUSED(queue.copy_to_file(buffer, appended.descriptor), INVALID_ARGUMENT, "append");
  EXPECT_REFUSED(queue.capture([&] { queue.copy_from_file(appended.descriptor, buffer); }),
                 UNSUPPORTED, "a copy from a file");
  expect_usable();
}

}  // namespace
}  // namespace keel::conformance
