#include "drivers/vulkan/recording.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "drivers/support/regions.h"
#include "drivers/vulkan/memory.h"

namespace keel::vulkan {
namespace {

constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr VkPipelineStageFlags kTransfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkPipelineStageFlags kIndirect = VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT;
constexpr VkPipelineStageFlags kCondition = VK_PIPELINE_STAGE_CONDITIONAL_RENDERING_BIT_EXT;
constexpr VkPipelineStageFlags kHost = VK_PIPELINE_STAGE_HOST_BIT;
constexpr VkPipelineStageFlags kAll = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
constexpr size_t kRowsAtOnce = 4096;

// This takes as long as a small dispatch, so it is only for kernels that do not read the guard.
bool needs_condition(const driver::Command& command) {
  return command.guard.memory && !command.launch.grid_memory &&
         !driver::as<Kernel>(command.launch.kernel).reads_own_guard;
}

VkPipelineStageFlags stage_of(const driver::Command& command) {
  if (command.type == KEEL_DRIVER_LAUNCH)
    return kCompute | (needs_condition(command) ? kCondition : 0);
  return command.type == KEEL_DRIVER_COPY || command.type == KEEL_DRIVER_FILL ? kTransfer : 0;
}

VkAccessFlags writes_of(VkPipelineStageFlags stages) {
  return (stages & kCompute ? VK_ACCESS_SHADER_WRITE_BIT : 0) |
         (stages & kTransfer ? VK_ACCESS_TRANSFER_WRITE_BIT : 0) |
         (stages & kAll ? VK_ACCESS_MEMORY_WRITE_BIT : 0);
}

VkAccessFlags reads_of(VkPipelineStageFlags stages) {
  return (stages & kCompute ? VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT : 0) |
         (stages & kTransfer ? VK_ACCESS_TRANSFER_READ_BIT : 0) |
         (stages & kIndirect ? VK_ACCESS_INDIRECT_COMMAND_READ_BIT : 0) |
         (stages & kCondition ? VK_ACCESS_CONDITIONAL_RENDERING_READ_BIT_EXT : 0) |
         (stages & kHost ? VK_ACCESS_HOST_READ_BIT : 0) |
         (stages & kAll ? VK_ACCESS_MEMORY_READ_BIT : 0);
}

}  // namespace

Recording::Recording(const Device& device)
    : device_(device),
      vk_(device.vk),
      pool_(vk_, vk_.CreateCommandPool,
            VkCommandPoolCreateInfo{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
                                    device.physical.family},
            "create a command pool"),
      descriptors_(device) {
  const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                         pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  check(vk_.AllocateCommandBuffers(vk_.device, &info, &commands_), "allocate a command buffer");
}

void Recording::begin(VkCommandBufferUsageFlags usage) {
  check(vk_.ResetCommandPool(vk_.device, pool_, 0), "reset a command buffer");
  descriptors_.reset();
  give_back_slots();
  times_.clear();
  bound_ = nullptr;
  unfenced_ = kCompute | kTransfer;  // Whatever went before on the queue.
  const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr, usage};
  check(vk_.BeginCommandBuffer(commands_, &info), "begin a command buffer");
}

void Recording::fence_all() {
  unfenced_ = kAll;
  barrier(kAll);
}

// Barriers chain, so each need only cover the commands on either side of it.
void Recording::barrier(VkPipelineStageFlags next) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes_of(unfenced_),
                                reads_of(next) | writes_of(next)};
  vk_.CmdPipelineBarrier(commands_, std::exchange(unfenced_, next), next, 0, 1, &barrier, 0,
                         nullptr, 0, nullptr);
}

void Recording::record(driver::Commands commands) {
  const bool has_launches =
      std::ranges::count(commands, KEEL_DRIVER_LAUNCH, &driver::Command::type) > 0;
  const auto becomes_launch = [&](const driver::Command& command) {
    return (has_launches || command.guard.memory) && device_.own_kernels.can_transfer(command);
  };
  while (!commands.empty()) {
    size_t count = 0;
    VkPipelineStageFlags stages = 0;
    for (; count == 0 || (count < commands.size() && commands[count]->independent); ++count)
      stages |= becomes_launch(*commands[count]) ? kCompute : stage_of(*commands[count]);
    if (stages != 0) barrier(stages);
    for (const driver::Command* command : commands.first(count)) {
      if (becomes_launch(*command)) {
        launch(device_.own_kernels.transfer(*command));
        continue;
      }
      if (command->type == KEEL_DRIVER_LAUNCH) launch(*command);
      if (command->type == KEEL_DRIVER_COPY) copy(command->copy);
      if (command->type == KEEL_DRIVER_FILL) fill(command->fill);
      if (command->type == KEEL_DRIVER_TIMESTAMP) timestamp(command->timestamp);
    }
    commands = commands.subspan(count);
  }
}

void Recording::end() {
  barrier(kHost);
  check(vk_.EndCommandBuffer(commands_), "end a command buffer");
}

void Recording::launch(const driver::Command& command) {
  const keel_driver_launch_t& given = command.launch;
  const keel_driver_guard_t& guard = command.guard;
  if (given.grid_memory) {
    launch(device_.own_kernels.check_grid(command));
    barrier(kIndirect | kCompute);
    bind(given);
    return vk_.CmdDispatchIndirect(commands_, driver::as<Memory>(guard.memory).buffer(),
                                   guard.offset + sizeof(uint32_t));
  }
  bind(given);
  const bool is_conditional = needs_condition(command);
  if (is_conditional) {
    const VkConditionalRenderingBeginInfoEXT if_zero{
        VK_STRUCTURE_TYPE_CONDITIONAL_RENDERING_BEGIN_INFO_EXT, nullptr,
        driver::as<Memory>(guard.memory).buffer(), guard.offset,
        VK_CONDITIONAL_RENDERING_INVERTED_BIT_EXT};
    vk_.CmdBeginConditionalRenderingEXT(commands_, &if_zero);
  }
  vk_.CmdDispatch(commands_, given.grid[0], given.grid[1], given.grid[2]);
  if (is_conditional) vk_.CmdEndConditionalRenderingEXT(commands_);
}

