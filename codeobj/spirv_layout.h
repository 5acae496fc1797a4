// The values of a SPIR-V module's constants and the sizes of its types, for one specialization.
#pragma once

#include "codeobj/spirv_module.h"

namespace keel::codeobj {

class SpirvLayout {
 public:
  struct Extent {
    uint64_t size = 0;  // An array of open length counts as empty.
    uint64_t alignment = 1;
  };

  SpirvLayout(const SpirvModule& module, std::span<const SpecializationValue> values);

  // Each is empty for what cannot be computed.
  std::optional<uint64_t> value(uint32_t constant) const;
  std::optional<Extent> extent(uint32_t type) const;
  std::optional<Extent> member_extent(const Instruction& structure, uint32_t member) const;

 private:
  struct Scalar {
    uint64_t bits;
    uint32_t width;

    int64_t as_signed() const { return static_cast<int64_t>(bits << (64 - width)) >> (64 - width); }
  };

  void define(const Instruction& constant, std::optional<uint64_t> bits);
  std::optional<uint64_t> evaluate(const Instruction& operation) const;
  std::optional<Extent> measure(const Instruction& type) const;
  std::optional<Extent> measure_structure(const Instruction& type) const;

  const SpirvModule& module_;
  std::unordered_map<uint32_t, Scalar> values_;
  std::unordered_map<uint32_t, Extent> extents_;
};

}  // namespace keel::codeobj
