#include "drivers/hsa/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/arithmetic.h"
#include "drivers/hsa/device.h"
#include "drivers/hsa/hip_memory.h"

namespace keel::hsa {
namespace {

// The host pages that are locked for Keel, in the whole process.
//
// Ranges may overlap, but ROCr unlocks by start address alone, and leaves all locks in place if
// several start there. Locks cover whole pages, so each gets its own start in its first page.
class PageLocks {
 public:
  static PageLocks& get() {
    static PageLocks& locks = *new PageLocks;
    return locks;
  }

  // Points to where GPUs see `pointer`, and holds the lock.
  std::shared_ptr<void> acquire(void* pointer, uint64_t size) {
    const auto address = reinterpret_cast<uint64_t>(pointer);
    const auto [start, lock] =
        add(base::round_down(address, page_size_), base::round_up(address + size, page_size_));
    return {reinterpret_cast<void*>(lock.gpu_start + address - start),
            [this, start](void*) { remove(start); }};
  }

 private:
  struct Lock {
    uint64_t end = 0;
    uint64_t gpu_start = 0;
    uint64_t users = 0;
  };

  // Gives a lock on exactly these pages, with its start.
  std::pair<uint64_t, Lock> add(uint64_t first_page, uint64_t end) {
    const std::lock_guard guard(mutex_);
    // The page's own address is left to other libraries.
    uint64_t start = first_page + 1;
    for (auto other = locks_.lower_bound(first_page);
         other != locks_.end() && other->first < first_page + page_size_; ++other) {
      if (other->second.end == end) {
        ++other->second.users;
        return *other;
      }
      if (other->first == start) ++start;
    }
    if (start == first_page + page_size_) {
      base::fail(KEEL_ERROR_OUT_OF_MEMORY, "too many registered ranges start in one page");
    }
    Lock& lock = locks_[start];
    void* gpu_start = nullptr;
    const hsa_status_t status = api().hsa_amd_memory_lock(reinterpret_cast<void*>(start),
                                                          end - start, nullptr, 0, &gpu_start);
    if (status != HSA_STATUS_SUCCESS) {
      locks_.erase(start);
      if (status != HSA_STATUS_ERROR) check(status, "lock " + base::byte_count(end - first_page));
      base::fail(KEEL_ERROR_INVALID_ARGUMENT, "ROCr could not lock the pages from ",
                 base::hex(first_page), " to ", base::hex(end),
                 ". They must be mapped and writable.");
    }
    lock = {end, reinterpret_cast<uint64_t>(gpu_start), 1};
    return {start, lock};
  }

  void remove(uint64_t start) {
    const std::lock_guard guard(mutex_);
    if (--locks_.at(start).users != 0) return;
    api().hsa_amd_memory_unlock(reinterpret_cast<void*>(start));
    locks_.erase(start);
  }