void Recording::launch(const OwnKernels::Launch& own) {
  bind({.kernel = &own.kernel,
        .packed_size = sizeof(own.arguments),
        .packed = own.arguments.data()});
  vk_.CmdDispatch(commands_, own.workgroups, 1, 1);
}

void Recording::bind(const keel_driver_launch_t& launch) {
  const auto& kernel = driver::as<Kernel>(launch.kernel);
  if (std::exchange(bound_, &kernel) != &kernel)
    vk_.CmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, kernel.pipeline);
  if (kernel.spills_arguments) [[unlikely]] {
    bind_with_spilled_arguments(kernel, launch);
  } else {
    descriptors_.bind(commands_, kernel, launch);
  }
  if (kernel.push_bytes > 0) {
    pushed_.resize(kernel.push_bytes);
    std::memcpy(pushed_.data(), launch.packed, std::min(launch.packed_size, kernel.push_bytes));
    vk_.CmdPushConstants(commands_, kernel.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                         kernel.push_bytes, pushed_.data());
  }
}

void Recording::bind_with_spilled_arguments(const Kernel& kernel,
                                            const keel_driver_launch_t& launch) {
  if (slots_.size() == slots_.capacity())
    slots_.reserve(2 * slots_.size() + 1);  // So that no slot is lost.
  const ArgumentPool::Slot slot =
      device_.argument_pool.take({static_cast<const uint8_t*>(launch.packed),
                                  std::min(launch.packed_size, kMostArgumentBytes)});
  slots_.push_back(slot.number);
  descriptors_.bind(commands_, kernel, launch, &slot.range);
}

void Recording::give_back_slots() {
  if (slots_.empty()) return;
  device_.argument_pool.give_back(slots_);
  slots_.clear();
}

void Recording::copy(const keel_driver_copy_t& copy) {
  const auto send = [&] {
    vk_.CmdCopyBuffer(commands_, driver::as<Memory>(copy.source.memory).buffer(),
                      driver::as<Memory>(copy.target.memory).buffer(), rows_.size(), rows_.data());
    rows_.clear();
  };
  driver::for_each_row(copy, [&](uint64_t from, uint64_t to) {
    if (rows_.size() == kRowsAtOnce) send();
    rows_.push_back({from, to, copy.extent[0]});
  });
  send();
}

// Vulkan fills whole words with one word.
void Recording::fill(const keel_driver_fill_t& fill) {
  if (fill.pattern_size > sizeof(uint32_t)) return fill_by_doubling(fill);
  VkBuffer buffer = driver::as<Memory>(fill.memory).buffer();
  const uint64_t end = fill.offset + fill.size;
  const uint64_t words_begin = std::min(base::round_up(fill.offset, 4), end);
  const uint64_t words_end = std::max(base::round_down(end, 4), words_begin);
  uint32_t word = 0;
  std::memcpy(&word, fill.pattern, sizeof(word));
  if (words_begin < words_end)
    vk_.CmdFillBuffer(commands_, buffer, words_begin, words_end - words_begin, word);
  for (const auto& [first, last] : {std::pair(fill.offset, words_begin), {words_end, end}}) {
    for (uint64_t at = first; at < last; ++at) {
      const VkBufferCopy byte{fill.pattern[at % 4], at, 1};
      vk_.CmdCopyBuffer(commands_, device_.constants().buffer(), buffer, 1, &byte);
    }
  }
}

void Recording::fill_by_doubling(const keel_driver_fill_t& fill) {
  VkBuffer buffer = driver::as<Memory>(fill.memory).buffer();
  std::array<uint8_t, 4096> seed{};
  for (size_t at = 0; at < seed.size(); ++at) seed[at] = fill.pattern[at % sizeof(fill.pattern)];
  vk_.CmdUpdateBuffer(commands_, buffer, fill.offset, std::min(fill.size, seed.size()),
                      seed.data());
  for (uint64_t done = seed.size(); done < fill.size; done *= 2) {
    barrier(unfenced_);
    const VkBufferCopy doubling{fill.offset, fill.offset + done, std::min(done, fill.size - done)};
    vk_.CmdCopyBuffer(commands_, buffer, buffer, 1, &doubling);
  }
}

void Recording::timestamp(uint64_t* time) {
  if (!queries_) {
    const VkQueryPoolCreateInfo info{VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0,
                                     VK_QUERY_TYPE_TIMESTAMP, device_.info.batch_size};
    queries_ = {vk_, vk_.CreateQueryPool, info, "create a query pool"};
  }
  vk_.CmdResetQueryPool(commands_, queries_, times_.size(), 1);
  vk_.CmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_, times_.size());
  times_.push_back(time);
}

void Recording::retire() {
  give_back_slots();
  for (size_t index = 0; index < times_.size(); ++index) {
    uint64_t ticks = 0;
    check(vk_.GetQueryPoolResults(vk_.device, queries_, index, 1, sizeof(ticks), &ticks,
                                  sizeof(ticks), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "read a timestamp");
    *times_[index] = device_.clock.nanoseconds(ticks);
  }
}

}  // namespace keel::vulkan
