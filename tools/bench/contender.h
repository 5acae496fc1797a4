// The few things that the benchmarks ask of Keel, and of each vendor's API written directly.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "base/embedded_files.h"
#include "keel/keel.hpp"

namespace keel::bench {

base::EmbeddedFiles code();

// The kernels of kernels/kernels.cl, with their workgroup sizes.
struct KernelSpec {
  const char* name;
  uint32_t size;
};
constexpr auto kKernels = std::to_array<KernelSpec>(
    {{"step0", 32}, {"step1", 64}, {"step2", 128}, {"step3", 256}, {"saxpy", 256}, {"heat", 256}});
constexpr uint32_t kSaxpy = 4;
constexpr uint32_t kHeat = 5;

using BufferId = size_t;

struct Launch {
  uint32_t kernel;
  uint32_t groups;
  std::array<BufferId, 2> buffers;
  std::array<uint32_t, 2> values;
};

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

  virtual void upload(const void* memory, BufferId target, uint64_t size) = 0;
  virtual void download(BufferId source, void* memory, uint64_t size) = 0;
  // Between pinned and device memory.
  virtual void copy(BufferId source, BufferId target, uint64_t size) = 0;
  // Allocates device memory of each size and frees it. To check that, give `relay`: each of its
  // first words then moves, through the `last_word` of one allocation, to its second half.
  virtual void churn(std::span<const uint64_t> sizes, std::optional<BufferId> relay) = 0;
};

// The offset of the last word in whole blocks of 256 bytes.
inline uint64_t last_word(uint64_t size) { return size / 256 * 256 - 4; }

Kernel load_kernel(const Device& device, uint32_t kernel);

std::unique_ptr<Contender> through_keel(const Device& device);
std::unique_ptr<Contender> direct_cuda(const Device& device);
std::unique_ptr<Contender> direct_opencl(const Device& device);
std::unique_ptr<Contender> direct_vulkan(const Device& device);

}  // namespace keel::bench
