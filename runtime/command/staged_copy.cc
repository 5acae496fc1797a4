#include "runtime/command/staged_copy.h"

#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <optional>
#include <span>

#include "runtime/memory/device_memory.h"

namespace keel::runtime {
namespace {

// One core's memcpy is several times slower than the bus, and eight fill it.
constexpr uint64_t kMostThreads = 8;

uint64_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : kMostThreads;
}

// Null if the host can use this side directly.
PhysicalDevice* device_of(const CopySide& side) {
  return side.host ? nullptr : side.allocation->physical;
}

struct Piece {
  Extent position;
  Extent extent;
};

// Hands out boxes that fit a slot.
class Pieces {
 public:
  explicit Pieces(const Extent& whole) : whole_(whole) {
    uint64_t room = Lane::kSlotBytes;
    for (size_t axis = 0; axis < 3; ++axis) {
      step_[axis] = std::clamp<uint64_t>(room, 1, whole[axis]);
      counts_[axis] = base::divide_up(whole[axis], step_[axis]);
      room /= whole[axis];
    }
  }

  uint64_t count() const { return volume(counts_); }
  void abandon() { next_ = count(); }

  std::optional<Piece> take() {
    uint64_t index = next_.fetch_add(1);
    if (index >= count()) return std::nullopt;
    Piece piece{};
    for (size_t axis = 0; axis < 3; index /= counts_[axis++]) {
      piece.position[axis] = index % counts_[axis] * step_[axis];
      piece.extent[axis] = std::min(step_[axis], whole_[axis] - piece.position[axis]);
    }
    return piece;
  }

 private:
  const Extent whole_;
  Extent step_{};
  Extent counts_{};
  std::atomic<uint64_t> next_{0};
};

class StagedCopy {
 public:
  StagedCopy(const Copy& copy, PhysicalDevice& physical)
      : copy_(copy), group_(physical.copy_helpers), pieces_(copy.extent) {}

  void run() {
    const uint64_t threads =
        std::min({kMostThreads, usable_cores(), base::divide_up(pieces_.count(), 2)});
    helping_ = threads - 1;
    for (uint64_t index = 0; index + 1 < threads; ++index) {
      helpers_[index].copy = this;
      group_.post(helpers_[index]);
    }
    work(true);
    // Those that have not started may be behind other copies' helpers, and have nothing left to do.
    uint64_t withdrawn = 0;
    for (Helper& helper : std::span(helpers_).first(threads - 1))
      withdrawn += group_.withdraw(helper);
    std::unique_lock lock(mutex_);
    helping_ -= withdrawn;
    mutex_.wait(finished_, [&] { return helping_ == 0; });
    if (failure_) throw Failure(*failure_);
  }

 private:
  struct Helper final : Task {
    void run() noexcept override {
      copy->work(false);
      const std::lock_guard lock(copy->mutex_);
      --copy->helping_;
      copy->finished_.notify_one();
    }

    StagedCopy* copy = nullptr;
  };

  // The `essential` thread does the whole copy if no other gets a lane.
  void work(bool essential) noexcept {
    const ExitGuard exit_guard;
    bool begun = essential;
    try {
      if (!exit_guard) fail(KEEL_ERROR_SHUT_DOWN, "the process is exiting");
      std::array<Staging::Lease, 2> lanes;
      std::array<PhysicalDevice*, 2> devices = {device_of(copy_.source), device_of(copy_.target)};
      // In one order everywhere, so that two copies cannot each hold what the other waits for.
      const bool swapped = std::less<>()(devices[1], devices[0]);
      for (const bool side : {swapped, !swapped}) {
        if (!devices[side]) continue;
        lanes[side] = DeviceMemory::of(*devices[side]).staging.lease(essential);
        if (!lanes[side]) return;
      }
      begun = true;
      copy_pieces(lanes[0].get(), lanes[1].get());
    } catch (...) {
      if (!begun) return;
      pieces_.abandon();
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = base::current_failure();
    }
  }

  std::optional<Piece> start_next_piece(Lane* from, int slot) {
    const std::optional<Piece> piece = pieces_.take();
    if (piece && from)
      from->start_download(slot, copy_.source.region(piece->position), piece->extent);
    return piece;
  }

  void copy_pieces(Lane* from, Lane* to) {
    int slot = 0;
    for (std::optional<Piece> piece = start_next_piece(from, slot); piece; slot ^= 1) {
      const auto [position, extent] = *std::exchange(piece, start_next_piece(from, slot ^ 1));
      copy_box(from ? from->wait_for_slot(slot, extent) : copy_.source.host_box(position),
               to ? to->wait_for_slot(slot, extent) : copy_.target.host_box(position), extent);
      if (to) to->start_upload(slot, copy_.target.region(position), extent);
    }
    if (to) to->wait_for_slot(slot ^ 1, {});
  }

  const Copy& copy_;
  TaskGroup& group_;
  Pieces pieces_;
  std::array<Helper, kMostThreads - 1> helpers_;
  Mutex<kStagedCopyLock> mutex_;  // Guards the rest.
  std::condition_variable finished_;
  uint64_t helping_ = 0;
  std::optional<Failure> failure_;
};

}  // namespace

void run_staged(const Copy& copy, PhysicalDevice& physical) {
  PhysicalDevice* const device = device_of(copy.source);
  if (!device || device != device_of(copy.target)) return StagedCopy(copy, physical).run();
  // Both sides are on one device, so one lane copies directly. Leasing two could deadlock.
  const ExitGuard exit_guard;
  device->check_usable();
  const Staging::Lease lane = DeviceMemory::of(*device).staging.lease(true);
  lane->start(0, copy_command(copy.source.region(), copy.target.region(), copy.extent));
  lane->wait_for_slot(0, {});
}

}  // namespace keel::runtime
