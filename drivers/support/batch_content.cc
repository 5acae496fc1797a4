#include "drivers/support/batch_content.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"

namespace keel::driver {
namespace {

uint64_t pair(uint32_t low, uint32_t high) { return low | uint64_t{high} << 32; }

}  // namespace

uint64_t shape_hash(Commands commands) {
  uint64_t hash = 0;
  const auto add = [&](uint64_t word) { hash = base::scramble(hash + word); };
  for (const Command* command : commands) {
    if (command->type == KEEL_DRIVER_LAUNCH) {
      const keel_driver_launch_t& launch = command->launch;
      add(pair(as<Kernel>(launch.kernel).serial, launch.workgroup_size[0]));
      add(pair(launch.grid_memory ? 0 : launch.grid[0], launch.grid[1]));
    } else {
      add(pair(command->type == KEEL_DRIVER_COPY ? command->copy.extent[0] : command->fill.size,
               command->type));
    }
  }
  return hash;
}

void BatchContent::read(Commands commands) {
  words_.clear();
  ends_.clear();
  for (const Command* command : commands) {
    add(pair(command->type, command->independent));
    if (command->type == KEEL_DRIVER_LAUNCH) {
      add_launch(command->launch);
    } else if (command->type == KEEL_DRIVER_COPY) {
      for (const uint64_t extent : command->copy.extent) add(extent);
      for (const keel_driver_region_t& side : {command->copy.source, command->copy.target}) {
        add_place(side.memory, side.offset);
        add_bytes(side.pitch, sizeof(side.pitch));
      }
    } else if (command->type == KEEL_DRIVER_FILL) {
      add(command->fill.size);
      add_place(command->fill.memory, command->fill.offset);
      add_bytes(command->fill.pattern, sizeof(command->fill.pattern));
    }
    if (command->guard.memory) {
      add_place(command->guard.memory, command->guard.offset);
      add(command->guard.own);
    }
    ends_.push_back(words_.size());
  }
  hash_ = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(words_[0])});
}

void BatchContent::add_launch(const keel_driver_launch_t& launch) {
  add(as<Kernel>(launch.kernel).serial);
  for (int axis = 0; axis < 3; ++axis) add(pair(launch.grid[axis], launch.workgroup_size[axis]));
  add(pair(launch.local_bytes, launch.grid_memory != nullptr));
  if (launch.grid_memory) add_place(launch.grid_memory, launch.grid_offset);
  // One by one, since the padding between them holds anything.
  for (const keel_driver_argument_t& argument :
       std::span(launch.arguments, launch.argument_count)) {
    if (argument.kind == KEEL_ARGUMENT_VALUE) {
      add_bytes(static_cast<const uint8_t*>(launch.packed) + argument.packed_offset, argument.size);
    } else {
      add_place(argument.memory, argument.offset);
      add(argument.size);
    }
  }
}

void BatchContent::add_bytes(const void* bytes, size_t size) {
  // The usual size. A copy of unknown length takes several times as long.
  if (uint32_t word = 0; size == sizeof(word)) {
    std::memcpy(&word, bytes, sizeof(word));
    return add(word);
  }
  for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, static_cast<const uint8_t*>(bytes) + done,
                std::min(size - done, sizeof(word)));
    add(word);
  }
}

void BatchContent::add_place(keel_driver_memory_t* memory, uint64_t offset) {
  add(memory ? as<Memory>(memory).serial : 0);
  add(offset);
}

std::span<const uint64_t> BatchContent::words_of(size_t index) const {
  return std::span(words_).first(ends_[index]).subspan(index > 0 ? ends_[index - 1] : 0);
}

bool BatchContent::has_same_command(size_t index, const BatchContent& other) const {
  return std::ranges::equal(words_of(index), other.words_of(index));
}

}  // namespace keel::driver
