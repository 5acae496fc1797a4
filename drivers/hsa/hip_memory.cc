#include "drivers/hsa/hip_memory.h"

#include <atomic>
#include <cstdlib>
#include <string>
#include <thread>

#include "base/shared_library.h"

namespace keel::hsa {
namespace {

// Keel's first call may start HIP, whose exit handlers then run before the one that stops Keel's
// threads. So an exit handler that precedes HIP's ends the calls to it.
std::atomic<bool> hip_is_exiting = false;
std::atomic<int> running_hip_calls = 0;

void end_hip_calls() {
  hip_is_exiting = true;
  for (int round = 0; round < 2000 && running_hip_calls > 0; ++round)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// Each function gives 0 for success.
class HipAllocator {
 public:
  static std::optional<HipAllocator> find() {
    const auto loaded = find_hip();
    if (!loaded) return std::nullopt;
    return HipAllocator(base::SharedLibrary(std::string(loaded->path()), ""));
  }

  void* allocate(const std::string& bus_id, uint64_t size) const {
    void* start = nullptr;
    on_own_thread(bus_id, [&] {
      if (malloc_(&start, size) != 0) start = nullptr;
    });
    return start;
  }

  void free(const std::string& bus_id, void* start) const {
    on_own_thread(bus_id, [&] { free_(start); });
  }

 private:
  explicit HipAllocator(const base::SharedLibrary& library) {
    library.bind(find_device_, "hipDeviceGetByPCIBusId");
    library.bind(set_device_, "hipSetDevice");
    library.bind(exchange_capture_mode_, "hipThreadExchangeStreamCaptureMode");
    library.bind(malloc_, "hipMalloc");
    library.bind(free_, "hipFree");
  }

  // HIP keeps a device, a last error and a capture mode for each thread. The caller's must stay.
  void on_own_thread(const std::string& bus_id, const auto& call) const {
    const auto run = [&] {
      int relaxed = 2;  // Otherwise these calls spoil any capture of a graph in the process.
      int device = 0;
      ++running_hip_calls;
      if (!hip_is_exiting && exchange_capture_mode_(&relaxed) == 0 &&
          find_device_(&device, bus_id.c_str()) == 0 && set_device_(device) == 0) {
        call();
      }
      --running_hip_calls;
    };
    std::thread(run).join();
  }

  int (*find_device_)(int* device, const char* bus_id) = nullptr;
  int (*set_device_)(int device) = nullptr;
  int (*exchange_capture_mode_)(int* mode) = nullptr;
  int (*malloc_)(void** start, size_t size) = nullptr;
  int (*free_)(void* start) = nullptr;
};

}  // namespace

std::optional<base::LoadedLibrary> find_hip() {
  return base::LoadedLibrary::find(
      [](const auto& it) { return it.file_name().starts_with("libamdhip64"); });
}

std::shared_ptr<void> allocate_through_hip(std::string_view physical_id, uint64_t size) {
  const std::optional<HipAllocator> hip = HipAllocator::find();
  if (!hip) return nullptr;
  const std::string bus_id(physical_id.substr(std::string_view("pci:").size()));
  void* start = hip->allocate(bus_id, size);
  if (!start) return nullptr;
  [[maybe_unused]] static const int kRegistered = std::atexit(end_hip_calls);
  return {start, [hip = *hip, bus_id](void* memory) {
            try {
              hip.free(bus_id, memory);
            } catch (const std::exception&) {
              return;  // With no thread to be had, the memory stays allocated.
            }
          }};
}

}  // namespace keel::hsa
