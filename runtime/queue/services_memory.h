// The device memory behind a queue's KEEL_SERVICES, and the queue's guard.
//
// A launch that runs alone gets a header of its own, which is set up just before. A launch in a
// batch gets one of many that were set up beforehand. These overlap each other and the space for
// records, which does no harm: a launch writes nothing until it has something to report, and then
// it sets the guard, so that no other runs until the headers have been restored. Some kernels find
// the guard for themselves, so the word that leads to it has a copy beyond all records.
//
//   | headers for batches, a few words apart | a lone launch's header | records | copies | guard |
//
// All positions are in 32-bit words from the start.
#pragma once

#include <span>
#include <vector>

#include "keel/kernel.h"
#include "runtime/memory/buffer.h"
#include "runtime/memory/staging.h"

namespace keel::runtime {

constexpr uint64_t kMailboxSlotWords = 16;
constexpr uint64_t kMailboxBytes = KEEL_SLOTS * kMailboxSlotWords * sizeof(uint64_t);

class ServicesMemory {
 public:
  // How many launches in batches can be told apart.
  static constexpr uint32_t kPlaces = 1024;
  // What one launch can reach, from its header on.
  static constexpr uint32_t kLaunchWords = KEEL_WORD_RECORDS + KEEL_RECORD_WORDS;

  // Blocks.
  explicit ServicesMemory(Device& device);

  const Allocation& allocation() const { return *buffer_->allocation; }
  uint32_t lone_header() const { return lone_header_; }
  // Each place has a header for each number of dimensions, since the header tells that number.
  static constexpr uint32_t header_at(uint32_t place, uint32_t dimensions) {
    return (3 * place + dimensions - 1) * kHeaderSpacing;
  }

  // A launch sets the guard to the distance from its header to the guard.
  keel_driver_guard_t guard() const;
  uint32_t own_value(uint32_t header) const { return guard_word() - header; }
  uint32_t header_of(uint32_t own_value) const { return guard_word() - own_value; }
  // The command that copies the guard to a place's word on the host, and what it last gave. With
  // one word for all, a later batch could be halfway through writing it.
  const keel_driver_command_t& guard_download(uint32_t place) const { return downloads_[place]; }
  uint32_t downloaded_guard(uint32_t place) const {
    return reinterpret_cast<const uint32_t*>(downloaded_->host)[place];
  }

  // These block. The words are valid until the lane's next use.
  std::span<const uint32_t> read(Lane& lane, uint32_t position, uint32_t count) const;
  // Gives `count` zeros for the caller to change, and then uploads them.
  void write(Lane& lane, uint32_t position, uint32_t count, auto change) const {
    const std::span words(reinterpret_cast<uint32_t*>(lane.wait_for_slot(1, {}).bytes), count);
    std::ranges::fill(words, 0);
    change(words);
    lane.start_upload(1, region_of(position, count), {words.size_bytes(), 1, 1});
  }
  // Undoes what a launch has written to these words, and clears the guard.
  void restore(Lane& lane, uint32_t position, uint32_t count) const;

 private:
  static constexpr uint32_t kHeaderSpacing = 16;
  static constexpr uint32_t kGuardWords = 4;

  uint32_t guard_word() const {
    return lone_header_ == 0 ? kLaunchWords : lone_header_ + KEEL_WORD_GUARD_COPY + kHeaderSpacing;
  }
  keel_driver_region_t region_of(uint32_t position, uint32_t count) const;

  const uint32_t lone_header_;
  Ref<Buffer> buffer_;
  Ref<Allocation> downloaded_;  // Null on a device without guards.
  std::vector<keel_driver_command_t> downloads_;
};

}  // namespace keel::runtime
