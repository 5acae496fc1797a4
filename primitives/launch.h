// Runs one of the kernels in kernels/ with a formula, and compiles it first if it must.
//
// A launch is described by constants, which become macros, and by numbers, which the kernel gets in
// the struct `k_n`. Each set of constants is compiled once. So that there are few, the sizes and
// strides of arrays are numbers, and ranks are rounded up.
#pragma once

#include <array>
#include <string>

#include "primitives/layout.h"

namespace keel::primitives {

// A kernel, with the files of kernels/ that it is made of.
struct Program {
  const char* name;
  std::array<const char*, 3> files;
  // Writes macros that depend on the formula's variables, given the constant K_CHOSEN.
  std::string (*macros)(const Formula& formula, uint64_t chosen) = nullptr;
};

// It borrows all that it is given, until it has run.
class Launch {
 public:
  Launch(Call& call, const Program& program, const Formula& formula, const Operands& operands);

  Launch& constant(const char* macro, int64_t value);
  // A mask of variables, for the program's `macros`.
  Launch& choose(uint64_t variables);
  Launch& number(const char* name, int64_t value);
  // Defines K_ADD_name(offsets, position), which moves to that position among the axes. With
  // `is_fitted`, a single axis gets code that does not divide.
  Launch& space(const char* name, const Axes& axes, bool is_fitted);
  // A pointer parameter that follows the formula's. It is null if the kernel will not use it.
  Launch& memory(const Array* array);

  // A few more workgroups than `groups` may run.
  void run(int64_t groups, int64_t items);

 private:
  struct Named {
    const char* name;
    int64_t value;
  };
  struct Space {
    const char* name;
    const Axes* axes;
    size_t rank;  // In the kernel.
  };
  template <typename T, size_t kCapacity>
  struct List {
    void add(const T& item) { items.at(size++) = item; }
    const T* begin() const { return items.data(); }
    const T* end() const { return items.data() + size; }

    std::array<T, kCapacity> items;
    size_t size = 0;
  };

  // Calls `visit` with the place in Axis::strides of each offset that the kernel computes.
  void for_each_offset(auto visit) const;
  template <typename Index>
  std::vector<Index> numbers() const;
  std::string layout_source() const;
  keel_kernel_t* compile(bool is_wide) const;

  Call& call_;
  const Program& program_;
  const Formula& formula_;
  const Operands& operands_;
  uint64_t chosen_ = 0;
  int64_t largest_ = 0;  // Of all that the kernel counts.
  List<Named, 6> constants_;
  List<Named, 16> numbers_;
  List<Space, 3> spaces_;
  List<keel_buffer_t*, 3> memories_;
};

}  // namespace keel::primitives
