#include "runtime/queue/services_memory.h"

#include "runtime/memory/allocate.h"
#include "runtime/memory/device_memory.h"

namespace keel::runtime {

ServicesMemory::ServicesMemory(Device& device)
    : lone_header_(device.physical.has(KEEL_DRIVER_GUARDS) ? header_at(kPlaces, 1) + KEEL_WORD_TURNS
                                                           : 0) {
  // The word that tells a header's own value must not be one that another header has a use for.
  static_assert(KEEL_WORD_GUARD % kHeaderSpacing >= KEEL_WORD_FAILURE);
  static_assert(KEEL_WORD_GUARD_COPY >= header_at(kPlaces, 1) + KEEL_WORD_TURNS + kLaunchWords);
  const keel_buffer_desc_t desc{sizeof(desc), 0, sizeof(uint32_t) * (guard_word() + kGuardWords)};
  buffer_ = allocate_buffer(device, &desc, kNoQueue);
  if (lone_header_ == 0) return;
  DeviceMemory& memory = DeviceMemory::of(device.physical);
  const Extent word = {sizeof(uint32_t), 1, 1};
  downloaded_ = memory.allocate_bounce_buffer(kPlaces * word[0]);
  downloads_.resize(kPlaces);
  for (uint32_t place = 0; place < kPlaces; ++place) {
    const uint64_t offset = downloaded_->offset + place * word[0];
    downloads_[place] = copy_command(region_of(guard_word(), 1),
                                     tight_region(downloaded_->memory, offset, word), word);
  }
  const ExitGuard exit_guard;
  device.physical.check_usable();
  const Staging::Lease lane = memory.staging.lease_extra();
  write(*lane, KEEL_WORD_GUARD_COPY, lone_header_ + 1, [&](std::span<uint32_t> words) {
    for (uint32_t header = 0; header < lone_header_; header += kHeaderSpacing)
      words[header] = own_value(header);
  });
  restore(*lane, 0, lone_header_);
}

keel_driver_guard_t ServicesMemory::guard() const {
  const keel_driver_region_t region = region_of(guard_word(), kGuardWords);
  return {region.memory, region.offset};
}

keel_driver_region_t ServicesMemory::region_of(uint32_t position, uint32_t count) const {
  return tight_region(allocation().memory, allocation().offset + sizeof(uint32_t) * position,
                      {sizeof(uint32_t) * count, 1, 1});
}

std::span<const uint32_t> ServicesMemory::read(Lane& lane, uint32_t position,
                                               uint32_t count) const {
  lane.start_download(0, region_of(position, count), {sizeof(uint32_t) * count, 1, 1});
  return {reinterpret_cast<const uint32_t*>(lane.wait_for_slot(0, {}).bytes), count};
}

void ServicesMemory::restore(Lane& lane, uint32_t position, uint32_t count) const {
  write(lane, position, std::min(count, lone_header_ - position), [&](std::span<uint32_t> words) {
    for (uint32_t at = position; uint32_t& word : words) {
      if (at % kHeaderSpacing == KEEL_WORD_DIMENSIONS) word = at / kHeaderSpacing % 3 + 1;
      if (at % kHeaderSpacing == KEEL_WORD_GUARD % kHeaderSpacing)
        word = own_value(at - KEEL_WORD_GUARD);
      ++at;
    }
  });
  const keel_driver_guard_t place = guard();
  lane.wait_for_slot(0, {});
  lane.start(0,
             {.type = KEEL_DRIVER_FILL, .fill = {place.memory, place.offset, sizeof(uint32_t), 1}});
  lane.wait_for_slot(0, {});
}

}  // namespace keel::runtime
