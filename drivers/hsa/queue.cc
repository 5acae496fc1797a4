#include "drivers/hsa/queue.h"

#include <algorithm>
#include <cstring>

#include "drivers/hsa/device.h"
#include "drivers/support/regions.h"

namespace keel::hsa {
namespace {

// Below this, a kernel spares a copy the two handovers between the ring and a DMA engine.
constexpr uint64_t kLeastDmaBytes = 64 << 10;
constexpr uint64_t kFillSeedBytes = 4096;

const Device* gpu_of(const Memory& memory) { return memory.on_host() ? nullptr : &memory.device; }

}  // namespace

Queue::Queue(Device& device, bool urgent, std::optional<hsa_queue_t*> borrowed)
    : device_(device),
      kernarg_(device),
      timeline_(device, urgent, borrowed, kernarg_),
      packets_(device.processor.needs_system_acquires()) {}

void Queue::submit(driver::Commands commands, uint64_t value) {
  timeline_.begin();
  for (const driver::Command* command : commands) {
    if (packets_.full()) send_run();
    if (!command->independent) packets_.separate();
    encode(*command);
  }
  if (!packets_.empty()) send_run();
  timeline_.end(value);
}

// The queue stays on this ring until the batch that ends the bracket.
uint64_t Queue::begin_native() {
  timeline_.begin();
  run().add_fence();
  send_run();
  return reinterpret_cast<uint64_t>(timeline_.ring()->queue());
}

void Queue::encode(const driver::Command& command) {
  switch (command.type) {
    case KEEL_DRIVER_NOTHING:
      return;
    case KEEL_DRIVER_LAUNCH:
      return launch(command.launch);
    case KEEL_DRIVER_COPY:
      return copy(command.copy);
    case KEEL_DRIVER_FILL:
      return fill(command.fill);
    case KEEL_DRIVER_TIMESTAMP:
      return send_run(command.timestamp);
    case KEEL_DRIVER_WAIT:
      return wait(command.wait);
    case KEEL_DRIVER_END_NATIVE:
      return run().add_fence();
    case KEEL_DRIVER_WAIT_NATIVE:
      return run().add_wait({command.native.handle});
    case KEEL_DRIVER_SIGNAL_NATIVE:
      timeline_.ring()->publish(run().close({command.native.handle}));
      packets_.clear();
      return run().add_fence();
    default:
      base::fail(KEEL_ERROR_UNSUPPORTED, "the HSA driver has no command ", command.type);
  }
}

void Queue::launch(const keel_driver_launch_t& launch) {
  if (launch.flags & KEEL_LAUNCH_COOPERATIVE) [[unlikely]]
    return launch_cooperatively(launch);
  run();
  add_kernel(launch, *timeline_.ring());
}

void Queue::add_kernel(const keel_driver_launch_t& launch, const Ring& ring) {
  packets_.add_kernel(
      driver::as<const Kernel>(launch.kernel).encode(launch, kernarg_, ring.queue()));
}

// Two grids that each held half of the GPU would wait for ever. So all cooperative launches go to
// one ring, which ROCr shares among the libraries of the process, and signals order it with ours.
void Queue::launch_cooperatively(const keel_driver_launch_t& launch) {
  Scheduler& scheduler = device_.scheduler;
  const std::shared_ptr<Ring> ring = scheduler.claim_cooperative();
  send_run();
  StepNode node = timeline_.new_step();
  node.front().other_ring = ring;
  const std::shared_ptr<Marker> done = node.front().marker;
  const std::shared_ptr<Marker> before = timeline_.last(/*dma=*/false);
  if (before) await(before);
  if (device_.processor.has_grid_barrier()) {
    uint32_t argument = 0;
    add_kernel(device_.own_kernels()->plan_grid_barrier(launch, argument), *ring);
    packets_.separate();
  }
  add_kernel(launch, *ring);
  if (before) scheduler.add_wait(ring, timeline_.ring(), before);
  scheduler.add_wait(timeline_.ring(), ring, done);
  publish(*ring, std::move(node));
  await(done);
}

void Queue::copy(const keel_driver_copy_t& copy) {
  auto& source = driver::as<Memory>(copy.source.memory);
  auto& target = driver::as<Memory>(copy.target.memory);
  const Device* to = gpu_of(target);
  const Device* from = gpu_of(source);
  // No other GPU's engine can reach growable memory, so its own GPU fetches from a peer.
  if (from && target.is_growable()) from = to;
  const TransferKernels* kernels = device_.transfer_kernels();
  // Within one GPU's memory, kernels are the faster at any size.
  const bool dma =
      !kernels || (from != to && driver::is_linear(copy) && copy.extent[0] >= kLeastDmaBytes);
  // ROCr picks the engine of the source's GPU, or else of the target's.
  const Device& worker = dma && from ? *from : dma && to ? *to : device_;
  source.open_to(worker);
  target.open_to(worker);
  if (dma) {
    driver::for_each_row(copy, [&](uint64_t source_offset, uint64_t target_offset) {
      send_dma({target.address(target_offset), to}, {source.address(source_offset), from},
               copy.extent[0]);
    });
  } else {
    TransferArguments arguments;
    launch(kernels->plan(copy, arguments));
  }
}

void Queue::fill(const keel_driver_fill_t& fill) {
  if (const TransferKernels* kernels = device_.transfer_kernels()) {
    TransferArguments arguments;
    return launch(kernels->plan(fill, arguments));
  }
  // The seed must belong to the copy's step, and not to the run before it.
  if (!packets_.empty()) send_run();
  std::byte* seed = kernarg_.allocate(kFillSeedBytes, 0);
  for (uint64_t at = 0; at < kFillSeedBytes; at += sizeof fill.pattern) {
    std::memcpy(seed + at, fill.pattern, sizeof fill.pattern);
  }
  const auto& memory = driver::as<const Memory>(fill.memory);
  const Side start{memory.address(fill.offset), gpu_of(memory)};
  kernarg_.flush();
  send_dma(start,
           {reinterpret_cast<uint64_t>(seed), device_.arguments_on_device ? &device_ : nullptr},
           std::min(kFillSeedBytes, fill.size));
  for (uint64_t done = kFillSeedBytes; done < fill.size; done *= 2) {
    send_dma({start.address + done, start.gpu}, start, std::min(done, fill.size - done));
  }
}

void Queue::wait(const keel_driver_wait_t& wait) {
  auto [marker, source] = driver::as<Queue>(wait.queue).timeline_.find(wait.value);
  if (!marker) return;
  device_.scheduler.add_wait(timeline_.ring(), std::move(source), marker);
  run();
  await(std::move(marker));
}

Packets& Queue::run() {
  if (packets_.empty()) {
    if (auto copy = timeline_.last(/*dma=*/true)) await(std::move(copy));
  }
  return packets_;
}

void Queue::await(std::shared_ptr<Marker> marker) {
  packets_.add_wait(awaited_.emplace_back(std::move(marker))->signal());
}

void Queue::send_run(uint64_t* timestamp) {
  StepNode node = timeline_.new_step();
  node.front().timestamp = timestamp;
  run();
  publish(*timeline_.ring(), std::move(node));
}

void Queue::publish(Ring& ring, StepNode step) {
  kernarg_.flush();
  ring.publish(packets_.close(step.front().marker->signal()));
  packets_.clear();
  step.front().awaited.swap(awaited_);
  timeline_.add(std::move(step));
}

// Copies that follow each other touch no ring, so they overlap the kernels of other queues.
void Queue::send_dma(Side target, Side source, uint64_t size) {
  if (!packets_.empty()) send_run();
  StepNode node = timeline_.new_step();
  Step& step = node.front();
  step.dma_bytes = size;
  hsa_signal_t before{};
  if (auto last = timeline_.last(/*dma=*/false)) {
    before = step.awaited.emplace_back(std::move(last))->signal();
  }
  // Between two host agents, ROCr would copy with the CPU, which cannot use a GPU's addresses.
  if (!source.gpu && !target.gpu) target.gpu = &device_;
  const auto agent = [&](const Side& side) { return side.gpu ? side.gpu->agent : device_.host; };
  check(api().hsa_amd_memory_async_copy(reinterpret_cast<void*>(target.address), agent(target),
                                        reinterpret_cast<void*>(source.address), agent(source),
                                        size, before.handle ? 1 : 0,
                                        before.handle ? &before : nullptr, step.marker->signal()),
        "start a DMA copy");
  timeline_.add(std::move(node));
}

}  // namespace keel::hsa
