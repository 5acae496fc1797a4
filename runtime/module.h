// Loaded code, and the kernels that were made from it.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "codeobj/codeobj.h"
#include "keel/module.h"
#include "runtime/device.h"

namespace keel::runtime {

// Specialization constants' bits, by id.
using Constants = std::map<uint32_t, uint64_t>;

// What a parameter takes with no further look: the common cases, in a form that is quick to check.
struct Slot {
  uint32_t offset = 0;
  uint32_t value_size = 0;  // 4 or 8, or else 0.
  bool takes_address = false;
  uint32_t misalignment = 0;  // The bits that the address must not have.
};

// One vendor kernel. Lives as long as its module.
struct Variant {
  Owned<keel_driver_kernel_t> native;
  codeobj::Kernel signature;  // With the vendor's figures in place of the file's.
  std::vector<Slot> slots;
  uint32_t binding_count = 0;
  // For each parameter of unknown size, a size that the vendor has accepted.
  std::unique_ptr<std::atomic<uint64_t>[]> accepted_sizes;
};

class Module final : public Reaped<>, public Handle<Module, keel_module_t> {
 public:
  static constexpr const char* kNoun = "module";

  // Blocks.
  Module(Device& device, codeobj::Bytes file, const char* options);

  // Blocks the first time. `name` is one of `kernel_names`.
  const Variant& variant(const std::string& name, const Constants& constants);
  // Refuses a name that the module lacks. Null stands for its only kernel.
  const std::string& find_kernel(const char* name) const;
  // Refuses an id that the module lacks.
  const codeobj::SpecializationConstant& find_constant(uint32_t id) const;

  keel_driver_module_t* native() const { return native_.get(); }

  const Ref<Device> device;
  Hardware& hardware;
  std::vector<std::string> kernel_names;
  bool has_bindings = false;  // Whether its format has such a thing.

 private:
  void keep(codeobj::Bytes code);
  codeobj::Bytes code() const {
    return {reinterpret_cast<const uint8_t*>(code_.data()), code_size_};
  }
  Variant create_variant(const std::string& name, const Constants& constants);

  std::vector<uint64_t> code_;
  size_t code_size_ = 0;
  bool read_by_vendor_ = false;
  codeobj::Contents contents_;
  std::unordered_map<std::string_view, size_t> kernel_indices_;
  Owned<keel_driver_module_t> native_;

  std::mutex mutex_;  // Guards `variants_`, and is held while one is made.
  std::map<std::pair<std::string, Constants>, Variant> variants_;
};

using WorkgroupSize = std::array<uint32_t, 3>;

class Kernel final : public base::RefCounted, public Handle<Kernel, keel_kernel_t> {
 public:
  static constexpr const char* kNoun = "kernel";

  // Blocks.
  Kernel(Module& module, const std::string& name, Constants constants)
      : module(&module),
        name(name),
        constants(std::move(constants)),
        variant(module.variant(name, this->constants)) {}

  // Checks a launch's workgroup size and fills in its zeros. Blocks if it needs a new variant.
  const Variant& variant_for(WorkgroupSize& size);

  const Ref<Module> module;
  const std::string& name;
  const Constants constants;
  const Variant& variant;

 private:
  [[gnu::noinline]] const Variant& resize(const WorkgroupSize& size);

  std::atomic<const Variant*> last_resized_{nullptr};
};

// These refuse what is over the device's limits, or over `most` work-items.
void check_workgroup_size(const std::string& kernel, const WorkgroupSize& size,
                          const Hardware& hardware, uint32_t most = UINT32_MAX);
void check_local_bytes(const std::string& kernel, uint64_t bytes, const Hardware& hardware);

// "16 x 16 x 1".
inline std::string describe(const WorkgroupSize& size) { return base::join(size, " x "); }

}  // namespace keel::runtime
