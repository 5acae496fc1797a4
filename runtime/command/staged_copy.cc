#include "runtime/command/staged_copy.h"

#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <optional>
#include <span>

#include "runtime/command/copy_team.h"
#include "runtime/command/pieces.h"
#include "runtime/memory/device_memory.h"

namespace keel::runtime {
namespace {

// One core's memcpy is several times slower than the bus, and eight fill it.
constexpr uint64_t kMostThreads = 8;
// Up to here, the threads share one lane, since each further lane needs vendor calls of its own.
constexpr uint64_t kMostForOneLane = 16 * base::kMebibyte;

uint64_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : kMostThreads;
}

// Waking a thread takes about as long as copying half a MiB.
uint64_t threads_for(uint64_t bytes) {
  return std::min({base::divide_up(bytes, base::kMebibyte / 2), kMostThreads, usable_cores()});
}

// The host copies one piece while the device copies another, so there should be at least two.
uint64_t piece_bytes(uint64_t bytes) {
  return std::clamp(base::round_up(bytes / 2, 64 * base::kKibibyte), base::kMebibyte / 2,
                    Lane::kSlotBytes);
}

// Null if the host can use this side directly.
PhysicalDevice* device_of(const CopySide& side) {
  return side.host || side.file ? nullptr : side.allocation->physical;
}

class StagedCopy {
 public:
  StagedCopy(const Copy& copy, PhysicalDevice& physical)
      : copy_(copy),
        physical_(physical),
        threads_(threads_for(copy.bytes())),
        lanes_(copy.bytes() > kMostForOneLane || copy.source.file || copy.target.file ? threads_
                                                                                      : 1),
        pieces_(copy.extent, piece_bytes(copy.bytes() / lanes_)) {}

  void run() {
    helping_ = lanes_ - 1;
    for (uint64_t index = 0; index + 1 < lanes_; ++index) {
      helpers_[index].copy = this;
      physical_.copy_helpers.post(helpers_[index]);
    }
    work(true);
    // Those that have not started may be behind other copies' helpers, and have nothing left to do.
    uint64_t withdrawn = 0;
    for (Helper& helper : std::span(helpers_).first(lanes_ - 1))
      withdrawn += physical_.copy_helpers.withdraw(helper);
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
      const base::RunOn nearby = physical_.run_nearby(threads_);
      copy_pieces(lanes[0].get(), lanes[1].get());
    } catch (...) {
      if (!begun) return;
      next_piece_ = pieces_.count();
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = base::current_failure();
    }
  }

  std::optional<Piece> start_next_piece(Lane* from, int slot) {
    const uint64_t index = next_piece_++;
    if (index >= pieces_.count()) return std::nullopt;
    const Piece piece = pieces_[index];
    if (from) from->start_download(slot, copy_.source.region(piece.position), piece.extent);
    return piece;
  }

  void copy_pieces(Lane* from, Lane* to) {
    CopyTeam team(physical_, threads_ - lanes_);
    int slot = 0;
    for (std::optional<Piece> piece = start_next_piece(from, slot); piece; slot ^= 1) {
      const Piece present = *std::exchange(piece, start_next_piece(from, slot ^ 1));
      const Extent &position = present.position, &extent = present.extent;
      const auto box_of = [&](const CopySide& side, Lane* lane) {
        return lane ? lane->wait_for_slot(slot, extent) : side.host_box(position);
      };
      const CopySide &source = copy_.source, &target = copy_.target;
      if (source.file) {
        source.file->read(source.offset + position[0], box_of(target, to).bytes, extent[0]);
      } else if (target.file) {
        target.file->write(target.offset + position[0], box_of(source, from).bytes, extent[0]);
      } else {
        team.copy(box_of(source, from), box_of(target, to), extent,
                  to ? Reader::kDevice : Reader::kHost);
      }
      if (to) to->start_upload(slot, target.region(position), extent);
    }
    if (to) to->wait_for_slot(slot ^ 1, {});
  }

  const Copy& copy_;
  PhysicalDevice& physical_;
  const uint64_t threads_;
  const uint64_t lanes_;  // As many as there are threads, or one.
  const Pieces pieces_;
  std::atomic<uint64_t> next_piece_{0};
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
