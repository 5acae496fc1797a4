#include "drivers/cuda/transfers.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "drivers/cuda/memory.h"
#include "drivers/support/regions.h"

namespace keel::cuda {
namespace {

constexpr uint64_t kLargestPitch = INT32_MAX;

// How many of `size` bytes from `offset` come before a seam.
uint64_t seamless(const Memory& memory, uint64_t offset, uint64_t size) {
  const auto seam = std::ranges::upper_bound(memory.seams, offset);
  return seam == memory.seams.end() ? size : std::min(size, *seam - offset);
}

}  // namespace

void translate(const keel_driver_copy_t& copy, TransferSink& sink) {
  const auto& source = driver::as<Memory>(copy.source.memory);
  const auto& target = driver::as<Memory>(copy.target.memory);
  const auto row = [&](uint64_t from, uint64_t to, uint64_t bytes) {
    return CUDA_MEMCPY3D{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                         .srcDevice = source.info.device_address + from,
                         .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                         .dstDevice = target.info.device_address + to,
                         .WidthInBytes = bytes,
                         .Height = 1,
                         .Depth = 1};
  };
  const auto box = [&](uint64_t from, uint64_t to, uint64_t slices) {
    CUDA_MEMCPY3D piece = row(from, to, copy.extent[0]);
    piece.srcPitch = copy.source.pitch[0];
    piece.dstPitch = copy.target.pitch[0];
    piece.srcHeight = slices > 1 ? copy.source.pitch[1] / piece.srcPitch : copy.extent[1];
    piece.dstHeight = slices > 1 ? copy.target.pitch[1] / piece.dstPitch : copy.extent[1];
    piece.Height = copy.extent[1];
    piece.Depth = slices;
    sink.copy(piece);
  };

  if (driver::is_linear(copy) || !source.seams.empty() || !target.seams.empty() ||
      std::max(copy.source.pitch[0], copy.target.pitch[0]) > kLargestPitch) {
    driver::for_each_row(copy, [&](uint64_t from, uint64_t to) {
      for (uint64_t done = 0, bytes = 0; done < copy.extent[0]; done += bytes) {
        bytes = seamless(source, from + done, seamless(target, to + done, copy.extent[0] - done));
        sink.copy(row(from + done, to + done, bytes));
      }
    });
  } else if (driver::has_whole_rows(copy)) {
    box(copy.source.offset, copy.target.offset, copy.extent[2]);
  } else {
    driver::for_each_slice(copy, [&](uint64_t from, uint64_t to) { box(from, to, 1); });
  }
}

void translate(const keel_driver_fill_t& fill, TransferSink& sink) {
  const auto& memory = driver::as<Memory>(fill.memory);
  const uint64_t start = memory.info.device_address + fill.offset;
  const uint32_t period = fill.pattern_size;
  const uint32_t element = std::min(period, 4u);
  const auto set = [&](uint64_t at, uint32_t size, uint64_t width, uint64_t height) {
    uint32_t value = 0;
    for (uint32_t byte = 0; byte < size; ++byte)
      value |= uint32_t{fill.pattern[(at + byte) % period]} << (8 * byte);
    sink.set({start + at, height > 1 ? period : 0, value, size, width, height});
  };
  for (uint64_t done = 0, bytes = 0; done < fill.size; done += bytes) {
    bytes = base::round_down(seamless(memory, fill.offset + done, fill.size - done), period);
    if (bytes == 0 || (start + done) % element != 0) {
      set(done, 1, bytes = 1, 1);  // A seam cuts the pattern here.
    } else if (period == element) {
      set(done, element, bytes / element, 1);
    } else {
      // CUDA's widest element has 4 bytes, so each word of the pattern becomes a column.
      for (uint32_t word = 0; word < period; word += element)
        set(done + word, element, 1, bytes / period);
    }
  }
}

}  // namespace keel::cuda
