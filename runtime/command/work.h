// A command as the driver takes it, with the storage that it points to and the objects that it
// keeps alive.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "base/arithmetic.h"
#include "base/prefetch.h"
#include "keel/driver.h"
#include "keel/operation.h"
#include "runtime/memory/growable.h"

namespace keel::runtime {

// A copy or fill of this many bytes is heavy.
constexpr uint64_t kHeavyBytes = base::kMebibyte;

class Kernel;

// What a launch with services or an indirect grid needs from its queue. Either can fail the queue
// while the launch runs, so the queue checks on it afterwards.
struct Checked {
  const Kernel* kernel = nullptr;
  bool has_services = false;        // The queue gives the last argument.
  bool services_are_bound = false;  // That is a binding, and not an address.
  bool sets_guard = false;
  keel_print_t print = nullptr;
  keel_host_call_t call = nullptr;
  void* user_data = nullptr;
  const uint8_t* grid_on_host = nullptr;  // For a grid in memory that the vendor does not know.
};

// A queue reuses these, so their vectors soon stop allocating.
class Work {
 public:
  Work() = default;
  Work(const Work&) = delete;
  ~Work() { clear(); }

  // `hold` and `use` only list the object. The caller keeps it alive until `take_references`.
  void hold(RefCounted& object) { held_.push_back(&object); }
  // The command is sure to touch `size` bytes from `start`, so they must be committed.
  void use(Allocation& allocation, uint64_t start = 0, uint64_t size = 0) {
    allocation.note_use_by(queue);
    hold(allocation);
    if (allocation.is_growable) [[unlikely]]
      use_growable({&Growable::from(allocation), start, size});
  }

  // Takes a reference to each object. Work that ends no earlier than `previous` can take over the
  // references that they share, which spares a chain of launches its atomic operations.
  void take_references(Work* previous = nullptr) noexcept {
    const size_t searched = previous ? std::min(previous->held_.size(), kMostSearched) : 0;
    for (size_t index = 0; index < held_.size(); ++index) {
      size_t at = index < searched && previous->held_[index] == held_[index] ? index : 0;
      while (at < searched && previous->held_[at] != held_[index]) ++at;
      at < searched ? void(previous->held_[at] = nullptr) : held_[index]->retain();
    }
    has_references_ = true;
  }

  // Becomes the same command as `other`, which must outlive it.
  void copy_from(const Work& other) {
    command = other.command;
    heavy = other.heavy;
    name = other.name;
    checked = other.checked;
    packed = other.packed;
    arguments = other.arguments;
    indirect = other.indirect;
    if (command.type == KEEL_DRIVER_LAUNCH) point_launch_to_contents();
  }

  void point_launch_to_contents() {
    keel_driver_launch_t& launch = command.launch;
    launch.packed = packed.data();
    launch.packed_size = packed.size();
    launch.arguments = arguments.data();
    launch.argument_count = arguments.size();
    launch.indirect = indirect.data();
    launch.indirect_count = indirect.size();
  }

  void prefetch_contents() const {
    __builtin_prefetch(packed.data());
    __builtin_prefetch(held_.data());
    base::prefetch(arguments.data(), arguments.size() * sizeof(arguments[0]));
  }

  void clear() noexcept {
    command.type = KEEL_DRIVER_NOTHING;
    command.guard = {};
    heavy = false;
    checked.reset();
    for (RefCounted* object : held_) {
      if (object && has_references_) object->release();
    }
    held_.clear();
    leases_.clear();
    has_references_ = false;
  }

  keel_driver_command_t command{};
  // Heavy work may run for long, or talk to the host. It gets a batch of its own, which costs it
  // little. So it does not wait to be sent, and earlier points are seen to finish without it.
  bool heavy = false;
  std::string_view name;  // Of a launch's kernel, or of a job.
  QueueId queue = kNoQueue;
  std::optional<Checked> checked;
  std::vector<uint8_t> packed;
  std::vector<keel_driver_argument_t> arguments;
  std::vector<keel_driver_memory_t*> indirect;
  // Only for work in a graph. That must not keep pages for ever, so each replay takes the leases.
  std::vector<GrowableUse> growable_uses;

 private:
  static constexpr size_t kMostSearched = 16;

  [[gnu::noinline]] void use_growable(const GrowableUse& use) {
    queue == kNoQueue ? growable_uses.push_back(use) : leases_.push_back(use.lease());
  }

  std::vector<RefCounted*> held_;
  std::vector<Growable::Lease> leases_;
  bool has_references_ = false;
};

}  // namespace keel::runtime
