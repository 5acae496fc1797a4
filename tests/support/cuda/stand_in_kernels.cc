#include "tests/support/cuda/stand_in_kernels.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace keel::stand_in {
namespace {

// Gives a kernel's arguments in order.
struct Arguments {
  template <typename T>
  T next() {
    return *static_cast<T*>(*rest++);
  }

  void** rest;
};

Step stir(Arguments& given) {
  auto* const words = given.next<uint32_t*>();
  const auto value = given.next<uint32_t>();
  const auto count = given.next<uint32_t>();
  return [=] {
    for (uint32_t index = 0; index < count; ++index) words[index] = words[index] * 3 + value;
  };
}

Step copy(Arguments& given) {
  auto* const target = given.next<uint8_t*>();
  const auto size = given.next<uint32_t>();
  given.next<uint32_t>();  // The unit.
  const auto* const source = given.next<uint8_t*>();
  return [=] { std::memcpy(target, source, size); };
}

Step fill(Arguments& given) {
  auto* const target = given.next<uint8_t*>();
  const auto size = given.next<uint32_t>();
  given.next<uint32_t>();  // The unit.
  const std::array halves = {given.next<uint64_t>(), given.next<uint64_t>()};
  return [=] {
    for (uint32_t at = 0; at < size; ++at) target[at] = halves[at / 8 % 2] >> at % 8 * 8;
  };
}

Step set_grid(Arguments& given) {
  auto* const node = given.next<DeviceNode*>();
  const auto* const grid = given.next<uint32_t*>();
  auto* const guard = given.next<uint32_t*>();
  const auto own = given.next<uint32_t>();
  const std::array most = {given.next<uint32_t>(), given.next<uint32_t>(), given.next<uint32_t>()};
  return [=] {
    if (*guard == 0 && !std::equal(grid, grid + 3, most.begin(), std::less_equal())) *guard = own;
    node->is_enabled = *guard == 0 && std::count(grid, grid + 3, 0) == 0;
  };
}

}  // namespace

Step call(const CUfunc_st& function, void** arguments) {
  Arguments given{arguments};
  Step body = function.name.starts_with("keel_copy")       ? copy(given)
              : function.name.starts_with("keel_fill")     ? fill(given)
              : function.name.starts_with("keel_set_grid") ? set_grid(given)
                                                           : stir(given);
  if (!function.has_prologue) return body;
  struct Guard {
    const uint32_t* word;
    uint32_t own;
  };
  return [=, guard = given.next<Guard>()] {
    if (!guard.word || *guard.word == 0 || *guard.word == guard.own) body();
  };
}

}  // namespace keel::stand_in
