// Keel beside a CUDA library that captures graphs and registers memory. These also run on the
// stand-in for libcuda, so they use no kernel but `stir`.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <array>
#include <chrono>
#include <thread>

#include "tests/conformance/foreigner.h"
#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

void* find_function(const char* name, int version) {
  void* function = nullptr;
  CUDA(cuGetProcAddress_v2)(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  return function;
}

#define CALL(name, version) \
  reinterpret_cast<PFN_cu##name##_v##version>(find_function("cu" #name, version))

// The other library. Its graphs set one word.
class Neighbour : Foreigner {
 public:
  explicit Neighbour(const Device& device) : Foreigner(device) {
    CALL(StreamCreateWithPriority, 5050)(&stream_, CU_STREAM_NON_BLOCKING, 0);
    CALL(MemHostAlloc, 2020)(reinterpret_cast<void**>(&word_), 4, CU_MEMHOSTALLOC_DEVICEMAP);
  }

  keel_native_t stream() const { return {sizeof(keel_native_t), 0, {bits(stream_)}}; }

  void begin_capture() const {
    *word_ = 0;
    ASSERT_EQ(CALL(StreamBeginCapture, 10010)(stream_, CU_STREAM_CAPTURE_MODE_GLOBAL),
              CUDA_SUCCESS);
    ASSERT_EQ(CALL(MemsetD32Async, 3020)(bits(word_), 42, 1, stream_), CUDA_SUCCESS);
  }

  // Whether that gives a graph which works.
  bool end_capture() const {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    if (CALL(StreamEndCapture, 10000)(stream_, &graph) != CUDA_SUCCESS) return false;
    CALL(GraphInstantiateWithFlags, 11040)(&executable, graph, 0);
    CALL(GraphLaunch, 10000)(executable, stream_);
    CALL(StreamSynchronize, 2000)(stream_);
    CALL(GraphExecDestroy, 10000)(executable);
    CALL(GraphDestroy, 10000)(graph);
    return *word_ == 42;
  }

  CUresult upload(const Buffer& target, const void* source) const {
    const CUresult result =
        CALL(MemcpyAsync, 4000)(target.info().device_address, bits(source), target.size(), stream_);
    CALL(StreamSynchronize, 2000)(stream_);
    return result;
  }

  // What CUDA answers to a call that is not allowed during a capture.
  static CUresult allocate() {
    CUdeviceptr memory = 0;
    return CALL(MemAlloc, 3020)(&memory, 256);
  }

 private:
  CUstream stream_ = nullptr;
  uint32_t* word_ = nullptr;
};

// Whole pages that no other test has registered.
uint32_t* fresh_pages(size_t bytes, int protection = PROT_READ | PROT_WRITE) {
  return static_cast<uint32_t*>(
      mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

TEST_P(Conformance, CudaRulesLetAnotherThreadSpoilACapture) {
  REQUIRE_DRIVER("cuda");
  const Neighbour neighbour(device);
  neighbour.begin_capture();
  std::thread([&] {
    const Foreigner in_context(device);
    EXPECT_EQ(Neighbour::allocate(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }).join();
  EXPECT_FALSE(neighbour.end_capture());
}

TEST_P(Conformance, CudaRulesAreKeptByAllThatKeelDoesDuringACapture) {
  REQUIRE_DRIVER("cuda");
  const auto use_everything = [&] {
    const Queue own = device.create_queue();
    const Kernel stirrer = kernel("stir");
    const Buffer words = device.allocate(400'000, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED);
    const Buffer registered = device.register_memory(fresh_pages(4096), 4096);
    Words expected = random_words(100'000);
    std::array<uint64_t, 2> times{};
    own.write(words, expected);
    check(keel_queue_timestamp(own.get(), &times[0], nullptr));
    for (uint32_t value = 0; value < 300; ++value) {
      stir(own, stirrer, words.view(0, 256), value);
      for (size_t index = 0; index < 64; ++index) expected[index] = expected[index] * 3 + value;
    }
    const Graph graph = device.create_graph();
    graph.add(copy(words, registered, 4096));
    own.replay(graph);
    check(keel_queue_timestamp(own.get(), &times[1], nullptr));
    EXPECT_TRUE(same(own.read<uint32_t>(words), expected));
    EXPECT_GT(device.number("free_memory"), 0u);
  };
  const auto use_and_free = [&] {
    use_everything();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // For the queue to go.
    device.trim();
    device.trim(KEEL_MEMORY_PINNED);
  };
  const Neighbour neighbour(device);
  neighbour.begin_capture();
  use_and_free();
  std::thread(use_and_free).join();
  EXPECT_TRUE(neighbour.end_capture());

  // The calling thread is left as strict as it was.
  neighbour.begin_capture();
  expect_usable();
  EXPECT_EQ(Neighbour::allocate(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_FALSE(neighbour.end_capture());
}

TEST_P(Conformance, CudaRulesKeepKeelOffAStreamThatIsBeingCaptured) {
  REQUIRE_DRIVER("cuda");
  const Neighbour neighbour(device);
  const keel_native_t stream = neighbour.stream();
  const auto lent = result_of<Queue>(keel_queue_import, device.get(), &stream);
  const auto used = result_of<Queue>(keel_queue_import, device.get(), &stream);
  const Buffer word = poisoned(1);
  const uint64_t earlier = used.fill(word, 1u);
  neighbour.begin_capture();
  EXPECT_REFUSED(result_of<Queue>(keel_queue_import, device.get(), &stream), INVALID_ARGUMENT,
                 "being captured");
  EXPECT_REFUSED(result_of<keel_native_t>(keel_queue_begin_native, lent.get(), kPatience),
                 INVALID_ARGUMENT, "being captured");
  EXPECT_REFUSED((used.fill(word, 2u), used.finish(kPatience)), INVALID_ARGUMENT, "being captured");
  EXPECT_EQ(keel_signal_wait(used.timeline().get(), earlier, 0), KEEL_OK);
  EXPECT_TRUE(neighbour.end_capture());
  EXPECT_EQ(lent.read<uint32_t>(word), Words{1});
}

TEST_P(Conformance, CudaRulesRefuseACopyThatIsPartlyRegisteredOnlyWhileItIs) {
  REQUIRE_DRIVER("cuda");
  REQUIRE("registered_in_kernels");
  const Neighbour neighbour(device);
  const uint32_t* const host = fresh_pages(1 << 20);
  const Buffer target = device.allocate(1 << 20);
  Buffer head = device.register_memory(const_cast<uint32_t*>(host), 4000);
  EXPECT_EQ(neighbour.upload(target, host), CUDA_ERROR_INVALID_VALUE);
  // Keel's own copies of plain memory neither mind that nor register anything.
  check(keel_queue_write(queue.get(), target.get(), 0, host, target.size()));
  head = {};
  EXPECT_TRUE(eventually([&] { return neighbour.upload(target, host) == CUDA_SUCCESS; }));
}

TEST_P(Conformance, CudaRulesAreKeptWithMemoryThatAnotherLibraryHasRegistered) {
  REQUIRE_DRIVER("cuda");
  REQUIRE("registered_in_kernels");
  const Neighbour neighbour(device);
  constexpr size_t kPart = 2048;  // In words.
  uint32_t* const host = fresh_pages(4 * 5 * kPart);
  for (const size_t part : {1, 2})
    ASSERT_EQ(CALL(MemHostRegister, 6050)(host + part * kPart, 4 * kPart, 0), CUDA_SUCCESS);
  EXPECT_REFUSED(device.register_memory(host, 4 * 4 * kPart), INVALID_ARGUMENT, "another library");
  // From within its first range, through the second, and beyond.
  const Buffer words = device.register_memory(host + kPart + 10, 4 * 3 * kPart);
  const Words expected = random_words(3 * kPart);
  queue.copy(upload(expected), words, words.size());
  queue.finish();
  EXPECT_TRUE(same(Words(host + kPart + 10, host + 4 * kPart + 10), expected));
}

TEST_P(Conformance, CudaRulesRefuseToRegisterReadOnlyMemoryWhichCanStillBeCopied) {
  REQUIRE_DRIVER("cuda");
  REQUIRE("registered_in_kernels");
  uint32_t* const zeros = fresh_pages(4096, PROT_READ);
  EXPECT_THAT([&] { device.register_memory(zeros, 4096); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("must be writable")));
  const Buffer words = poisoned(1024);
  check(keel_queue_write(queue.get(), words.get(), 0, zeros, 4096));
  EXPECT_TRUE(holds(words, Words(1024, 0)));
}

}  // namespace
}  // namespace keel::conformance
