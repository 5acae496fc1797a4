#include "tests/support/amd_gpu/machine.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>

namespace keel::amd_gpu {

using namespace std::chrono_literals;

uint64_t timestamp() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Machine& Machine::get() {
  static Machine& machine = *new Machine;
  return machine;
}

Machine::Machine() {
  memory.expose(events.mailboxes());
  const auto unlock = [] { get().mutex_.unlock(); };
  pthread_atfork([] { get().lock().release(); }, unlock, unlock);
}

void Machine::start() {
  const auto held = lock();
  if (running_) return;
  settings = Settings::from_environment();
  statistics = {};
  host_paths = {};
  running_ = true;
  faulted_nodes_ = 0;
  engine_ = std::thread([this] { run(); });
}

void Machine::stop() {
  {
    const auto held = lock();
    if (!running_) return;
    running_ = false;
  }
  poll_soon();
  engine_.join();
}

std::unique_lock<std::mutex> Machine::lock() {
  ++waiting_for_lock_;
  std::unique_lock held(mutex_);
  --waiting_for_lock_;
  return held;
}

void Machine::poll_soon() { wake_.notify_one(); }

void Machine::read_doorbells() {
  for (const auto& queue : queues) queue->read_doorbell();
}

bool Machine::step_queues() {
  read_doorbells();
  bool busy = false;
  // Newest first, so that a queue which forgot to wait for an older one overtakes it.
  for (const auto& queue : queues) {
    if (queue->suspended || faulted_nodes_ >> queue->node & 1) continue;
    try {
      busy |= queue->step();
    } catch (const MemoryFault& fault) {
      faulted_nodes_ |= 1u << queue->node;
      events.set_memory_fault(queue->node, fault.address);
    }
  }
  return busy;
}

void Machine::run() {
  std::unique_lock held(mutex_);
  uint64_t last_busy = timestamp();
  while (running_) {
    if (!step_queues()) {
      const std::chrono::nanoseconds pause((timestamp() - last_busy) / 8);
      wake_.wait_for(held, std::clamp<std::chrono::nanoseconds>(pause, 10us, 10ms));
      continue;
    }
    last_busy = timestamp();
    if (waiting_for_lock_ != 0) {
      held.unlock();
      while (waiting_for_lock_ != 0) std::this_thread::yield();
      held.lock();
    }
  }
}

}  // namespace keel::amd_gpu
