// The caller's handle on one kernel of a module, with its specialization constants.
#pragma once

#include "runtime/code/module.h"

namespace keel::runtime {

class Kernel final : public RefCounted, public Handle<Kernel, keel_kernel_t> {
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

  // How many workgroups fit on one compute unit.
  uint32_t occupancy(uint32_t workgroup_size, uint64_t local_bytes) const;

  const Ref<Module> module;
  const std::string& name;
  const Constants constants;
  const Variant& variant;

 private:
  [[gnu::noinline]] const Variant& resize(const WorkgroupSize& size);

  std::atomic<const Variant*> last_resized_{nullptr};
};

}  // namespace keel::runtime
