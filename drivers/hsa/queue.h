// Turns batches of commands into runs of AQL packets and DMA copies.
#pragma once

#include "drivers/hsa/kernarg.h"
#include "drivers/hsa/packets.h"
#include "drivers/hsa/timeline.h"
#include "drivers/support/driver.h"

namespace keel::hsa {

class Queue final : public driver::Queue {
 public:
  static constexpr uint32_t kBatchSize = 256;
  static constexpr uint32_t kWindow = 1024;

  Queue(Device& device, bool urgent, std::optional<hsa_queue_t*> borrowed = {});

  void submit(driver::Commands commands, uint64_t value) override;
  void poll(uint64_t& reached) override { timeline_.poll(reached); }
  void drain() override { timeline_.drain(); }
  uint64_t begin_native() override;

 private:
  // One side of a DMA copy. `gpu` is null for host memory.
  struct Side {
    uint64_t address;
    const Device* gpu;
  };

  void encode(const driver::Command& command);
  void launch(const keel_driver_launch_t& launch);
  void launch_cooperatively(const keel_driver_launch_t& launch);
  void add_kernel(const keel_driver_launch_t& launch, const Ring& ring);
  void copy(const keel_driver_copy_t& copy);
  void fill(const keel_driver_fill_t& fill);
  void wait(const keel_driver_wait_t& wait);

  // The run to add packets to. A new one first waits for a DMA copy that came just before.
  Packets& run();
  void await(std::shared_ptr<Marker> marker);
  void send_run(uint64_t* timestamp = nullptr);
  // Closes `packets_`, which `step` then stands for.
  void publish(Ring& ring, StepNode step);
  void send_dma(Side target, Side source, uint64_t size);

  Device& device_;
  KernargRing kernarg_;
  Timeline timeline_;
  Packets packets_;
  std::vector<std::shared_ptr<Marker>> awaited_;  // By `packets_`.
};

}  // namespace keel::hsa
