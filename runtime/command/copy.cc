#include "runtime/command/copy.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "runtime/memory/buffer.h"

namespace keel::runtime {
namespace {

using base::saturating_add;
using base::saturating_multiply;

Extent read_extent(const keel_copy_t& copy) {
  if (copy.dimensions > 3) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a copy has 1 to 3 dimensions, not ", copy.dimensions);
  }
  Extent extent = std::to_array(copy.extent);
  for (uint32_t axis = std::max(copy.dimensions, 1u); axis < 3; ++axis) {
    if (extent[axis] > 1) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the copy's extent[", axis, "] is ", extent[axis],
           ", but `dimensions` is below ", axis + 1);
    }
    extent[axis] = 1;
  }
  return extent;
}

Pitch read_pitch(const uint64_t (&given)[2], const Extent& extent, const char* what) {
  Pitch pitch{given[0] ? given[0] : extent[0], given[1]};
  if (pitch[1] == 0) pitch[1] = saturating_multiply(pitch[0], extent[1]);
  if (extent[1] > 1 && pitch[0] < extent[0]) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, what, " has rows of ", extent[0], " bytes that are only ",
         pitch[0], " apart");
  }
  const uint64_t slice = span_of({extent[0], extent[1], 1}, pitch);
  if (extent[2] > 1 && pitch[1] < slice) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, what, " has slices of ", slice, " bytes that are only ",
         pitch[1], " apart");
  }
  return pitch;
}

CopySide read_side(keel_buffer_t* handle, const void* memory, uint64_t offset,
                   const uint64_t (&given_pitch)[2], const Extent& extent, const char* what) {
  const Pitch pitch = read_pitch(given_pitch, extent, what);
  const uint64_t span = span_of(extent, pitch);
  if (handle && memory)
    fail(KEEL_ERROR_INVALID_ARGUMENT, what, " is given both as a buffer and as memory");
  if (!handle) {
    if (!memory && span > 0) fail(KEEL_ERROR_INVALID_ARGUMENT, what, " is null");
    if (saturating_add(offset, span) > PTRDIFF_MAX) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, what, " is larger than any memory");
    }
    return {nullptr, 0,
            memory ? static_cast<uint8_t*>(const_cast<void*>(memory)) + offset : nullptr, pitch};
  }
  const Buffer& buffer = Buffer::from(handle);
  buffer.check_range(offset, span, what);
  Allocation& allocation = *buffer.allocation;
  offset += buffer.offset;
  // Touching managed memory would pull its pages to the host.
  const bool on_host = allocation.host && allocation.kind != KEEL_MEMORY_MANAGED;
  return {&allocation, offset, on_host ? allocation.host + offset : nullptr, pitch, span};
}

void merge_dimensions(Extent& extent, Pitch& source, Pitch& target) {
  const auto drop_slices = [&] {
    extent[2] = 1;
    source[1] = source[0] * extent[1];
    target[1] = target[0] * extent[1];
  };
  if (extent[2] == 1 ||
      (source[1] == source[0] * extent[1] && target[1] == target[0] * extent[1])) {
    extent[1] *= extent[2];
    drop_slices();
  }
  while (extent[1] == 1 || (source[0] == extent[0] && target[0] == extent[0])) {
    const bool linear = extent[2] == 1;
    extent = {extent[0] * extent[1], extent[2], 1};
    source[0] = linear ? extent[0] : source[1];
    target[0] = linear ? extent[0] : target[1];
    drop_slices();
    if (linear) break;
  }
}

// Rows are in rising order on both sides, so one pass over them decides.
bool rows_overlap(uint64_t source, uint64_t target, const Copy& copy) {
  const Extent& extent = copy.extent;
  if (source + span_of(extent, copy.source.pitch) <= target ||
      target + span_of(extent, copy.target.pitch) <= source) {
    return false;
  }
  const auto start = [&](uint64_t row, const Pitch& pitch) {
    return offset_of({0, row % extent[1], row / extent[1]}, pitch);
  };
  const uint64_t rows = extent[1] * extent[2];
  for (uint64_t source_row = 0, target_row = 0; source_row < rows && target_row < rows;) {
    const uint64_t from = source + start(source_row, copy.source.pitch);
    const uint64_t to = target + start(target_row, copy.target.pitch);
    if (std::max(from, to) - std::min(from, to) < extent[0]) return true;
    ++(from < to ? source_row : target_row);
  }
  return false;
}

bool sides_overlap(const Copy& copy) {
  const CopySide& source = copy.source;
  const CopySide& target = copy.target;
  if (source.host && target.host) {
    return rows_overlap(reinterpret_cast<uintptr_t>(source.host),
                        reinterpret_cast<uintptr_t>(target.host), copy);
  }
  return source.allocation == target.allocation && rows_overlap(source.offset, target.offset, copy);
}

// The pages of a growable buffer are mapped for its own device alone.
bool reaches(PhysicalDevice& physical, const Allocation& allocation) {
  if (allocation.is_growable) return allocation.physical == &physical;
  return allocation.memory && physical.reaches(*allocation.physical);
}

}  // namespace

Copy::Copy(const keel_copy_t* given, PhysicalDevice& physical) {
  const auto copy = read_struct(given, "the copy");
  check_flags(copy.flags, 0, "the copy");
  extent = read_extent(copy);
  source = read_side(copy.source, copy.source_memory, copy.source_offset, copy.source_pitch, extent,
                     "the copy's source");
  target = read_side(copy.target, copy.target_memory, copy.target_offset, copy.target_pitch, extent,
                     "the copy's target");
  if (bytes() == 0) return;
  merge_dimensions(extent, source.pitch, target.pitch);
  if (sides_overlap(*this))
    fail(KEEL_ERROR_INVALID_ARGUMENT, "the copy's source and target overlap");
  for (CopySide* side : {&source, &target})
    side->is_reached = side->allocation && reaches(physical, *side->allocation);
}

Copy::Copy(const File& file, const FileRange& range, bool to_file) : extent{range.size, 1, 1} {
  Buffer::from(range.buffer);
  source = read_side(range.buffer, nullptr, range.offset, {0, 0}, extent, "the range");
  if (saturating_add(range.position, range.size) > INT64_MAX)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "no file has ", range.size, " bytes at ", range.position);
  target = {.offset = range.position, .file = &file};
  if (!to_file) std::swap(source, target);
}

void Copy::use_memory(Work& work) const {
  for (const CopySide* side : {&source, &target}) {
    if (side->allocation) work.use(*side->allocation, side->offset, side->span);
  }
}

void Copy::record(Work& work) const {
  if (bytes() == 0) return;
  use_memory(work);
  work.command = copy_command(source.region(), target.region(), extent);
  work.heavy = bytes() >= kHeavyBytes;
}

}  // namespace keel::runtime
