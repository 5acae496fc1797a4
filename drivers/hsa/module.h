// Loaded code objects, and how their kernels become dispatch packets.
#pragma once

#include <vector>

#include "codeobj/codeobj.h"
#include "drivers/hsa/api.h"
#include "drivers/hsa/hidden_arguments.h"
#include "drivers/hsa/kernarg.h"
#include "drivers/support/driver.h"

namespace keel::hsa {

class Device;

class Kernel final : public driver::Kernel {
 public:
  Kernel(Device& device, const codeobj::Kernel& description, uint64_t descriptor);

  uint32_t occupancy(uint32_t workgroup_size, uint64_t local_bytes) override;

  // Writes the arguments into `kernarg`. The packet is for `queue`, and lacks its header.
  hsa_kernel_dispatch_packet_t encode(const keel_driver_launch_t& launch, KernargRing& kernarg,
                                      const hsa_queue_t* queue) const;

 private:
  struct LocalSlot {
    uint32_t index;  // Of the parameter.
    uint32_t alignment;
  };

  // Gives the size of the whole group segment.
  uint32_t place_local_arguments(const keel_driver_launch_t& launch, std::byte* block) const;

  const Device& device_;
  const codeobj::Kernel description_;
  const uint64_t descriptor_;
  const HiddenArguments hidden_;
  std::vector<LocalSlot> local_slots_;
};

class Module final : public driver::Module {
 public:
  // `code` is one image, and outlives the module.
  Module(Device& device, driver::Bytes code);

  std::unique_ptr<driver::Kernel> create_kernel(const char* name, driver::Constants) override;
  std::unique_ptr<driver::Memory> variable(const char* name) override;
  driver::Bytes binary() override { return code_; }

 private:
  hsa_executable_symbol_t find_symbol(const std::string& name) const;

  Device& device_;
  const driver::Bytes code_;
  // First, since ROCr's loader crashes on damaged code.
  const codeobj::Contents contents_;
  const std::vector<uint8_t> relabelled_;  // Empty if ROCr takes `code_` as it is.
  const Owned<hsa_code_object_reader_t, &Api::hsa_code_object_reader_destroy> reader_;
  const Owned<hsa_executable_t, &Api::hsa_executable_destroy> executable_;
};

}  // namespace keel::hsa
