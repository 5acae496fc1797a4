// The calls of keel/primitives.h. They check the caller's structs, and turn exceptions into
// statuses.
#include <algorithm>
#include <cstring>

#include "base/thread_message.h"
#include "primitives/handles.h"

using namespace keel::primitives;

namespace {

constinit keel::base::ThreadMessage message;

keel_status_t guard(auto&& body) noexcept {
  try {
    body();
    return KEEL_OK;
  } catch (...) {
    return message.set(keel::base::current_failure());
  }
}

template <typename T>
bool is_valid(T* handle) {
  return handle && handle->tag == T::kTag;
}

template <typename T>
T& valid(T* handle, const char* what) {
  if (!is_valid(handle)) refuse(what, " is not a valid handle");
  return *handle;
}

void retain(auto* handle) {
  if (is_valid(handle)) handle->references.fetch_add(1, std::memory_order_relaxed);
}

void release(auto* handle) {
  if (is_valid(handle) && handle->references.fetch_sub(1, std::memory_order_acq_rel) == 1)
    delete handle;
}

template <typename T>
T*& cleared(T** out) {
  if (!out) refuse("the output pointer is null");
  return *out = nullptr;
}

// Entry `index` of a list of structs, which a later version may have made longer.
template <typename T>
T read(const T* list, const char* what, size_t index = 0) {
  if (!list) refuse(what, " is null");
  const size_t size = list->struct_size;
  if (size < sizeof(T) || size > 4096) refuse("the struct_size of ", what, " cannot be ", size);
  const char* bytes = reinterpret_cast<const char*>(list) + index * size;
  if (std::any_of(bytes + sizeof(T), bytes + size, [](char byte) { return byte != 0; }))
    keel::base::fail(KEEL_ERROR_UNSUPPORTED, what, " sets a field that this version lacks");
  T entry;
  std::memcpy(&entry, bytes, sizeof(T));
  return entry;
}

void check_flags(uint32_t flags, uint32_t known, const char* what) {
  if (flags & ~known) refuse(what, " has unknown flags ", keel::base::hex(flags & ~known));
}

Array operand(const keel_array_t* given, const char* what) {
  return Array::checked(read(given, what), what);
}

Array in_buffer(const keel_array_t* given, const char* what) {
  Array array = operand(given, what);
  if (!array.buffer) refuse(what, " must be in a buffer");
  return array;
}

Operands operands_of(const keel_array_t* given, uint32_t count, const char* what) {
  if (count > KEEL_MAX_VARIABLES) refuse(count, " arrays are too many");
  Operands all;
  all.reserve(count);
  for (uint32_t index = 0; index < count; ++index)
    all.push_back(Array::checked(read(given, what, index), what));
  return all;
}

FormulaText text_of(const keel_formula_desc_t& desc) {
  const auto text = [](const char* given) { return given ? given : ""; };
  check_flags(desc.flags,
              KEEL_FORMULA_INDEXED | KEEL_FORMULA_EXACT_DIVISION | KEEL_FORMULA_NUMERIC_ORDER,
              "the formula");
  std::vector<Variable> variables;
  for (uint32_t index = 0; index < desc.variable_count; ++index) {
    const keel_variable_t it = read(desc.variables, "a variable", index);
    variables.push_back({it.access, text(it.name), text(it.type), it.size, it.alignment});
  }
  return {text(desc.name),
          text(desc.preamble),
          std::move(variables),
          text(desc.body),
          text(desc.item_type),
          desc.item_size,
          text(desc.combine),
          text(desc.identity),
          text(desc.precedes),
          text(desc.store),
          (desc.flags & KEEL_FORMULA_INDEXED) != 0,
          (desc.flags & KEEL_FORMULA_EXACT_DIVISION) != 0,
          (desc.flags & KEEL_FORMULA_NUMERIC_ORDER) != 0};
}

Selection selection_of(const keel_indexing_t* given) {
  const keel_indexing_t it = read(given, "the selection");
  check_flags(it.flags, KEEL_INDEXING_FROM_END | KEEL_INDEXING_FROM_ONE, "the selection");
  return {in_buffer(it.indexed, "the indexed array"),
          operands_of(it.indices, it.index_count, "an index array"), it.index_type, it.flags,
          it.fault ? in_buffer(it.fault, "the fault") : Array{}};
}

keel_status_t with_call(keel_queue_t* queue, keel_primitives_t* primitives, auto body) {
  return guard([&] {
    Call call(queue, valid(primitives, "the primitives' handle").library);
    body(call);
  });
}

keel_status_t with_formula(auto primitive, keel_queue_t* queue, keel_formula_t* formula,
                           const keel_array_t* operands, uint32_t count, auto... axes) {
  return guard([&] {
    Call call(queue, valid(formula, "the formula").primitives->library);
    primitive(call, formula->formula, operands_of(operands, count, "an operand"), axes...);
  });
}

}  // namespace

