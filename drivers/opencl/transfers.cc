// Copies and fills between the three forms of memory.
#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "drivers/opencl/memory.h"
#include "drivers/support/regions.h"

namespace keel::opencl {
namespace {

using Triple = std::array<size_t, 3>;

constexpr uint64_t kScratchBytes = 16 * base::kMebibyte;

// A buffer, or else host memory.
struct Place {
  Place(const keel_driver_region_t& region, uint64_t offset, bool sliced)
      : offset(offset), row_pitch(region.pitch[0]), slice_pitch(sliced ? region.pitch[1] : 0) {
    const auto& memory = driver::as<Memory>(region.memory);
    if (memory.is_mapped()) {
      host = memory.pointer(std::exchange(this->offset, 0));
    } else {
      buffer = memory.buffer();
    }
  }
  explicit Place(cl_mem scratch) : buffer(scratch) {}

  cl_mem buffer = nullptr;
  uint8_t* host = nullptr;
  size_t offset = 0;
  size_t row_pitch = 0;  // Zero: no gaps.
  size_t slice_pitch = 0;
};

// At most one side is host memory.
void transfer(cl_command_queue queue, const Place& from, const Place& to, const Triple& extent) {
  const Triple source = {from.offset};
  const Triple target = {to.offset};
  cl_int error = CL_SUCCESS;
  if (extent[1] == 1 && extent[2] == 1) {
    error = from.host ? cl.EnqueueWriteBuffer(queue, to.buffer, CL_FALSE, to.offset, extent[0],
                                              from.host, 0, nullptr, nullptr)
            : to.host ? cl.EnqueueReadBuffer(queue, from.buffer, CL_FALSE, from.offset, extent[0],
                                             to.host, 0, nullptr, nullptr)
                      : cl.EnqueueCopyBuffer(queue, from.buffer, to.buffer, from.offset, to.offset,
                                             extent[0], 0, nullptr, nullptr);
  } else if (from.host) {
    error = cl.EnqueueWriteBufferRect(queue, to.buffer, CL_FALSE, target.data(), source.data(),
                                      extent.data(), to.row_pitch, to.slice_pitch, from.row_pitch,
                                      from.slice_pitch, from.host, 0, nullptr, nullptr);
  } else if (to.host) {
    error = cl.EnqueueReadBufferRect(queue, from.buffer, CL_FALSE, source.data(), target.data(),
                                     extent.data(), from.row_pitch, from.slice_pitch, to.row_pitch,
                                     to.slice_pitch, to.host, 0, nullptr, nullptr);
  } else {
    error = cl.EnqueueCopyBufferRect(queue, from.buffer, to.buffer, source.data(), target.data(),
                                     extent.data(), from.row_pitch, from.slice_pitch, to.row_pitch,
                                     to.slice_pitch, 0, nullptr, nullptr);
  }
  check(error, "copy");
}

}  // namespace

void enqueue(const keel_driver_copy_t& copy, Device& device, cl_command_queue queue) {
  const auto& source = driver::as<Memory>(copy.source.memory);
  const auto& target = driver::as<Memory>(copy.target.memory);
  const bool linear = driver::is_linear(copy);
  const auto has_pointer = [](const Memory& memory) {
    return memory.is_svm() || memory.is_mapped();
  };
  if (linear && (source.is_svm() || target.is_svm()) && has_pointer(source) &&
      has_pointer(target)) {
    return check(cl.EnqueueSVMMemcpy(queue, CL_FALSE, target.pointer(copy.target.offset),
                                     source.pointer(copy.source.offset), copy.extent[0], 0, nullptr,
                                     nullptr),
                 "copy");
  }
  // OpenCL has no copy between two host pointers, and none within a buffer between different
  // pitches.
  const bool direct = !(source.is_mapped() && target.is_mapped()) && (linear || &source != &target);
  const Triple extent = {
      linear && !direct ? std::min(copy.extent[0], kScratchBytes) : copy.extent[0], copy.extent[1],
      driver::has_whole_rows(copy) ? copy.extent[2] : 1};
  const Buffer scratch =
      direct ? nullptr : device.create_buffer(0, extent[0] * extent[1] * extent[2]);
  const auto send = [&](uint64_t from, uint64_t to, const Triple& piece) {
    const Place origin(copy.source, from, piece[2] > 1);
    const Place destination(copy.target, to, piece[2] > 1);
    if (direct) return transfer(queue, origin, destination, piece);
    transfer(queue, origin, Place(scratch.get()), piece);
    transfer(queue, Place(scratch.get()), destination, piece);
  };
  if (extent[2] != copy.extent[2]) {
    return driver::for_each_slice(copy,
                                  [&](uint64_t from, uint64_t to) { send(from, to, extent); });
  }
  for (uint64_t done = 0; done < copy.extent[0]; done += extent[0]) {
    send(copy.source.offset + done, copy.target.offset + done,
         {std::min(extent[0], copy.extent[0] - done), extent[1], extent[2]});
  }
}

void enqueue(const keel_driver_fill_t& fill, Device& device, cl_command_queue queue) {
  const auto& memory = driver::as<Memory>(fill.memory);
  // Wide patterns are the quicker, and NVIDIA fills no more than 2^31 of them at a time.
  const size_t width =
      size_t{1} << std::countr_zero(fill.offset | fill.size | sizeof(fill.pattern));
  const uint64_t step = std::min(fill.size, memory.is_mapped() ? kScratchBytes : base::kGibibyte);
  const Buffer scratch = memory.is_mapped() ? device.create_buffer(0, step) : nullptr;
  if (scratch)
    check(cl.EnqueueFillBuffer(queue, scratch.get(), fill.pattern, width, 0, step, 0, nullptr,
                               nullptr),
          "fill");
  // NVIDIA's clEnqueueSVMMemFill leaks at every call, so there SVM is filled through its buffer.
  // Other vendors may make all queues take turns at one buffer, and many allocations share it.
  const bool by_pointer = memory.is_svm() && !device.is_nvidia();
  for (uint64_t done = 0; done < fill.size; done += step) {
    const uint64_t offset = fill.offset + done;
    const uint64_t size = std::min(step, fill.size - done);
    if (scratch) {
      transfer(queue, Place(scratch.get()), Place({fill.memory}, offset, false), {size, 1, 1});
    } else {
      check(by_pointer ? cl.EnqueueSVMMemFill(queue, memory.pointer(offset), fill.pattern, width,
                                              size, 0, nullptr, nullptr)
                       : cl.EnqueueFillBuffer(queue, memory.buffer(), fill.pattern, width, offset,
                                              size, 0, nullptr, nullptr),
            "fill");
    }
  }
}

}  // namespace keel::opencl
