// The few things that the benchmarks ask of Keel, and of each vendor's API written directly.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/embedded_files.h"
#include "keel/keel.hpp"

namespace keel::bench {

base::EmbeddedFiles code();

// A kernel of the folder `kernels`. It takes its buffers first, and then its 32-bit values.
struct KernelSpec {
  const char* name;
  uint32_t size;  // Of a workgroup.
  uint32_t buffers = 2;
  uint32_t values = 2;
  const char* file = "kernels";
};
constexpr auto kKernels = std::to_array<KernelSpec>({{"step0", 32},
                                                     {"step1", 64},
                                                     {"step2", 128},
                                                     {"step3", 256},
                                                     {"saxpy", 256},
                                                     {"heat", 256},
                                                     {"gemv", 128, 3, 1, "decoder"},
                                                     {"normalise", 256, 2, 1, "decoder"},
                                                     {"turn", 256, 1, 1, "decoder"},
                                                     {"squash", 256, 1, 1, "decoder"},
                                                     {"add", 256, 2, 1, "decoder"}});
enum : uint32_t { kSaxpy = 4, kHeat, kGemv, kNormalise, kTurn, kSquash, kAdd };

constexpr uint32_t kMostBuffers = 3;
constexpr uint32_t kMostValues = 2;

// The code that holds the kernel, for a device's "target". Empty if the build had no compiler for
// it.
std::string_view code_of(const KernelSpec& kernel, std::string_view target);

using BufferId = size_t;

struct Launch {
  uint32_t kernel;
  uint32_t groups;
  std::array<BufferId, kMostBuffers> buffers;
  std::array<uint32_t, kMostValues> values;
};

using SmallUpload = std::array<uint32_t, 4>;
constexpr uint32_t kFilledWords = 64;

// Each call returns once the device has finished.
class Contender {
 public:
  virtual ~Contender() = default;

  // Buffers live until `free_all`.
  virtual BufferId allocate(uint64_t size, bool pinned) = 0;
  virtual void free_all() = 0;
  virtual void* host_pointer(BufferId pinned) = 0;

  // One by one, each after the last.
  virtual void run(std::span<const Launch> launches) = 0;
  // The same as the vendor's graph or recorded buffer, where it has one. `launches` outlives it.
  virtual std::function<void()> record(std::span<const Launch> launches) = 0;
  // As `run`, but before each launch, its second buffer gets the next upload from plain memory.
  virtual void run_with_uploads(std::span<const Launch> launches,
                                std::span<const SmallUpload> uploads) = 0;
  // As `run`, but before each launch, `kFilledWords` of its second buffer get its first value.
  virtual void run_with_fills(std::span<const Launch> launches) = 0;
  // As `run`, but two queues take turns, and each launch waits for the last one on the other.
  virtual void run_on_two_queues(std::span<const Launch> launches) = 0;

  virtual void upload(const void* memory, BufferId target, uint64_t size) = 0;
  virtual void download(BufferId source, void* memory, uint64_t size) = 0;
  // Fills each buffer with the file's next `size` bytes. By default that is `read` into `pinned`,
  // or else into `plain`, and a copy from there.
  virtual void load_file(int descriptor, std::span<const BufferId> targets, uint64_t size,
                         void* plain, std::optional<BufferId> pinned);
  // Between pinned and device memory.
  virtual void copy(BufferId source, BufferId target, uint64_t size) = 0;
  // Allocates device memory of each size and frees it. To check that, give `relay`: each of its
  // first words then moves, through the `last_word` of one allocation, to its second half.
  virtual void churn(std::span<const uint64_t> sizes, std::optional<BufferId> relay) = 0;
};

// The offset of the last word in whole blocks of 256 bytes.
inline uint64_t last_word(uint64_t size) { return size / 256 * 256 - 4; }

Kernel load_kernel(const Device& device, uint32_t kernel);
// Loads the OpenCL C file `stem`.cl, as Keel compiled it for the device.
Module load_portable(const Device& device, const std::string& stem);

std::unique_ptr<Contender> through_keel(const Device& device);
std::unique_ptr<Contender> direct_cuda(const Device& device);
// Null if HIP is not installed.
std::unique_ptr<Contender> direct_hip(const Device& device);
std::unique_ptr<Contender> direct_opencl(const Device& device);
std::unique_ptr<Contender> direct_vulkan(const Device& device);

}  // namespace keel::bench
