// An operation is one entry of a queue, and has one point on the queue's timeline.
#pragma once

#include <memory>
#include <span>

#include "base/prefetch.h"
#include "runtime/command/work.h"
#include "runtime/memory/bounce_ring.h"
#include "runtime/queue/job.h"
#include "runtime/sync/signal.h"

namespace keel::runtime {

// Only kept while there is a trace.
struct Timing {
  Time ready = 0;  // When it was enqueued, and then when its turn came.
  Time started = 0;
  // The timestamps around a batch, which its first operation keeps.
  std::array<uint64_t, 2> device{};
  std::array<keel_driver_command_t, 2> commands{};
};

struct Operation : Work {
  enum class Type : uint8_t {
    kCommand,   // `command`, which may be nothing; or `nodes`, if there are any.
    kUpload,    // From `host` to a part of `ring`, then `command`.
    kDownload,  // `command`, then from a part of `ring` to `host`.
    kWait,      // For `value` on `signal`. Has a `command` if the vendor does the waiting.
    kSignal,    // Raises `signal` to `value`, and is one of its raisers.
    kJob,       // `owner` is a Job.
    kLoan,      // Stands for foreign work while the caller has the stream.
  };

  bool can_join_batch() const {
    return (type == Type::kCommand || type == Type::kUpload) && !heavy &&
           command.type != KEEL_DRIVER_NOTHING;
  }

  Job& job() const { return static_cast<Job&>(*owner); }
  void set_job(std::string_view job_name, Ref<Job> job) {
    type = Type::kJob;
    name = job_name;
    owner = std::move(job);
  }

  void reset() {
    clear();
    nodes = {};
    commands_sent = 0;
    ends_batch = false;
    if (type == Type::kCommand) return;
    if (type == Type::kSignal) signal->remove_raiser();
    type = Type::kCommand;
    signal = {};
    owner = {};
  }

  Type type = Type::kCommand;
  bool ends_batch = false;     // As it was planned.
  uint32_t commands_sent = 0;  // The batch's share of the window, on its last operation. Else 0.
  uint32_t batch_place = 0;    // With `checked`: where its batch copies the guard to.
  Operation* next = nullptr;
  uint64_t point = 0;
  // Once started: it has finished when the driver reports this value. Until then, for a wait: the
  // other queue's batch that ends it, or 0 if that was not known.
  uint64_t batch = 0;
  // A graph's commands, if the driver has no graphs of its own.
  std::span<const keel_driver_command_t* const> nodes;
  HostBox host{};
  BounceRing* ring = nullptr;
  uint8_t* bounce = nullptr;  // The part, once the operation has started.
  Ref<Signal> signal;
  uint64_t value = 0;
  std::unique_ptr<Timing> timing;
  Ref<RefCounted> owner;  // The job, or the queue that the vendor waits for.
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
    // The vendor's calls push the spares out of the processor's cache.
    if (spare_) {
      spare_->prefetch_contents();
      if (spare_->next) base::prefetch(spare_->next, sizeof(Operation));
    }
    operation.next = nullptr;
    operation.take_references(oldest_ ? newest_ : nullptr);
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