const char* keel_primitives_error_message(void) { return message.get(); }

keel_status_t keel_primitives_create(keel_device_t* device, keel_primitives_t** out) {
  return guard([&] {
    keel_primitives_t*& result = cleared(out);
    result = new keel_primitives_t(device);
  });
}

void keel_primitives_retain(keel_primitives_t* primitives) { retain(primitives); }
void keel_primitives_release(keel_primitives_t* primitives) { release(primitives); }

keel_status_t keel_formula_create(keel_primitives_t* primitives, const keel_formula_desc_t* desc,
                                  keel_formula_t** out) {
  return guard([&] {
    keel_formula_t*& result = cleared(out);
    result = new keel_formula_t(&valid(primitives, "the primitives' handle"),
                                text_of(read(desc, "the description")));
  });
}

void keel_formula_retain(keel_formula_t* formula) { retain(formula); }
void keel_formula_release(keel_formula_t* formula) { release(formula); }

keel_status_t keel_array_map(keel_queue_t* queue, keel_formula_t* formula,
                             const keel_array_t* operands, uint32_t count) {
  return with_formula(map, queue, formula, operands, count);
}

keel_status_t keel_array_reduce(keel_queue_t* queue, keel_formula_t* formula,
                                const keel_array_t* operands, uint32_t count, uint64_t axes) {
  return with_formula(reduce, queue, formula, operands, count, axes);
}

keel_status_t keel_array_scan(keel_queue_t* queue, keel_formula_t* formula,
                              const keel_array_t* operands, uint32_t count, uint32_t axis) {
  return with_formula(scan, queue, formula, operands, count, axis);
}

keel_status_t keel_array_sort(keel_queue_t* queue, keel_formula_t* formula,
                              const keel_array_t* operands, uint32_t count, uint32_t axis) {
  return with_formula(sort, queue, formula, operands, count, axis);
}

keel_status_t keel_array_copy(keel_queue_t* queue, keel_primitives_t* primitives,
                              const keel_array_t* source, const keel_array_t* target) {
  return with_call(queue, primitives, [&](Call& call) {
    copy(call, operand(source, "the source"), in_buffer(target, "the target"));
  });
}

keel_status_t keel_array_gather(keel_queue_t* queue, keel_primitives_t* primitives,
                                const keel_indexing_t* selection, const keel_array_t* target) {
  return with_call(queue, primitives, [&](Call& call) {
    gather(call, selection_of(selection), in_buffer(target, "the target"));
  });
}

keel_status_t keel_array_scatter(keel_queue_t* queue, keel_primitives_t* primitives,
                                 const keel_indexing_t* selection, const keel_array_t* source) {
  return with_call(queue, primitives, [&](Call& call) {
    scatter(call, selection_of(selection), operand(source, "the source"));
  });
}

keel_status_t keel_array_compact(keel_queue_t* queue, keel_primitives_t* primitives,
                                 const keel_array_t* mask, const keel_array_t* positions,
                                 const keel_array_t* found) {
  return with_call(queue, primitives, [&](Call& call) {
    compact(call, in_buffer(mask, "the mask"), in_buffer(positions, "the positions' array"),
            found ? in_buffer(found, "the count") : Array{});
  });
}

keel_status_t keel_array_random(keel_queue_t* queue, keel_primitives_t* primitives,
                                const keel_random_t* desc, const keel_array_t* target) {
  return with_call(queue, primitives, [&](Call& call) {
    const keel_random_t it = read(desc, "the description");
    random(call, it, in_buffer(it.state, "the state"), in_buffer(target, "the target"));
  });
}

keel_status_t keel_array_matmul(keel_queue_t* queue, keel_primitives_t* primitives,
                                const keel_matmul_t* desc) {
  return with_call(queue, primitives, [&](Call& call) {
    const keel_matmul_t it = read(desc, "the description");
    check_flags(it.flags, KEEL_MATMUL_COMPLEX, "the product");
    if (it.reserved != 0) refuse("the reserved field of the description is not zero");
    matmul(call, it.type, it.flags != 0, in_buffer(it.left, "the left operand"),
           in_buffer(it.right, "the right operand"), in_buffer(it.product, "the product"));
  });
}
