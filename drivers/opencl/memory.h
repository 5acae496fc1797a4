#pragma once

#include "drivers/opencl/device.h"

namespace keel::opencl {

// One of three things:
//   SVM            wherever the device has it, since it can be shared out and pointed into
//   a plain buffer device memory without SVM, or imported
//   mapped         pinned memory without fine-grained SVM. OpenCL leaves commands on a mapped
//   buffer
//                  undefined, so they only ever get its host pointer.
class Memory final : public driver::Memory {
 public:
  Memory(Device& device, keel_memory_kind_t kind, uint64_t size);
  Memory(Device& device, cl_mem foreign);
  ~Memory() override;

  bool is_svm() const { return info.device_address != 0; }
  bool is_mapped() const { return !is_svm() && info.host_pointer; }
  // Not for a plain buffer.
  uint8_t* pointer(uint64_t offset) const {
    return (is_svm() ? static_cast<uint8_t*>(svm_.get())
                     : static_cast<uint8_t*>(info.host_pointer)) +
           offset;
  }
  // Not for mapped memory.
  cl_mem buffer() const { return buffer_.get(); }

 private:
  struct SvmFree {
    void operator()(void* pointer) const;
    Device* device;
  };

  Device& device_;
  std::unique_ptr<void, SvmFree> svm_;
  Buffer buffer_;
};

// Enqueue on `queue`, and may leave a scratch buffer for OpenCL to free afterwards. transfers.cc.
void enqueue(const keel_driver_copy_t& copy, Device& device, cl_command_queue queue);
void enqueue(const keel_driver_fill_t& fill, Device& device, cl_command_queue queue);

}  // namespace keel::opencl
