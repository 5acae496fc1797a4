// Kernels do nothing, and copies and fills are done at once.
#include "tests/support/fake/fake.h"

#include <algorithm>
#include <cstring>
#include <thread>

#include "drivers/support/driver.h"
#include "drivers/support/regions.h"

extern "C" {
[[gnu::visibility("default")]] constinit keel::fake::Controls keel_fake_controls;
}

namespace keel::fake {
namespace {

Controls& controls = keel_fake_controls;

void fail_if(keel_status_t status, const char* call) {
  if (status != KEEL_OK) base::fail(status, "the fake ", call, " failed");
}

void block_while(const std::atomic<bool>& flag) {
  while (flag) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

void free_bytes(uint64_t size) {
  block_while(controls.frees_are_stuck);
  if (controls.frees_are_slow) std::this_thread::sleep_for(std::chrono::milliseconds(3));
  controls.memory_held -= size;
}

class Memory final : public driver::Memory {
 public:
  Memory(keel_memory_kind_t kind, uint64_t size)
      : bytes(static_cast<uint8_t*>(operator new(size, kAlignment))) {
    info = {size, 0, reinterpret_cast<uint64_t>(bytes),
            kind == KEEL_MEMORY_DEVICE ? nullptr : bytes};
    controls.memory_held += size;
  }

  ~Memory() override {
    operator delete(bytes, kAlignment);
    free_bytes(info.size);
  }

  uint8_t* const bytes;

 private:
  static constexpr std::align_val_t kAlignment{256};
};

// Growable memory that only counts its pages. No work can use it.
class Pages final : public driver::Memory {
 public:
  explicit Pages(uint64_t size) { info = {.size = size}; }
  ~Pages() override { free_bytes(committed_); }

  void commit(uint64_t /*offset*/, uint64_t size) override {
    committed_ += size;
    controls.memory_held += size;
  }

  void decommit(uint64_t /*offset*/, uint64_t size) noexcept override {
    committed_ -= size;
    free_bytes(size);
  }

 private:
  uint64_t committed_ = 0;
};

// Has one kernel, or two if its code is "two". They take two buffers and two words.
class Module final : public driver::Module {
 public:
  explicit Module(driver::Bytes code)
      : count_(std::ranges::equal(code, std::string_view("two")) ? 2 : 1) {}

  const char* kernel_name(uint32_t index) override {
    return index < count_ ? std::array{"step0", "step1"}[index] : nullptr;
  }

  std::unique_ptr<driver::Kernel> create_kernel(const char*, driver::Constants) override {
    static constexpr auto kParameters =
        std::to_array<keel_parameter_info_t>({{0, KEEL_PARAMETER_BUFFER, "a", 8, 0},
                                              {0, KEEL_PARAMETER_BUFFER, "b", 8, 8},
                                              {0, KEEL_PARAMETER_VALUE, "p", 4, 16},
                                              {0, KEEL_PARAMETER_VALUE, "q", 4, 20}});
    auto kernel = std::make_unique<driver::Kernel>();
    kernel->info.kernel.parameter_count = kParameters.size();
    kernel->info.kernel.packed_size = 24;
    kernel->info.parameters = kParameters.data();
    return kernel;
  }

 private:
  const uint32_t count_;
};

class Queue final : public driver::Queue {
 public:
  Queue() { ++controls.queues; }
  ~Queue() override { --controls.queues; }

  void submit(driver::Commands commands, uint64_t value) override {
    if (controls.stalled) {
      ++controls.stalls;
      block_while(controls.stalled);
    }
    fail_if(controls.submit_failure, "submit");
    for (const driver::Command* command : commands) {
      if (command->type == KEEL_DRIVER_COPY) copy(command->copy);
      if (command->type == KEEL_DRIVER_FILL) fill(command->fill);
      if (command->type != KEEL_DRIVER_WAIT) continue;
      ++controls.waits;
      controls.awaited = command->wait.value;
    }
    submitted_ = value;
  }

  void poll(uint64_t& reached) override {
    reached = reached_;
    fail_if(controls.poll_failure, "poll");
    if (!controls.paused) reached = reached_ = submitted_;
  }

  void drain() override { block_while(controls.paused); }

  uint64_t begin_native() override { return 1; }

 private:
  static uint8_t* bytes_of(keel_driver_memory_t* memory) {
    return driver::as<Memory>(memory).bytes;
  }

  static void copy(const keel_driver_copy_t& copy) {
    driver::for_each_row(copy, [&](uint64_t from, uint64_t to) {
      std::memcpy(bytes_of(copy.target.memory) + to, bytes_of(copy.source.memory) + from,
                  copy.extent[0]);
    });
  }

  static void fill(const keel_driver_fill_t& fill) {
    for (uint64_t at = 0; at < fill.size; ++at)
      bytes_of(fill.memory)[fill.offset + at] = fill.pattern[at % 16];
  }

  uint64_t submitted_ = 0;
  uint64_t reached_ = 0;
};

class Device final : public driver::Device {
 public:
  Device() {
    const char* place = base::text_setting("KEEL_FAKE_PHYSICAL_ID");
    info = {.name = "Fake device",
            .vendor = "Keel",
            .driver_version = "1",
            .physical_id = place ? keep(place) : "",
            .target = "fake",
            .features = KEEL_DRIVER_DEVICE_ADDRESSES | KEEL_DRIVER_SUBALLOCATION |
                        KEEL_DRIVER_QUEUE_WAITS | KEEL_DRIVER_NATIVE_STREAMS |
                        KEEL_DRIVER_GROWABLE_MEMORY | KEEL_DRIVER_SHARED_MEMORY,
            .total_memory = uint64_t{1} << 30,
            .max_allocation = uint64_t{1} << 30,
            .max_workgroup_size = 1024,
            .max_workgroup_extent = {1024, 1024, 64},
            .max_grid = {INT32_MAX, 65535, 65535},
            .max_work_items = UINT64_MAX,
            .batch_size = kBatchSize,
            .window = kWindow,
            .growable_page_size = 1 << 20};
  }

  Handles open() override { return {}; }
  bool takes_as_is(driver::Bytes) noexcept override { return true; }
  std::unique_ptr<driver::Module> load(driver::Bytes code, const char*) override {
    ++controls.loads;
    block_while(controls.compiling);
    return std::make_unique<Module>(code);
  }
  std::unique_ptr<driver::Queue> create_queue(int32_t) override {
    return std::make_unique<Queue>();
  }

  std::unique_ptr<driver::Memory> allocate(keel_memory_kind_t kind, uint64_t size) override {
    if (controls.memory_held + size > controls.memory_limit)
      base::fail(KEEL_ERROR_OUT_OF_MEMORY, "the fake memory is full");
    return std::make_unique<Memory>(kind, size);
  }
  std::unique_ptr<driver::Memory> share(int descriptor, uint64_t size) override {
    if (descriptor >= 0) base::fail(KEEL_ERROR_UNSUPPORTED, "the fake device opens no memory");
    return allocate(KEEL_MEMORY_DEVICE, size);
  }
  std::unique_ptr<driver::Memory> reserve(uint64_t size) override {
    return std::make_unique<Pages>(size);
  }
};

// A device that is lost stays lost, so there are spares.
driver::Discovery discover() {
  driver::Discovery found;
  for (int count = 0; count < 3; ++count) found.devices.push_back(std::make_unique<Device>());
  return found;
}

}  // namespace
}  // namespace keel::fake

extern "C" [[gnu::visibility("default")]] const keel_driver_t* keel_driver_entry() {
  return keel::driver::table<keel::fake::discover>("fake");
}
