// Objects that are destroyed in the background, so that a release never blocks.
#pragma once

#include <memory>

#include "runtime/object/base_names.h"

namespace keel::runtime {

// Owns one of a driver's objects.
template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// The base of an object whose destructor calls the vendor, and so runs on its device's reaper.
template <typename Base = RefCounted>
class Reaped : public Base, private Task {
 protected:
  template <typename... Arguments>
  explicit Reaped(base::Reaper& reaper, Arguments&&... arguments)
      : Base(std::forward<Arguments>(arguments)...), reaper_(reaper) {}

  void destroy() noexcept override { reaper_.post(*this); }

 private:
  void run() noexcept final { delete this; }

  base::Reaper& reaper_;
};

}  // namespace keel::runtime
