// The library's two handles.
#pragma once

#include <atomic>

#include "primitives/call.h"

namespace keel::primitives {

// The tag tells a handle from one of another type.
template <uint64_t kOwnTag>
struct Counted {
  static constexpr uint64_t kTag = kOwnTag;

  uint64_t tag = kTag;
  std::atomic<uint64_t> references = 1;
};

}  // namespace keel::primitives

struct keel_primitives_t : keel::primitives::Counted<0x6b65656c7072696d> {
  explicit keel_primitives_t(keel_device_t* device) : library(device) {}

  keel::primitives::Library library;
};

struct keel_formula_t : keel::primitives::Counted<0x6b65656c666f726d> {
  keel_formula_t(keel_primitives_t* owner, keel::primitives::FormulaText text)
      : primitives(owner), formula(std::move(text)) {
    keel_primitives_retain(primitives);
  }
  ~keel_formula_t() { keel_primitives_release(primitives); }

  keel_primitives_t* const primitives;
  const keel::primitives::Formula formula;
};
