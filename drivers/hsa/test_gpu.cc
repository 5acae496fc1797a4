#include "drivers/hsa/test_gpu.h"

#include <array>
#include <atomic>

#include "base/embedded_files.h"
#include "base/failure.h"
#include "tests/support/amd_gpu/chip.h"

namespace keel::hsa {

base::EmbeddedFiles test_code();

namespace {

keel_driver_device_t* open_device(uint32_t index) {
  static const std::span<keel_driver_device_t* const> devices = [] {
    keel_driver_device_t* const* found = nullptr;
    uint32_t count = 0;
    const char* note = nullptr;
    require(table().start(&found, &count, &note));
    std::array<uint64_t, 4> native{};
    for (uint32_t each = 0; each < count; ++each) {
      require(table().device_open(found[each], native.data()));
    }
    if (count == 0) base::fail(KEEL_ERROR_UNAVAILABLE, note);
    return std::span(found, count);
  }();
  return devices[index];
}

}  // namespace

const keel_driver_t& table() { return *driver_table(); }

void require(keel_status_t status) {
  if (status != KEEL_OK) base::fail(status, table().error_message());
}

std::string_view test_file(std::string_view stem) {
  return test_code().find(amd_gpu::code_file(stem));
}

uint64_t TestQueue::submit(const std::vector<Command>& commands) {
  std::vector<const Command*> pointers;
  pointers.reserve(commands.size());
  for (const Command& command : commands) pointers.push_back(&command);
  require(table().queue_submit(handle, pointers.data(), pointers.size(), submitted + 2));
  return submitted += 2;
}

keel_status_t TestQueue::finish() {
  table().queue_drain(handle);
  return table().queue_poll(handle, &reached);
}

void TestQueue::run(const std::vector<Command>& commands) {
  submit(commands);
  require(finish());
  if (reached != submitted) base::fail(KEEL_ERROR_INTERNAL, "a drained batch is not reached");
}

TestGpu::TestGpu(uint32_t index) : device(open_device(index)), info(table().device_info(device)) {
  load("v5");
  flag_ = allocate(KEEL_MEMORY_FINE_GRAINED);
}

TestGpu::~TestGpu() {
  release();
  for (TestQueue& queue : queues_) queue.finish();
  for (const TestQueue& queue : queues_) table().queue_destroy(queue.handle);
  for (auto* memory : memories_) table().memory_destroy(memory);
  for (const auto& [name, kernel] : kernels_) table().kernel_destroy(kernel);
  for (auto* module : modules_) table().module_destroy(module);
}

TestQueue& TestGpu::new_queue(int32_t priority) {
  TestQueue queue;
  require(table().queue_create(device, priority, &queue.handle));
  return queues_.emplace_back(queue);
}

TestMemory TestGpu::allocate(keel_memory_kind_t kind, uint64_t size) {
  TestMemory memory;
  require(table().memory_allocate(device, kind, size, &memory.handle, &memory.info));
  memories_.push_back(memory.handle);
  return memory;
}

TestMemory TestGpu::reserve(uint64_t size) {
  TestMemory memory;
  require(table().memory_reserve(device, size, &memory.handle, &memory.info));
  memories_.push_back(memory.handle);
  return memory;
}

TestMemory TestGpu::variable(const char* name) {
  TestMemory memory;
  require(table().module_variable(modules_.back(), name, &memory.handle, &memory.info));
  memories_.push_back(memory.handle);
  return memory;
}

void TestGpu::load(std::string_view file) { load_bytes(std::string(test_file(file))); }

void TestGpu::load_bytes(std::string bytes) {
  const std::string& code = codes_.emplace_back(std::move(bytes));
  keel_driver_module_t* module = nullptr;
  require(table().module_load(device, code.data(), code.size(), "", &module));
  modules_.push_back(module);
}

keel_driver_kernel_t* TestGpu::kernel(const std::string& name) {
  const std::pair key(modules_.size(), name);
  if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second;
  keel_driver_kernel_t* kernel = nullptr;
  keel_driver_kernel_info_t unused{};
  require(table().kernel_create(modules_.back(), name.c_str(), nullptr, 0, &kernel, &unused));
  return kernels_[key] = kernel;
}

Command TestGpu::launch(const std::string& name, std::vector<uint64_t> arguments) {
  const auto& packed = arguments_.emplace_back(std::move(arguments));
  return {.type = KEEL_DRIVER_LAUNCH,
          .launch = {.kernel = kernel(name),
                     .dimensions = 1,
                     .grid = {1, 1, 1},
                     .workgroup_size = {64, 1, 1},
                     .packed_size = static_cast<uint32_t>(8 * packed.size()),
                     .packed = packed.data()}};
}

Command TestGpu::hold() {
  flag_.host()[0] = 0;
  return launch("hold", {flag_.address()});
}

void TestGpu::release() { std::atomic_ref(flag_.host()[0]) = 1; }

Command copy(const TestMemory& target, const TestMemory& source, uint64_t size) {
  return {.type = KEEL_DRIVER_COPY,
          .copy = {.source = {source.handle}, .target = {target.handle}, .extent = {size, 1, 1}}};
}

Command fill(const TestMemory& target, uint64_t offset, uint64_t size, std::string_view pattern) {
  Command command{.type = KEEL_DRIVER_FILL,
                  .fill = {target.handle, offset, size, static_cast<uint32_t>(pattern.size())}};
  for (size_t index = 0; index < 16; ++index) {
    command.fill.pattern[index] = pattern[index % pattern.size()];
  }
  return command;
}

Command independent(Command command) {
  command.independent = 1;
  return command;
}

}  // namespace keel::hsa