  const uint64_t page_size_ = sysconf(_SC_PAGESIZE);
  std::mutex mutex_;  // Guards `locks_`.
  std::map<uint64_t, Lock> locks_;
};

// ROCr's list of agents replaces the one before, which another library or another Memory of this
// allocation may have given.
void add_agents(void* allocation, std::vector<hsa_agent_t> agents) {
  static std::mutex& mutex = *new std::mutex;  // Guards the lists, from reading to replacing.
  const std::lock_guard guard(mutex);
  constexpr std::string_view kAction = "map memory for another GPU";
  hsa_amd_pointer_info_t around{.size = sizeof around};
  uint32_t count = 0;
  hsa_agent_t* present = nullptr;
  check(api().hsa_amd_pointer_info(allocation, &around, std::malloc, &count, &present), kAction);
  const std::unique_ptr<void, void (*)(void*)> owner(present, std::free);
  for (const hsa_agent_t agent : std::span(present, count)) {
    if (!std::ranges::count(agents, agent.handle, &hsa_agent_t::handle)) agents.push_back(agent);
  }
  check(api().hsa_amd_agents_allow_access(agents.size(), agents.data(), nullptr, allocation),
        kAction);
}

void share_pages(void* start, uint64_t size, hsa_agent_t gpu) {
  hsa_amd_svm_attribute_pair_t access{HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, gpu.handle};
  const hsa_status_t status = api().hsa_amd_svm_attributes_set(start, size, &access, 1);
  // ROCr has no status of its own for the kernel driver's limit on such memory.
  check(status == HSA_STATUS_ERROR ? HSA_STATUS_ERROR_OUT_OF_RESOURCES : status,
        "open " + base::byte_count(size) + " of managed memory to the GPU");
}

// With the kernel driver's SVM interface, only that driver knows of locked and managed memory. It
// answers for the pages of a range that it knows, so the two ends are asked about on their own.
bool are_shared_pages(uint64_t first, uint64_t size, hsa_agent_t gpu) {
  const auto is_open = [&](uint64_t start, uint64_t bytes) {
    hsa_amd_svm_attribute_pair_t access{HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, gpu.handle};
    return answered(api().hsa_amd_svm_attributes_get(reinterpret_cast<void*>(start), bytes, &access,
                                                     1)) &&
           access.attribute != HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS;
  };
  return first + size > first && is_open(first, 1) && is_open(first + size - 1, 1) &&
         is_open(first, size);
}

}  // namespace

Memory::Memory(const Device& device, uint64_t address, uint64_t size, void* host_pointer)
    : device(device), users_{device.agent} {
  info = {
      .size = size, .device_address = address, .host_pointer = host_pointer, .native = {address}};
}

std::unique_ptr<Memory> Memory::allocate(const Device& device, hsa_amd_memory_pool_t pool,
                                         uint64_t size, bool on_host, uint32_t flags) {
  void* start = nullptr;
  const std::string action = "allocate " + base::byte_count(size);
  check(api().hsa_amd_memory_pool_allocate(pool, size, flags, &start), action);
  std::shared_ptr<void> storage(start, api().hsa_amd_memory_pool_free);
  // A GPU starts with access to its own pool only.
  if (on_host || pool.handle == device.pools.pinned.handle) {
    check(api().hsa_amd_agents_allow_access(1, &device.agent, nullptr, start),
          "map host memory for the GPU");
  }
  std::unique_ptr<Memory> memory(
      new Memory(device, reinterpret_cast<uint64_t>(start), size, on_host ? start : nullptr));
  memory->storage_ = std::move(storage);
  memory->allocation_ = start;
  if (pool.handle == device.pools.device.handle && pool.handle != device.pools.pinned.handle &&
      !device.is_open_to_host) {
    memory->unsafe_for_hip_ =
        "device memory that it did not allocate, on a GPU without a large BAR. Load HIP before "
        "Keel's first allocation";
  }
  return memory;
}

std::unique_ptr<Memory> Memory::allocate_for_hip(const Device& device, uint64_t size) {
  std::shared_ptr<void> storage = allocate_through_hip(device.info.physical_id, size);
  if (!storage) return nullptr;
  std::unique_ptr<Memory> memory(
      new Memory(device, reinterpret_cast<uint64_t>(storage.get()), size, nullptr));
  memory->allocation_ = storage.get();
  memory->storage_ = std::move(storage);
  return memory;
}

std::unique_ptr<Memory> Memory::allocate_for_arguments(const Device& device, uint64_t size) {
  // Newer packet processors fetch arguments as they fetch code.
  const uint32_t flags = device.has_executable_memory ? kAllocateExecutable : 0;
  if (!device.arguments_on_device) return allocate(device, device.pools.kernarg, size, true, flags);
  std::unique_ptr<Memory> memory = allocate(device, device.pools.device, size, false, flags);
  const std::array agents = {device.agent, device.host};
  check(
      api().hsa_amd_agents_allow_access(agents.size(), agents.data(), nullptr, memory->allocation_),
      "map device memory for the host");
  memory->info.host_pointer = memory->allocation_;
  return memory;
}

std::unique_ptr<Memory> Memory::allocate_managed(const Device& device, uint64_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    base::fail(KEEL_ERROR_OUT_OF_MEMORY, "the host has no ", base::byte_count(size),
               " for managed memory");
  }
  std::shared_ptr<void> storage(start, [size](void* pages) { munmap(pages, size); });
  share_pages(start, size, device.agent);
  std::unique_ptr<Memory> memory(
      new Memory(device, reinterpret_cast<uint64_t>(start), size, start));
  memory->storage_ = std::move(storage);
  memory->allocation_ = start;
  memory->is_managed_ = true;
  return memory;
}

