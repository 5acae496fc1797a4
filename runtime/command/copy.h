// Checks a copy, and reduces it to as few dimensions as its pitches allow.
#pragma once

#include "keel/operation.h"
#include "runtime/command/file.h"
#include "runtime/command/work.h"
#include "runtime/device/physical_device.h"
#include "runtime/memory/box.h"

namespace keel::runtime {

struct CopySide {
  HostBox host_box(const Extent& position = {}) const {
    return HostBox{host, pitch}.from(position);
  }
  keel_driver_region_t region(const Extent& position = {}) const {
    return {allocation->memory,
            allocation->offset + offset + offset_of(position, pitch),
            {pitch[0], pitch[1]}};
  }

  Allocation* allocation;  // Null for plain host memory, and for a file.
  uint64_t offset;         // In the allocation or the file.
  uint8_t* host;           // Of the first byte. Null if the host should not touch it.
  Pitch pitch;
  uint64_t span = 0;        // In a buffer, the bytes from the first to just past the last.
  bool is_reached = false;  // The device that does the copy can use this memory directly.
  const File* file = nullptr;
};

// The arguments of keel_queue_copy_from_file and keel_queue_copy_to_file.
struct FileRange {
  uint64_t position;
  keel_buffer_t* buffer;
  uint64_t offset;
  uint64_t size;
};

// It does not own the allocations, nor the file.
struct Copy {
  Copy(const keel_copy_t* given, PhysicalDevice& physical);
  Copy(const File& file, const FileRange& range, bool to_file);

  uint64_t bytes() const { return volume(extent); }
  void use_memory(Work& work) const;
  bool needs_the_host() const { return bytes() > 0 && !(source.is_reached && target.is_reached); }
  void record(Work& work) const;

  Extent extent{};
  CopySide source{};
  CopySide target{};
};

}  // namespace keel::runtime
