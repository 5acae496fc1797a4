// An entry in a queue.
#pragma once

#include <memory>
#include <span>

#include "base/prefetch.h"
#include "runtime/box.h"
#include "runtime/signal.h"
#include "runtime/work.h"

namespace keel::runtime {

// Runs on a worker, after all earlier operations and before all later ones. May block and throw.
class Job : public base::RefCounted {
 public:
  explicit Job(TaskGroup& group) : group(group) {}

  virtual void run() = 0;

  TaskGroup& group;
};

// Only while there is a trace.
struct Timing {
  Time ready = 0;  // When it was enqueued, and then when its turn came.
  Time started = 0;
  std::array<uint64_t, 2> device{};
  std::array<keel_driver_command_t, 2> commands{};
};

struct Operation : Work {
  enum class Type : uint8_t {
    kCommand,   // `command`, which may be nothing; or `nodes`, if there are any.
    kUpload,    // From `host` to the bounce buffer, then `command`.
    kDownload,  // `command`, then from the bounce buffer to `host`.
    kWait,      // For `value` on `signal`. Has a `command` if the vendor does the waiting.
    kSignal,    // Raises `signal` to `value`, and is one of its raisers.
    kJob,
    kNative,  // Stands for foreign work while the caller has the stream.
  };

  // Whether it can follow other commands in a batch.
  bool light() const {
    return type == Type::kCommand && !heavy && command.type != KEEL_DRIVER_NOTHING;
  }

  void reset() {
    clear();
    nodes = {};
    commands_sent = 0;
    if (type == Type::kCommand) return;
    if (type == Type::kSignal) signal->remove_raiser();
    type = Type::kCommand;
    signal = {};
    owner = {};
  }

  Type type = Type::kCommand;
  uint32_t commands_sent = 0;
  Operation* next = nullptr;
  uint64_t point = 0;
  // Once started: it has finished when the driver reports this value. Until then, for a wait: the
  // other queue's batch that ends it, or 0 if that was not known.
  uint64_t batch = 0;
  std::span<const keel_driver_command_t* const> nodes;
  HostBox host{};
  Ref<Signal> signal;
  uint64_t value = 0;
  std::unique_ptr<Timing> timing;
  Ref<base::RefCounted> owner;  // The job, or the queue that the vendor waits for.
};

// A queue's unfinished operations, oldest first, and the spare ones that it reuses.
class OperationList {
 public:
  explicit OperationList(QueueId queue) : queue_(queue) {}
  OperationList(const OperationList&) = delete;
  ~OperationList() { shrink(0); }

  Operation* oldest() const { return oldest_; }
  uint64_t size() const { return size_; }

  // The operation that `push` will add.
  Operation& spare() {
    if (!spare_) [[unlikely]] {
      spare_ = new Operation;
      spare_->queue = queue_;
      ++spares_;
    }
    return *spare_;
  }

  Operation& push() {
    Operation& operation = *std::exchange(spare_, spare_->next);
    // After a vendor's calls, they are in no near cache.
    if (spare_) {
      spare_->prefetch_contents();
      if (spare_->next) base::prefetch(spare_->next, sizeof(Operation));
    }
    operation.next = nullptr;
    operation.secure(oldest_ ? newest_ : nullptr);
    (oldest_ ? newest_->next : oldest_) = &operation;
    newest_ = &operation;
    ++size_;
    --spares_;
    return operation;
  }

  void pop() {
    Operation& operation = *std::exchange(oldest_, oldest_->next);
    if (oldest_) base::prefetch(oldest_, sizeof(Operation));
    operation.reset();
    operation.next = std::exchange(spare_, &operation);
    --size_;
    ++spares_;
  }

  void shrink(uint64_t spares) {
    for (; spares_ > spares; --spares_) delete std::exchange(spare_, spare_->next);
  }

 private:
  const QueueId queue_;
  Operation* oldest_ = nullptr;
  Operation* newest_ = nullptr;
  Operation* spare_ = nullptr;
  uint64_t size_ = 0;
  uint64_t spares_ = 0;
};

}  // namespace keel::runtime
