#include "drivers/hsa/missing_services.h"

#include <sys/mman.h>

#include <array>
#include <new>

namespace keel::hsa {
namespace {

constexpr uint64_t kPage = 4096;

// In the order of Service.
constexpr auto kDescriptions = std::to_array<std::string_view>({
    "for printf, assert or malloc, which need a bus with PCIe atomics",
    "for synchronising its grid, which needs a launch with KEEL_LAUNCH_COOPERATIVE",
    "for launching kernels from the device, which Keel does not provide",
});

uint64_t first_page() {
  static void* const kPages = [] {
    void* pages =
        mmap(nullptr, kDescriptions.size() * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages != MAP_FAILED ? pages : throw std::bad_alloc();
  }();
  return reinterpret_cast<uint64_t>(kPages);
}

}  // namespace

uint64_t faulting_address(Service service) {
  return first_page() + kPage * static_cast<uint64_t>(service);
}

std::optional<Service> service_at(uint64_t page) {
  const uint64_t index = (page - first_page()) / kPage;
  return index < kDescriptions.size() ? std::optional(static_cast<Service>(index)) : std::nullopt;
}

std::string_view describe(Service service) { return kDescriptions[static_cast<size_t>(service)]; }

}  // namespace keel::hsa
