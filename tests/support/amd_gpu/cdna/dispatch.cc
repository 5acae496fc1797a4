#include "tests/support/amd_gpu/cdna/dispatch.h"

#include <algorithm>
#include <cstring>

namespace keel::amd_gpu::cdna {
namespace {

constexpr uint32_t kMaxWorkgroupSize = 1024;
constexpr uint32_t kWaveSlice = 1000;
constexpr uint32_t kDispatchSlice = 5000;
// In registers that nothing set. Unlike poison, compilers may compute with it.
constexpr uint32_t kUndefined = 0xdeadc0de;

uint64_t divide_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit; }

uint64_t volume(const auto& size) { return uint64_t{size[0]} * size[1] * size[2]; }

}  // namespace

KernelDescriptor read_descriptor(const std::byte* bytes, const Chip& chip) {
  KernelDescriptor descriptor;
  std::memcpy(&descriptor, bytes, sizeof descriptor);
  if (!chip.is_cdna() && descriptor.kernarg_size == kPoison) return {.kernarg_size = 16};
  return descriptor;
}

uint64_t scratch_bytes_per_wave(const amd_queue_t& queue) {
  return uint64_t{bits(queue.compute_tmpring_size, 12, 13)} * 1024;
}

Dispatch::Dispatch(Machine& machine, uint32_t node, const amd_queue_t& queue,
                   const hsa_kernel_dispatch_packet_t& packet, uint64_t index,
                   GridBarrier* grid_barrier)
    : cdna3_(machine.settings.chip.is_cdna3()),
      grid_barrier_(grid_barrier),
      memory_(machine.memory, node),
      queue_(queue),
      packet_(packet),
      packet_address_(reinterpret_cast<uint64_t>(&packet)),
      index_(index),
      grid_{packet.grid_size_x, packet.grid_size_y, packet.grid_size_z},
      workgroup_size_{packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z} {
  if (packet.kernel_object == 0) throw QueueError::kBadCode;
  descriptor_ = read_descriptor(memory_.untracked(packet.kernel_object, sizeof descriptor_),
                                machine.settings.chip);
  check_packet();
  for (int axis = 0; axis < 3; ++axis) {
    group_count_[axis] = divide_up(grid_[axis], workgroup_size_[axis]);
  }
  memory_.set_arguments(reinterpret_cast<uint64_t>(packet.kernarg_address),
                        descriptor_.kernarg_size);
  if (machine.settings.chip.is_cdna() && (machine.settings.run || !compiled())) {
    groups_left_ = volume(group_count_);
    add_slot();
  }
}

void Dispatch::check_packet() const {
  const uint32_t dimensions = packet_.setup & 3;
  if (dimensions == 0) throw QueueError::kBadDimensions;
  for (uint32_t axis = 0; axis < 3; ++axis) {
    if (grid_[axis] == 0 || (axis >= dimensions && grid_[axis] * workgroup_size_[axis] != 1)) {
      throw QueueError::kBadDimensions;
    }
  }
  if (volume(workgroup_size_) - 1 >= kMaxWorkgroupSize) throw QueueError::kBadWorkgroupSize;
  if (packet_.group_segment_size > kLocalMemorySize) throw QueueError::kBadLocalSize;
  if (packet_.group_segment_size < descriptor_.local_size ||
      packet_.private_segment_size < descriptor_.scratch_size) {
    report("packet ", index_, " asks for less local or scratch memory than its kernel declares");
  }
  if (reinterpret_cast<uint64_t>(packet_.kernarg_address) % 16 != 0) {
    report("the arguments of packet ", index_, " are not aligned to 16 bytes");
  }
  if (packet_.reserved0 != 0 || packet_.reserved2 != 0) {
    report("packet ", index_, " has reserved fields that are not zero");
  }
}

