// Records what is enqueued on a queue as a graph, in place of running it.
//
// A capture belongs to its queue, and so takes the calls of every thread. Each operation becomes a
// node that depends on the one before, which keeps the queue's order. The queue itself sees none of
// this: it has no new points, and goes on with the work that it already had.
#pragma once

#include <optional>

#include "runtime/graph/capture_memory.h"
#include "runtime/graph/graph.h"

namespace keel::runtime {

class Capture final : public RefCounted {
 public:
  // Gives the queue's capture to one thread at a time. Empty if the queue has none, as when another
  // thread has just ended it. Throws the failure of a queue that has failed.
  class Locked {
   public:
    explicit Locked(Queue& queue);

    explicit operator bool() const { return capture_ && capture_->graph_; }
    Capture* operator->() const { return capture_.get(); }

   private:
    const Ref<Capture> capture_;
    std::unique_lock<Mutex<kCaptureLock>> lock_;
  };

  static void begin(Queue& queue);
  // After either of these the queue no longer captures, even if they throw.
  static Ref<Graph> end(Queue& queue);
  static void discard(Queue& queue);

  // Throws if the queue captures. `what` names an operation that no graph can hold.
  static void refuse(Queue& queue, const char* what);

  explicit Capture(Device& device) : graph_(make_ref<Graph>(device)), memory_(device) {}

  void add(const keel_launch_t* launch) { add_node({.launch = &required(launch, "the launch")}); }
  void add(const keel_copy_t* copy) { add_node({.copy = &required(copy, "the copy")}); }
  void add(const keel_fill_t* fill) { add_node({.fill = &required(fill, "the fill")}); }
  void add(Graph& replayed);
  // A graph cannot wait. So this only takes a wait that does nothing, and adds no node.
  static void check_wait(const Queue& queue, Signal& signal, uint64_t value);
  Ref<Buffer> allocate(const keel_buffer_desc_t* desc) { return memory_.allocate(desc); }

  uint32_t node_count() const { return last_node_ ? *last_node_ + 1 : 0; }

 private:
  ~Capture() override = default;

  static Ref<Capture> detach_from(Queue& queue);
  void add_node(keel_graph_node_t node);

  Mutex<kCaptureLock> mutex_;  // Guards the rest.
  Ref<Graph> graph_;           // Null once the capture has ended.
  std::optional<uint32_t> last_node_;
  CaptureMemory memory_;
};

}  // namespace keel::runtime
