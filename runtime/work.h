// One checked launch, copy or fill, with all that it points to and keeps alive.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/prefetch.h"
#include "keel/driver.h"
#include "runtime/allocation.h"

namespace keel::runtime {

// Reused, so that its vectors stop allocating.
class Work {
 public:
  Work() = default;
  Work(const Work&) = delete;
  ~Work() { clear(); }

  // These two only take note. The caller keeps the object alive until `secure`.
  void hold(base::RefCounted& object) { held_.push_back(&object); }
  void use(Allocation& allocation) {
    allocation.note_use_by(queue);
    hold(allocation);
  }

  // Takes a reference to each object. Work that ends no earlier than `previous` can take over the
  // references that they share, which spares a chain of launches its atomic operations.
  void secure(Work* previous = nullptr) noexcept {
    const size_t searched = previous ? std::min(previous->held_.size(), kMostSearched) : 0;
    for (size_t index = 0; index < held_.size(); ++index) {
      size_t at = index < searched && previous->held_[index] == held_[index] ? index : 0;
      while (at < searched && previous->held_[at] != held_[index]) ++at;
      at < searched ? void(previous->held_[at] = nullptr) : held_[index]->retain();
    }
    secured_ = true;
  }

  void prefetch_contents() const {
    __builtin_prefetch(packed.data());
    __builtin_prefetch(held_.data());
    base::prefetch(arguments.data(), arguments.size() * sizeof(arguments[0]));
  }

  void clear() noexcept {
    command.type = KEEL_DRIVER_NOTHING;
    heavy = false;
    for (base::RefCounted* object : held_) {
      if (object && secured_) object->release();
    }
    held_.clear();
    secured_ = false;
  }

  keel_driver_command_t command{};
  // It may run long, or talk to the host. It gets a batch of its own, which costs it little, so
  // that it neither waits to be sent nor delays the news of earlier points.
  bool heavy = false;
  std::string_view name;  // Of a launch's kernel, or of a job.
  QueueId queue = kNoQueue;
  std::vector<uint8_t> packed;
  std::vector<keel_driver_argument_t> arguments;
  std::vector<keel_driver_memory_t*> indirect;

 private:
  static constexpr size_t kMostSearched = 16;

  std::vector<base::RefCounted*> held_;
  bool secured_ = false;
};

}  // namespace keel::runtime
