// Code that is loaded on a device, and the vendor's kernels that were made from it.
//
// A module picks the image for its device from a code object, reads the kernels' signatures, and
// hands the image to the driver. It makes a variant of a kernel for each set of specialization
// constants that is asked for, and keeps it.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "codeobj/annotations.h"
#include "codeobj/codeobj.h"
#include "codeobj/loading.h"
#include "compiler/source.h"
#include "keel/module.h"
#include "runtime/code/limits.h"
#include "runtime/code/vendor_source.h"
#include "runtime/memory/buffer.h"

namespace keel::runtime {

// Specialization constants' bits, by id.
using Constants = std::map<uint32_t, uint64_t>;

// What a launch's quick path needs to check and pack one parameter's argument.
struct Slot {
  uint32_t offset = 0;
  uint32_t room = 0;  // The bytes that it has there.
  // The value's size or, if the code object does not give it, the last size that the vendor
  // accepted. Accessed atomically.
  mutable uint32_t value_size = 0;
  bool takes_address = false;
  uint32_t misalignment = 0;  // The bits that the address must not have.
  // A bit for each keel_scalar_type_t that a value, or a buffer's data, may have.
  uint16_t value_types = 0;
  uint16_t data_types = 0;
};

// One kernel of the vendor's. It lives as long as its module.
struct Variant {
  Owned<keel_driver_kernel_t> native;
  codeobj::Kernel signature;  // With the vendor's figures in place of the file's.
  std::vector<Slot> slots;
  uint32_t slot_bytes = 0;  // Of the block that the slots lie in.
  bool wants_services = false;
  bool sets_guard = false;  // It keeps the rule of KEEL_WORD_GUARD.
  Constants constants;
  uint32_t binding_count = 0;
  uint32_t local_alignment = 0;  // Of parameters that take local offsets, or 0 if there are none.
};

class Module final : public Reaped<>, public Handle<Module, keel_module_t> {
 public:
  static constexpr const char* kNoun = "module";

  // Blocks.
  Module(Device& device, codeobj::Bytes file, const std::string& options);

  // Blocks the first time. `name` is one of `kernel_names`.
  const Variant& variant(const std::string& name, const Constants& constants);
  // Gives the symbol for a symbol, an alias or a C++ name, or null. Refuses an ambiguous name.
  const std::string* search_kernel(const std::string& name) const;
  // Also refuses a name that the module lacks. Null stands for its only kernel.
  const std::string& find_kernel(const char* name) const;
  // Refuses an id that the kernel's image lacks.
  const codeobj::SpecializationConstant& find_constant(const std::string& kernel,
                                                       uint32_t id) const;

  // Blocks the first time. The vendor's compiled form, with the types that it may have dropped.
  codeobj::Bytes binary();
  // Blocks. A global variable of the code.
  Ref<Buffer> variable(const char* name);

  // The name of one that holds state, or "".
  std::string_view first_variable() const;

  // The modules with the templates that were instantiated from `source`, by name. If two threads
  // bring one for the same name, the first is kept and given to both.
  Ref<Module> find_instance(const std::string& name);
  Ref<Module> keep_instance(const std::string& name, const Ref<Module>& instance);

  keel_driver_module_t* native() const { return parts_[0].native.get(); }

  const Ref<Device> device;
  PhysicalDevice& physical;
  std::vector<std::string> kernel_names;
  bool has_bindings = false;               // Whether arguments can name descriptor bindings.
  std::optional<compiler::Source> source;  // Kept only for CUDA C++.

 private:
  // One of the vendor's modules. Some formats need one for each kernel.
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
  // Source code from a bundle, which brings its own options.
  void add_source(codeobj::Bytes image, std::optional<VendorSource>& source);
  keel_status_t load_part(Part& part, const std::string& options);
  Variant create_variant(const std::string& name, const Constants& constants);

  bool read_by_vendor_ = false;  // Keel cannot read the code, so the driver lists its kernels.
  std::vector<Part> parts_;
  std::unordered_map<std::string, Place> places_;
  std::vector<codeobj::KernelAlias> aliases_;
  codeobj::Annotations annotations_;
  std::once_flag binary_annotated_;
  std::vector<uint8_t> annotated_binary_;

  Mutex<kVariantCreationLock> creation_mutex_;  // Also guards the parts that load on demand.
  Mutex<kVariantsLock> variants_mutex_;         // Guards the next two.
  std::map<std::pair<std::string, Constants>, Variant> variants_;
  std::map<std::string, Ref<Module>> instances_;
};

}  // namespace keel::runtime