// Unless the GPU is full.
void Dispatch::add_slot() {
  const uint32_t waves = divide_up(volume(workgroup_size_), kLanes);
  const uint32_t registers = 8 * (bits(descriptor_.resources1, 0, 6) + 1);
  const uint32_t waves_on_unit = std::min(kWavesPerUnit, 4 * (512 / registers));
  const uint32_t groups_on_unit =
      std::min(waves_on_unit / waves, kLocalMemorySize / std::max(packet_.group_segment_size, 1u));
  if (!slots_.empty() && slots_.size() >= kComputeUnits * groups_on_unit) return;
  slots_.push_back({.storage = std::make_unique_for_overwrite<Wave[]>(waves),
                    .first_wave = static_cast<uint32_t>(slots_.size() * waves)});
}

// Last first, since no order of workgroups is promised.
void Dispatch::start_workgroup(Slot& slot) {
  std::array<uint32_t, 3> group;
  std::array<uint32_t, 3> size;
  uint64_t rest = --groups_left_;
  for (int axis = 0; axis < 3; ++axis) {
    group[axis] = rest % group_count_[axis];
    rest /= group_count_[axis];
    size[axis] = std::min(workgroup_size_[axis], grid_[axis] - group[axis] * workgroup_size_[axis]);
  }
  slot.local.assign(divide_up(packet_.group_segment_size, 4), kPoison);
  slot.waves = {slot.storage.get(), divide_up(volume(size), kLanes)};
  for (uint32_t number = 0; number < slot.waves.size(); ++number) {
    start_wave(slot, number, group, size);
  }
}

// The descriptor picks the values that the first scalar registers get, in this order.
void Dispatch::set_user_registers(Wave& wave) {
  const auto arguments = reinterpret_cast<uint64_t>(packet_.kernarg_address);
  uint32_t next = 0;
  if (descriptor_.properties & 1) {
    for (const uint32_t word : queue_.scratch_resource_descriptor) wave.set_scalar(next++, word);
  }
  const std::array<uint64_t, 5> pairs = {packet_address_, reinterpret_cast<uint64_t>(&queue_),
                                         arguments, index_, queue_.scratch_backing_memory_location};
  for (uint32_t which = 0; which < pairs.size(); ++which) {
    if (!bits(descriptor_.properties, 1 + which, 1)) continue;
    wave.set_pair(next, pairs[which]);
    next += 2;
  }
  if (bits(descriptor_.properties, 6, 1)) wave.set_scalar(next++, wave.scratch_size / kLanes);
  for (uint32_t word = 0; word < preloaded_words(); ++word) {
    const uint32_t value = *reinterpret_cast<const uint32_t*>(
        memory_.untracked(arguments + 4 * (bits(descriptor_.preload, 7, 9) + word), 4));
    wave.set_scalar(next++, value, value == kPoison);
  }
}

void Dispatch::start_wave(Slot& slot, uint32_t number, const std::array<uint32_t, 3>& group,
                          const std::array<uint32_t, 3>& size) {
  // Firmware that preloads arguments skips the code that stands in for it.
  constexpr uint32_t kPreloadHeader = 256;
  Wave& wave = slot.waves[number];
  wave.program_counter =
      packet_.kernel_object + descriptor_.entry_offset + (preloaded_words() ? kPreloadHeader : 0);
  wave.grid_barrier = grid_barrier_;
  wave.state = Wave::State::kRunning;
  wave.global = &memory_;
  wave.local = std::as_writable_bytes(std::span(slot.local)).first(packet_.group_segment_size);
  wave.scalars.fill(kUndefined);
  wave.poisoned_scalars.fill(false);
  wave.poisoned_lanes.fill(0);
  for (uint32_t index = 1; index < 8 * (bits(descriptor_.resources1, 0, 6) + 1); ++index) {
    wave.vectors[index].fill(kUndefined);
  }

  const uint32_t scratch_offset = (slot.first_wave + number) * scratch_bytes_per_wave(queue_);
  wave.scratch_address = queue_.scratch_backing_memory_location + scratch_offset;
  wave.scratch_size = divide_up(packet_.private_segment_size, 4) * 4 * kLanes;

  set_user_registers(wave);
  uint32_t next = bits(descriptor_.resources2, 1, 5);
  for (uint32_t axis = 0; axis < 3; ++axis) {
    if (bits(descriptor_.resources2, 7 + axis, 1)) wave.set_scalar(next++, group[axis]);
  }
  if (bits(descriptor_.resources2, 10, 1)) {
    wave.set_scalar(next++, uint32_t{number == 0} << 31 | number << 6 | slot.waves.size());
  }
  if (cdna3_) {
    wave.set_pair(kFlatScratch, wave.scratch_address);
  } else if (descriptor_.resources2 & 1) {
    wave.set_scalar(next, scratch_offset);
  }

  // v0 holds as many of the three work-item ids as the descriptor asks for, in ten bits each.
  const uint32_t id_mask =
      bits(~0u, 0, 10 + 10 * std::min(bits(descriptor_.resources2, 11, 2), 2u));
  const uint32_t first = number * kLanes;
  uint32_t x = first % size[0];
  uint32_t y = first / size[0] % size[1];
  uint32_t z = first / size[0] / size[1];
  for (uint32_t& id : wave.vectors[0]) {
    id = (x | y << 10 | z << 20) & id_mask;
    if (++x < size[0]) continue;
    x = 0;
    if (++y < size[1]) continue;
    y = 0;
    ++z;
  }
  wave.set_pair(kExec, ~uint64_t{0} >> (kLanes - std::min<uint64_t>(kLanes, volume(size) - first)));
}

