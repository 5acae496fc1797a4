#include "tests/support/amd_gpu/test_client.h"

#include <algorithm>
#include <bit>
#include <source_location>
#include <stdexcept>

#include "base/embedded_files.h"
#include "base/text.h"
#include "tests/support/amd_gpu/chip.h"

namespace keel::amd_gpu {

base::EmbeddedFiles test_code();

namespace {

void check(hsa_status_t status, std::source_location where = std::source_location::current()) {
  if (status == HSA_STATUS_SUCCESS) return;
  throw std::runtime_error(base::concat("status ", base::hex(status), " in line ", where.line()));
}

template <typename T>
hsa_status_t collect(T item, void* list) {
  static_cast<std::vector<T>*>(list)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

uint16_t header(hsa_packet_type_t type, Ordering ordering) {
  return type | ordering.barrier << HSA_PACKET_HEADER_BARRIER |
         ordering.acquire << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
         ordering.release << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
}

}  // namespace

TestClient::TestClient(const char* stem, const char* settings) {
  setenv("KEEL_SIMULATOR", settings, 1);
  check(hsa_init());
  check(hsa_iterate_agents(collect<hsa_agent_t>, &gpus));
  cpu = gpus.front();
  gpus.erase(gpus.begin());
  check(hsa_amd_register_system_event_handler(
      [](const hsa_amd_event_t* event, void* self) {
        static_cast<TestClient*>(self)->fault_address = event->memory_fault.virtual_address;
        return HSA_STATUS_SUCCESS;
      },
      this));
  queue = new_queue();
  const std::string_view code = test_code().find(code_file(stem));
  check(hsa_code_object_reader_create_from_memory(code.data(), code.size(), &reader_));
  check(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                  nullptr, &executable_));
  check(hsa_executable_load_agent_code_object(executable_, gpus[0], reader_, nullptr, nullptr));
  check(hsa_executable_freeze(executable_, nullptr));
}

TestClient::~TestClient() {
  for (hsa_queue_t* made : queues_) hsa_queue_destroy(made);
  for (void* block : memory_) hsa_amd_memory_pool_free(block);
  for (const hsa_signal_t made : signals_) hsa_signal_destroy(made);
  hsa_executable_destroy(executable_);
  hsa_code_object_reader_destroy(reader_);
  hsa_shut_down();
}

void* TestClient::allocate(hsa_agent_t owner, uint32_t pool_flags, size_t bytes, bool allow_access,
                           uint32_t allocation_flags) {
  std::vector<hsa_amd_memory_pool_t> pools;
  check(hsa_amd_agent_iterate_memory_pools(owner, collect<hsa_amd_memory_pool_t>, &pools));
  for (const hsa_amd_memory_pool_t pool : pools) {
    uint32_t flags = 0;
    check(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
    if (!(flags & pool_flags)) continue;
    void*& block = memory_.emplace_back();
    check(hsa_amd_memory_pool_allocate(pool, bytes, allocation_flags, &block));
    if (allow_access) check(hsa_amd_agents_allow_access(1, gpus.data(), nullptr, block));
    return block;
  }
  throw std::runtime_error("no such pool");
}

uint32_t* TestClient::host_memory(size_t bytes, bool allow_access) {
  return static_cast<uint32_t*>(
      allocate(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, bytes, allow_access));
}

uint32_t* TestClient::device_memory(size_t gpu) {
  return static_cast<uint32_t*>(
      allocate(gpus.at(gpu), HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, 4096, false));
}

bool TestClient::offers_executable_memory() {
  uint16_t extension_minor = 0;
  hsa_system_get_info(static_cast<hsa_system_info_t>(0x208), &extension_minor);
  return extension_minor >= 6;
}

void* TestClient::argument_memory(bool on_device, bool executable) {
  const uint32_t flags = executable && offers_executable_memory() ? 4 : 0;
  return on_device
             ? allocate(gpus[0], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, 4096, false, flags)
             : allocate(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT, 4096, true, flags);
}

hsa_signal_t TestClient::signal() {
  hsa_signal_t& made = signals_.emplace_back();
  check(hsa_signal_create(1, 0, nullptr, &made));
  return made;
}

hsa_queue_t* TestClient::new_queue(hsa_queue_type_t type) {
  const auto on_error = [](hsa_status_t status, hsa_queue_t* /*queue*/, void* self) {
    static_cast<TestClient*>(self)->queue_error = status;
  };
  hsa_queue_t* made = nullptr;
  if (hsa_queue_create(gpus[0], 64, type, on_error, this, UINT32_MAX, UINT32_MAX, &made) !=
      HSA_STATUS_SUCCESS) {
    return nullptr;
  }
  return queues_.emplace_back(made);
}

Packet TestClient::dispatch(const std::string& kernel, const std::vector<const void*>& arguments,
                            Ordering ordering) {
  Packet packet = {header(HSA_PACKET_TYPE_KERNEL_DISPATCH, ordering), 1, 64, 1, 1, 0, 64, 1, 1};
  hsa_executable_symbol_t symbol;
  check(hsa_executable_get_symbol_by_name(executable_, (kernel + ".kd").c_str(), gpus.data(),
                                          &symbol));
  const auto get = [&](hsa_executable_symbol_info_t key, void* value) {
    check(hsa_executable_symbol_get_info(symbol, key, value));
  };
  get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object);
  get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &packet.group_segment_size);
  get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &packet.private_segment_size);
  packet.kernarg_address = argument_memory(false);
  std::copy(arguments.begin(), arguments.end(), static_cast<const void**>(packet.kernarg_address));
  return packet;
}

Packet TestClient::barrier(hsa_signal_t dependency, hsa_signal_t completion) {
  return std::bit_cast<Packet>(
      hsa_barrier_and_packet_t{.header = header(HSA_PACKET_TYPE_BARRIER_AND, {}),
                               .dep_signal = {dependency},
                               .completion_signal = completion});
}

void TestClient::submit(hsa_queue_t* queue, const std::vector<Packet>& packets) {
  uint64_t index = hsa_queue_load_write_index_relaxed(queue);
  for (const Packet& packet : packets) {
    static_cast<Packet*>(queue->base_address)[index++ % queue->size] = packet;
  }
  hsa_queue_store_write_index_screlease(queue, index);
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<int64_t>(index - 1));
}

bool TestClient::run(std::vector<Packet> packets) {
  packets.back().completion_signal = signal();
  submit(queue, packets);
  return wait(packets.back().completion_signal);
}

bool TestClient::wait(hsa_signal_t signal) const {
  constexpr uint64_t kTicks = 5'000'000;
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, kTicks,
                                   HSA_WAIT_STATE_BLOCKED) != 0) {
    if (queue_error != HSA_STATUS_SUCCESS || fault_address != 0) return false;
  }
  return true;
}

}  // namespace keel::amd_gpu