std::unique_ptr<Memory> Memory::reserve(const Device& device, uint64_t size) {
  auto reservation = std::make_unique<Reservation>(device.agent, device.pools.device, size);
  std::unique_ptr<Memory> memory(new Memory(device, reservation->address(), size, nullptr));
  memory->reservation_ = std::move(reservation);
  memory->unsafe_for_hip_ = "growable memory. Copy it to an ordinary buffer first";
  return memory;
}

std::unique_ptr<Memory> Memory::lock(const Device& device, void* pointer, uint64_t size) {
  std::shared_ptr<void> pages = PageLocks::get().acquire(pointer, size);
  std::unique_ptr<Memory> memory(
      new Memory(device, reinterpret_cast<uint64_t>(pages.get()), size, pointer));
  memory->storage_ = std::move(pages);
  return memory;
}

std::unique_ptr<Memory> Memory::borrow(const Device& device, uint64_t address, uint64_t size) {
  hsa_amd_pointer_info_t around{.size = sizeof around};
  check(api().hsa_amd_pointer_info(reinterpret_cast<void*>(address), &around, nullptr, nullptr,
                                   nullptr),
        "find a variable's memory");
  std::unique_ptr<Memory> memory(new Memory(device, address, size, nullptr));
  if (around.type == HSA_EXT_POINTER_TYPE_HSA) memory->allocation_ = around.agentBaseAddress;
  return memory;
}

std::unique_ptr<Memory> Memory::of_variable(const Device& device, uint64_t address, uint64_t size) {
  std::unique_ptr<Memory> memory = borrow(device, address, size);
  if (!device.is_open_to_host) {
    memory->unsafe_for_hip_ =
        "a module's variable, on a GPU without a large BAR. Copy it to an ordinary buffer first";
  }
  return memory;
}

std::unique_ptr<driver::Memory> Device::import_memory(const keel_native_t& native, uint64_t size) {
  const uint64_t first = native.handles[0] + native.offset;
  hsa_amd_pointer_info_t around{.size = sizeof around};
  const bool known = answered(api().hsa_amd_pointer_info(reinterpret_cast<void*>(first), &around,
                                                         nullptr, nullptr, nullptr));
  const bool is_rocrs = known && around.type != HSA_EXT_POINTER_TYPE_UNKNOWN;
  const auto start = is_rocrs ? reinterpret_cast<uint64_t>(around.agentBaseAddress) : first;
  // ROCr also knows locked memory by its host address, which a GPU cannot use.
  const bool is_reachable =
      is_rocrs
          ? first - start <= around.sizeInBytes && size <= around.sizeInBytes - (first - start)
          : (info.features & KEEL_DRIVER_MANAGED_MEMORY) && are_shared_pages(first, size, agent);
  if (!is_reachable || first < native.offset) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the ", size, " bytes at ", base::hex(first),
               " are not in one of ROCr's allocations, as a GPU sees them");
  }
  if (is_rocrs && around.type == HSA_EXT_POINTER_TYPE_HSA &&
      around.agentOwner.handle != agent.handle) {
    add_agents(around.agentBaseAddress, {agent});
  }
  std::unique_ptr<Memory> memory = Memory::borrow(*this, start, size);
  // From an aligned base, so that the runtime's checks of offsets hold for locked memory too.
  const uint64_t aligned = base::round_down(start, 256);
  memory->info = {
      .size = size, .offset = first - aligned, .device_address = aligned, .native = {aligned}};
  return memory;
}

void Memory::check_lendable() const {
  if (unsafe_for_hip_ && find_hip())
    base::fail(KEEL_ERROR_UNSUPPORTED, "HIP is loaded, and its copies crash on ", unsafe_for_hip_);
}

void Memory::open_to(const Device& user) {
  if (&user == &device || !allocation_) return;
  const std::lock_guard guard(mutex_);
  if (std::ranges::count(users_, user.agent.handle, &hsa_agent_t::handle)) return;
  std::vector<hsa_agent_t> users = users_;
  users.push_back(user.agent);
  is_managed_ ? share_pages(allocation_, info.size, user.agent) : add_agents(allocation_, users);
  users_ = std::move(users);
}

}  // namespace keel::hsa
