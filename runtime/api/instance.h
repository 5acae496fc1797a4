// One user's view of Keel: its drivers, devices and queues, and their shutdown.
//
// Several libraries in a process can each have an instance. They share the drivers, the physical
// devices and the threads, but one's shutdown does not affect another's work.
#pragma once

#include <atomic>
#include <deque>
#include <vector>

#include "keel/instance.h"
#include "runtime/device/device.h"
#include "runtime/device/driver.h"
#include "runtime/queue/queue.h"

namespace keel::runtime {

class Instance final : public InstanceState, public Handle<Instance, keel_instance_t> {
 public:
  static constexpr const char* kNoun = "instance";

  static Instance& of(const Device& device) { return static_cast<Instance&>(device.instance); }

  // `names` is a list as in keel_instance_desc_t.
  explicit Instance(const char* names);
  Instance(Driver& driver, PhysicalDevice& imported);

  // Null gives the default device.
  Device& find_device(const char* id);
  void shut_down(Time deadline);

  std::vector<Driver*> drivers;
  std::deque<Device> devices;
  QueueSet queues;

 private:
  ~Instance() override { stop_using_workers(); }

  void stop_using_workers();
  // Gives those that are still busy.
  std::vector<Ref<Queue>> close_idle_queues();
  bool wait_until_idle(Time deadline);
  std::string describe_devices() const;

  const bool imported_ = false;
  std::atomic<bool> uses_workers_{true};
};

}  // namespace keel::runtime
