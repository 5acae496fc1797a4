// Loaded code, and the kernels that were made from it.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "codeobj/annotations.h"
#include "codeobj/codeobj.h"
#include "keel/module.h"
#include "runtime/device.h"

namespace keel::runtime {

// Specialization constants' bits, by id.
using Constants = std::map<uint32_t, uint64_t>;

// What a parameter takes with no further look: the common cases, in a form that is quick to check.
struct Slot {
  uint32_t offset = 0;
  // Where the format does not tell, the last size that the vendor accepted. Accessed atomically.
  mutable uint32_t value_size = 0;
  bool takes_address = false;
  uint32_t misalignment = 0;  // The bits that the address must not have.
  // A bit for each keel_scalar_type_t that a value, or a buffer's data, may have.
  uint16_t value_types = 0;
  uint16_t data_types = 0;
};

// One vendor kernel. Lives as long as its module.
struct Variant {
  Owned<keel_driver_kernel_t> native;
  codeobj::Kernel signature;  // With the vendor's figures in place of the file's.
  std::vector<Slot> slots;
  uint32_t slot_bytes = 0;  // Of the block that the slots lie in.
  bool wants_services = false;
  Constants constants;
  uint32_t binding_count = 0;
  uint32_t local_alignment = 0;  // Of parameters that take local offsets, or 0 if there are none.
};

class Module final : public Reaped<>, public Handle<Module, keel_module_t> {
 public:
  static constexpr const char* kNoun = "module";

  // Blocks.
  Module(Device& device, codeobj::Bytes file, std::string options);

  // Blocks the first time. `name` is one of `kernel_names`.
  const Variant& variant(const std::string& name, const Constants& constants);
  // Refuses a name that the module lacks. Null stands for its only kernel.
  const std::string& find_kernel(const char* name) const;
  // Refuses an id that the kernel's image lacks.
  const codeobj::SpecializationConstant& find_constant(const std::string& kernel,
                                                       uint32_t id) const;

  // Blocks the first time. The vendor's compiled form, with what a cubin cannot tell by itself.
  codeobj::Bytes binary();

  keel_driver_module_t* native() const { return parts_[0].native.get(); }

  const Ref<Device> device;
  Hardware& hardware;
  std::vector<std::string> kernel_names;
  bool has_bindings = false;  // Whether its format has such a thing.

 private:
  // One of the vendor's modules. Only Vulkan's may be several: one for each kernel.
  struct Part {
    codeobj::Bytes code() const { return {reinterpret_cast<const uint8_t*>(words.data()), size}; }

    std::vector<uint64_t> words;
    size_t size;
    codeobj::Contents contents;
    Owned<keel_driver_module_t> native;
  };

  // A kernel's index in `kernel_names`, its part, and its index there.
  struct Place {
    size_t name;
    size_t part;
    size_t kernel;
  };

  Part& add_part(codeobj::Bytes code);
  void add_image(codeobj::Bytes image);
  void add_types_from_ptx_beside(const codeobj::File& file, size_t cubin);
  // OpenCL C from a bundle, which brings its own options.
  void add_source(codeobj::Bytes image, std::string& options);
  keel_status_t load_part(Part& part, const std::string& options);
  Variant create_variant(const std::string& name, const Constants& constants);

  bool read_by_vendor_ = false;
  std::vector<Part> parts_;
  std::unordered_map<std::string, Place> places_;
  codeobj::Annotations annotations_;
  std::once_flag binary_annotated_;
  std::vector<uint8_t> annotated_binary_;

  std::mutex making_mutex_;    // Held while a variant is made. Guards parts that load late.
  std::mutex variants_mutex_;  // Guards `variants_`.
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
