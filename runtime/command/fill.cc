#include "runtime/command/fill.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/memory/buffer.h"

namespace keel::runtime {

Fill::Fill(const keel_fill_t* given, PhysicalDevice& physical) {
  const auto desc = read_struct(given, "the fill");
  const Buffer& buffer = Buffer::from(desc.buffer);
  buffer.check_belongs_to(physical, "the filled buffer");
  buffer.check_range(desc.offset, desc.size, "the fill");
  uint32_t size = desc.pattern_size;
  if (!std::has_single_bit(size) || size > sizeof(fill.pattern)) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a pattern has 1, 2, 4, 8 or 16 bytes, not ", size);
  }
  const uint8_t* pattern = &required(static_cast<const uint8_t*>(desc.pattern), "the pattern");
  allocation = buffer.allocation.get();
  fill = {allocation->memory, allocation->offset + buffer.offset + desc.offset, desc.size};
  const uint64_t start =
      allocation->kind == KEEL_MEMORY_REGISTERED
          ? reinterpret_cast<uintptr_t>(allocation->host) + buffer.offset + desc.offset
          : fill.offset;
  if (start % size != 0 || fill.size % size != 0) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a fill with a ", size,
         "-byte pattern must start and end at multiples of that: it has ", fill.size,
         " bytes, and starts ", start % size, " past one");
  }
  while (size > 1 && std::equal(pattern, pattern + size / 2, pattern + size / 2)) size /= 2;
  fill.pattern_size = size;
  for (size_t index = 0; index < sizeof(fill.pattern); ++index)
    fill.pattern[index] = pattern[index % size];
}

void Fill::record(Work& work) const {
  if (fill.size == 0) return;
  work.use(*allocation, fill.offset - allocation->offset, fill.size);
  work.command = {.type = KEEL_DRIVER_FILL, .fill = fill};
  work.heavy = fill.size >= kHeavyBytes;
}

void Fill::run_on_host() const {
  for (uint64_t done = 0; done < fill.size; done += sizeof(fill.pattern)) {
    std::memcpy(allocation->host + fill.offset + done, fill.pattern,
                std::min(sizeof(fill.pattern), fill.size - done));
  }
}

}  // namespace keel::runtime
