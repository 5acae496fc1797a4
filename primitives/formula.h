// A formula is the caller's part of a kernel. This turns it into OpenCL C functions, which the
// kernels in kernels/ call, and holds the kernels that have been compiled with it.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "keel/primitives.h"

namespace keel::primitives {

struct Variable {
  bool is_array() const { return access != KEEL_ACCESS_VALUE; }
  bool is_output() const { return access == KEEL_ACCESS_WRITE || access == KEEL_ACCESS_UPDATE; }

  keel_access_t access;
  std::string name;
  std::string type;
  int64_t size;
  int64_t alignment = 0;
};

// As keel_formula_desc_t. Text that is not given is empty.
struct FormulaText {
  std::string name;
  std::string preamble;
  std::vector<Variable> variables;
  std::string body;
  std::string item_type;
  int64_t item_size = 0;
  std::string combine;
  std::string identity;
  std::string precedes;
  std::string store;
  bool is_indexed = false;
  bool divides_exactly = false;
  bool has_numeric_order = false;
};

class Formula : public FormulaText {
 public:
  // Everything besides the formula that a kernel's source depends on.
  using Variant = std::array<int64_t, 12>;

  explicit Formula(FormulaText text);
  Formula(const Formula&) = delete;
  ~Formula();

  // The preamble, and then these for the kernels:
  //   K_PARAMETERS, K_ARGUMENTS  one for each variable, named k_0, k_1 and so on
  //   k_offsets                  the place of one element in each array, and its `i`
  //   k_inputs, k_fetch          the elements that are read there
  //   k_apply                    a map's work on them
  //   k_item, k_load, k_store, k_combine, k_precedes, k_identity
  std::string source() const;

  // Whether `body` reads this variable from memory.
  bool is_fetched(size_t variable) const;
  // No less than sizeof(k_item), where `i` goes up to `positions`.
  int64_t kernel_item_size(int64_t positions) const;

  // Null if it has not been compiled.
  keel_kernel_t* find(const Variant& variant) const;
  // Takes over the reference, and gives the kernel to use: another thread may have been quicker.
  keel_kernel_t* keep(const Variant& variant, keel_kernel_t* kernel) const;

  const bool uses_position;  // Whether it may need `i`.

 private:
  std::string item_functions() const;

  mutable std::mutex mutex_;  // Guards `kernels_`.
  mutable std::map<Variant, keel_kernel_t*> kernels_;
};

// The text of a file in kernels/.
std::string_view kernel_file(std::string_view name);

}  // namespace keel::primitives
