#pragma once

#include <atomic>

#include "drivers/opencl/api.h"
#include "drivers/opencl/pocl.h"
#include "drivers/support/driver.h"

namespace keel::opencl {

class Device final : public driver::Device {
 public:
  Device(cl_platform_id platform, cl_device_id device);

  Handles open() override;
  std::unique_ptr<driver::Memory> allocate(keel_memory_kind_t kind, uint64_t size) override;
  std::unique_ptr<driver::Memory> import_memory(const keel_native_t& native,
                                                uint64_t size) override;
  std::unique_ptr<driver::Queue> import_queue(uint64_t native) override;
  std::unique_ptr<driver::Device> import(const keel_native_t& native) override;
  bool takes_as_is(driver::Bytes code) noexcept override;
  std::unique_ptr<driver::Module> load(driver::Bytes code, const char* options) override;
  std::unique_ptr<driver::Queue> create_queue(int32_t priority) override;

  cl_device_id id() const { return device_; }
  cl_context context() const { return context_.get(); }
  bool is_nvidia() const { return vendor_ == kNvidia; }
  // Null for every other vendor.
  const Pocl* pocl() const { return pocl_.get(); }
  // For allocation's own commands.
  cl_command_queue housekeeping() const { return housekeeping_.get(); }
  CommandQueue create_command_queue(cl_command_queue_properties properties = 0) const;
  Buffer create_buffer(cl_mem_flags flags, uint64_t size, void* memory = nullptr) const;

  bool has(uint64_t feature) const { return (info.features & feature) != 0; }

  // An address or a handle that was given to a kernel before a free may now mean another
  // allocation.
  std::atomic<uint64_t> frees{0};

  bool has_subgroup_queries() const { return version_ >= "OpenCL 2.1" && cl.GetKernelSubGroupInfo; }
  // The options, with a version of OpenCL C that the vendor can build the source as.
  std::string with_usable_version(std::string options, bool has_library) const;

 private:
  static constexpr cl_uint kAmd = 0x1002;
  static constexpr cl_uint kIntel = 0x8086;
  static constexpr cl_uint kNvidia = 0x10de;

  template <typename T>
  T ask(cl_device_info what) const {
    return query<T>(cl.GetDeviceInfo, device_, what);
  }
  std::string ask_text(cl_device_info what) const {
    return query_text(cl.GetDeviceInfo, device_, what);
  }
  bool has_extension(std::string_view name) const;
  std::string physical_id() const;
  void read_identity();
  void read_limits();
  void read_features();
  void read_language();

  cl_platform_id platform_;
  cl_device_id device_;
  const cl_uint vendor_ = ask<cl_uint>(CL_DEVICE_VENDOR_ID);
  const std::string version_ = ask_text(CL_DEVICE_VERSION);  // "OpenCL 1.2 ...".
  Context context_;
  CommandQueue housekeeping_;
  std::unique_ptr<Pocl> pocl_;
};

}  // namespace keel::opencl
