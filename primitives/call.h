// One call of the library: its device and queue, its temporary memory, and the primitives that it
// is made of. Each primitive is defined in the file of its name.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "primitives/array.h"
#include "primitives/formula.h"

namespace keel::primitives {

// What the kernels are fitted to.
struct Limits {
  int64_t items;  // Work-items in a workgroup: a power of two.
  int64_t local_bytes;
  int64_t grid_width;
  int64_t compute_units;
  // From this many elements, kernels keep several loads in flight and know their arrays' rank.
  // Smaller arrays share one plain kernel, which is quick to compile.
  int64_t large = 1 << 16;
  // Up to here kernels count in 32 bits, with room for the workgroups that run past the end.
  int64_t narrow = 1 << 30;
  // From this many elements, a radix sort is worth its launches. On a CPU, merging is always
  // faster.
  int64_t radix_sorted = 1 << 21;
};

// What keel_primitives_t holds.
class Library {
 public:
  explicit Library(keel_device_t* device);
  Library(const Library&) = delete;
  ~Library();

  // One of the library's own formulas, which `describe` gives when `key` is first asked for.
  const Formula& formula(const std::string& key, const std::function<FormulaText()>& describe);

  keel_device_t* const device;
  Limits limits;
  bool is_cuda;

 private:
  std::mutex mutex_;  // Guards `formulas_`.
  std::map<std::string, Formula> formulas_;
};

class Call {
 public:
  Call(keel_queue_t* queue, Library& library);
  Call(const Call&) = delete;
  ~Call();

  // Memory for this call's work. The queue keeps it for as long as that needs it.
  Array temporary(int64_t element_size, const Shape& shape);
  // Replaces the input by a copy if it shares memory with the output.
  void separate(Array& input, const Array& output);

  keel_queue_t* const queue;
  Library& library;
  const Limits& limits;

 private:
  std::vector<keel_buffer_t*> temporaries_;
};

using Operands = std::vector<Array>;

void map(Call& call, const Formula& formula, Operands operands);
void copy(Call& call, const Array& source, const Array& target);
void reduce(Call& call, const Formula& formula, Operands operands, uint64_t axes);
void scan(Call& call, const Formula& formula, Operands operands, uint32_t axis);
void sort(Call& call, const Formula& formula, Operands operands, uint32_t axis);

struct Selection {
  Array indexed;
  Operands indices;
  keel_scalar_type_t index_type;
  uint32_t flags;
  Array fault;  // Has no buffer if none is given. So has `found`, below.
};
void gather(Call& call, Selection selection, const Array& target);
void scatter(Call& call, Selection selection, Array source);
void compact(Call& call, Array mask, const Array& positions, const Array& found);

void random(Call& call, const keel_random_t& desc, const Array& state, const Array& target);
void matmul(Call& call, keel_scalar_type_t type, bool is_complex, Array left, Array right,
            const Array& product);

// For elements that are only moved: a preamble that defines `k_bytes`, a struct whose member
// `words` is an array of the widest `k_word` that both arrays are aligned to.
struct Bytes {
  Bytes(const Array& first, const Array& second);
  std::string key() const;
  std::string preamble() const;
  Variable variable(keel_access_t access, const char* name) const;

  int64_t size;
  int64_t word;
};

}  // namespace keel::primitives
