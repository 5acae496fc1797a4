// Where the compiler cannot see all that a kernel calls, as at -O0, it lists every service. Such a
// kernel cannot be refused for one that is missing. It gets an address that faults instead, and
// from which the fault's message tells the service.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace keel::hsa {

enum class Service { kHostcalls, kGridSynchronisation, kDeviceLaunches };

// A page that nobody can touch.
uint64_t faulting_address(Service service);
std::optional<Service> service_at(uint64_t page);

// What a kernel takes the service's hidden argument for, and why it cannot have it.
std::string_view describe(Service service);

}  // namespace keel::hsa