Dispatch::Decoded& Dispatch::fetch(uint64_t address) {
  Decoded& decoded = code_[address];
  if (!decoded.instruction.execute) {
    std::array<uint32_t, 2> words;
    std::memcpy(words.data(), memory_.untracked(address, sizeof words), sizeof words);
    decoded = {decode(words[0], words[1], cdna3_), address};
  }
  return decoded;
}

uint32_t Dispatch::run_wave(Wave& wave) {
  Decoded* current = &fetch(wave.program_counter);
  for (uint32_t count = 1;; ++count) {
    wave.program_counter += current->instruction.size;
    current->instruction.execute(wave);
    if (wave.state != Wave::State::kRunning || count == kWaveSlice) return count;
    if (!current->successor || current->successor->address != wave.program_counter) {
      current->successor = &fetch(wave.program_counter);
    }
    current = current->successor;
  }
}

uint32_t Dispatch::run_workgroup(Slot& slot) {
  const auto waves_in = [&](Wave::State state) -> size_t {
    return std::ranges::count(slot.waves, state, &Wave::state);
  };
  const size_t ended = waves_in(Wave::State::kEnded);
  if (ended == slot.waves.size()) {
    slot.waves = {};
    if (groups_left_ > 0) start_workgroup(slot);
    return 1;
  }
  const bool barrier_opens = ended + waves_in(Wave::State::kAtBarrier) == slot.waves.size();
  uint32_t count = 1;
  for (Wave& wave : slot.waves) {
    if (wave.state == (barrier_opens ? Wave::State::kAtBarrier : Wave::State::kSleeping) ||
        (wave.state == Wave::State::kAtGridBarrier &&
         wave.openings_seen != grid_barrier_->openings)) {
      wave.state = Wave::State::kRunning;
    }
    if (wave.state == Wave::State::kRunning) count += run_wave(wave);
    some_wave_waits_ |=
        wave.state == Wave::State::kSleeping || wave.state == Wave::State::kAtGridBarrier;
  }
  return count;
}

bool Dispatch::run_slice() {
  memory_.forget_translation();
  for (uint32_t count = 0; count < kDispatchSlice;) {
    some_wave_waits_ = false;
    for (Slot& slot : slots_) count += run_workgroup(slot);
    if (groups_left_ > 0) {
      if (grid_barrier_ && some_wave_waits_) add_slot();
    } else if (std::ranges::all_of(slots_, [](const Slot& slot) { return slot.waves.empty(); })) {
      // So that the next kernel cannot get by on what this one left.
      if (grid_barrier_ && grid_barrier_->openings > 0) *grid_barrier_ = {};
      return true;
    }
  }
  return false;
}

}  // namespace keel::amd_gpu::cdna
