// Array kernels for every device: libkeel_primitives, a library of its own beside libkeel.
//
// The library has the loops, the tiles and the choice of a grid. What happens to one element is the
// caller's to say, in OpenCL C, as a formula. The rules of keel/status.h hold here too, except that
// a failure's message comes from keel_primitives_error_message.
//
// Each keel_array_ function enqueues a few operations on a queue, or none if there are no elements,
// and can be captured. It blocks while it compiles a kernel that it has not needed before. Its
// temporary memory comes from keel_queue_allocate, all of it before any output is written.
// An input may share memory with an output: it is then read as it was before the call.
#ifndef KEEL_PRIMITIVES_H_
#define KEEL_PRIMITIVES_H_

#include "keel/queue.h"

#define KEEL_MAX_RANK 64
#define KEEL_MAX_VARIABLES 48

typedef struct keel_primitives_t keel_primitives_t;
typedef struct keel_formula_t keel_formula_t;

// As keel_error_message, for the functions of this header.
KEEL_API const char* keel_primitives_error_message(void);

// The kernels of one device, which any of its queues can run. Keep it: it holds what is compiled.
KEEL_API keel_status_t keel_primitives_create(keel_device_t* device, keel_primitives_t** out);
KEEL_API void keel_primitives_retain(keel_primitives_t* primitives);
KEEL_API void keel_primitives_release(keel_primitives_t* primitives);

// Describes elements in a buffer, which must hold them all. Where several arrays meet, they
// broadcast as in NumPy: their last axes line up, and an axis of size 1 is repeated. "C order"
// means that the last axis varies fastest, so a column-major caller lists its axes backwards. In a
// list of arrays, all have the first one's `struct_size`.
typedef struct keel_array_t {
  uint32_t struct_size;
  uint32_t rank;
  keel_buffer_t* buffer;
  const void* value;      // In place of `buffer`: one element on the host, which the call copies.
  uint64_t element_size;  // In bytes.
  uint64_t offset;        // Of the first element, in elements.
  const uint64_t* shape;
  const int64_t* strides;  // In elements. NULL: C order with no gaps.
} keel_array_t;

// What a formula's variable stands for.
typedef uint32_t keel_access_t;
enum {
  KEEL_ACCESS_READ = 0,    // An input's element.
  KEEL_ACCESS_WRITE = 1,   // An output's element, which the formula must set.
  KEEL_ACCESS_UPDATE = 2,  // An output's element, which starts with its old value.
  KEEL_ACCESS_VALUE = 3,   // An operand's `value`, which is the same for all elements.
  // A global pointer to an array's element. What the formula reaches from there is not checked, for
  // bounds or for overlaps.
  KEEL_ACCESS_POINTER = 4,
  // As a pointer, to an array of rank 0. It is the same for all elements, so all text can see it.
  KEEL_ACCESS_TABLE = 5,
};

// In a list of variables, all have the first one's `struct_size`.
typedef struct keel_variable_t {
  uint32_t struct_size;
  keel_access_t access;
  const char* name;    // Not `i`, and best not with the prefix `k_`, which the kernels use.
  const char* type;    // A type of OpenCL C or of the preamble, such as a struct.
  uint32_t size;       // Its sizeof. A kernel does not compile if this is wrong.
  uint32_t alignment;  // The default is the largest power of two, up to 16, that divides `size`.
} keel_variable_t;

// The flags of keel_formula_desc_t.
enum {
  // With `precedes`: each item keeps its `i`, which `store` sees as the long `index`.
  KEEL_FORMULA_INDEXED = 1 << 0,
  // Division and `sqrt` of floats are rounded correctly, where the device can do that.
  KEEL_FORMULA_EXACT_DIVISION = 1 << 1,
  // The item is an integer or a floating-point number, and `precedes` orders by value, up or down.
  // All NaNs are equal and greater than any number, and -0 is either equal to 0 or less. Long rows
  // may then be sorted by their digits, which is faster.
  KEEL_FORMULA_NUMERIC_ORDER = 1 << 2,
};

// All text is OpenCL C. It can call `float k_from_half(ushort)` and `ushort k_to_half(float)`. A
// map needs only `body`. Reductions, scans and sorts work on items: `body` makes an item from the
// inputs, `combine` or `precedes` relates two items, and `store` sets the outputs from an item.
// Pointers are visible in `body` and `store`, and values and tables in the expressions too.
typedef struct keel_formula_desc_t {
  uint32_t struct_size;
  uint32_t flags;
  const char* name;      // For profilers and messages. Letters, digits and underscores.
  const char* preamble;  // Types, functions and macros.
  const keel_variable_t* variables;
  uint32_t variable_count;
  uint32_t item_size;
  const char* item_type;
  // Statements that set the outputs, or `item` if there is an item type. They must not return. The
  // long `i` is the element's position, as each function defines it.
  const char* body;
  const char* combine;   // An associative expression of the items `a` and `b`.
  const char* identity;  // An expression for the reduction of no items. May be NULL.
  const char* precedes;  // An expression that is true if `a` goes strictly before `b`.
  const char* store;     // Statements that set the outputs from `item`.
} keel_formula_desc_t;

// Copies the description. Errors in its text show when a function first compiles it.
KEEL_API keel_status_t keel_formula_create(keel_primitives_t* primitives,
                                           const keel_formula_desc_t* desc, keel_formula_t** out);
KEEL_API void keel_formula_retain(keel_formula_t* formula);
KEEL_API void keel_formula_release(keel_formula_t* formula);

// Runs `body` for each element. There is one operand for each variable, and the outputs have the
// shape to which all broadcast. `i` counts in C order.
KEEL_API keel_status_t keel_array_map(keel_queue_t* queue, keel_formula_t* formula,
                                      const keel_array_t* operands, uint32_t count);

// Reduces along each axis whose bit is set in `axes`, where the outputs have size 1. `i` counts in
// C order over those axes. Items are combined as a tree, in an order that depends on the layout and
// the device alone, so `combine` must also be commutative. With `precedes` in its place, the result
// is an item that no other precedes, and with KEEL_FORMULA_INDEXED the first such.
KEEL_API keel_status_t keel_array_reduce(keel_queue_t* queue, keel_formula_t* formula,
                                         const keel_array_t* operands, uint32_t count,
                                         uint64_t axes);

// Stores at each position `i` along the axis the combination of the items up to and including its
// own. `a` always stands for earlier items than `b`.
KEEL_API keel_status_t keel_array_scan(keel_queue_t* queue, keel_formula_t* formula,
                                       const keel_array_t* operands, uint32_t count, uint32_t axis);

// Sorts the items along the axis by `precedes`, and keeps equal ones in their order. To sort values
// by keys, make the item a struct of both. `i` is the position along the axis.
KEEL_API keel_status_t keel_array_sort(keel_queue_t* queue, keel_formula_t* formula,
                                       const keel_array_t* operands, uint32_t count, uint32_t axis);

// Copies elements of any size between any two layouts. A source that is a value fills the target.
KEEL_API keel_status_t keel_array_copy(keel_queue_t* queue, keel_primitives_t* primitives,
                                       const keel_array_t* source, const keel_array_t* target);

// The flags of keel_indexing_t.
enum {
  KEEL_INDEXING_FROM_END = 1 << 0,  // A negative index counts from the end of its axis.
  KEEL_INDEXING_FROM_ONE = 1 << 1,  // The first element has the index 1.
};

// Selects from the first `index_count` axes of `indexed`, by one array of integers for each. The
// selection has the shape to which those broadcast, and then the other axes of `indexed`. An index
// that is out of range reads zeros and writes nothing.
typedef struct keel_indexing_t {
  uint32_t struct_size;
  uint32_t flags;
  const keel_array_t* indexed;
  const keel_array_t* indices;
  uint32_t index_count;
  keel_scalar_type_t index_type;  // The default is KEEL_SCALAR_INT64.
  // May be NULL. One uint32_t of rank 0, which is set to 1 if an index is out of range.
  const keel_array_t* fault;
} keel_indexing_t;

// Copy the selection to `target`, and `source` to the selection. Where several indices name one
// element, it is unspecified which of their values it gets.
KEEL_API keel_status_t keel_array_gather(keel_queue_t* queue, keel_primitives_t* primitives,
                                         const keel_indexing_t* selection,
                                         const keel_array_t* target);
KEEL_API keel_status_t keel_array_scatter(keel_queue_t* queue, keel_primitives_t* primitives,
                                          const keel_indexing_t* selection,
                                          const keel_array_t* source);

// Writes the positions of a mask's bytes that are not zero, in order and from 0, as int64_t. Both
// arrays have rank 1, and positions that do not fit are left out. `found` may be NULL, or else is
// one int64_t of rank 0, which gets the number of all such bytes.
KEEL_API keel_status_t keel_array_compact(keel_queue_t* queue, keel_primitives_t* primitives,
                                          const keel_array_t* mask, const keel_array_t* positions,
                                          const keel_array_t* found);

typedef uint32_t keel_distribution_t;
enum {
  KEEL_DISTRIBUTION_INTEGERS = 0,  // Integers of 1, 2, 4 or 8 bytes.
  KEEL_DISTRIBUTION_UNIFORM = 1,   // Floats of 2, 4 or 8 bytes, from 0 up to but not including 1.
  KEEL_DISTRIBUTION_NORMAL = 2,    // Such floats with mean 0 and variance 1.
};

typedef struct keel_random_t {
  uint32_t struct_size;
  keel_distribution_t distribution;
  // Two uint64_t with no gap: a key, which is the seed, and a counter. The call adds the number of
  // elements to the counter, on the device, so each replay of a capture gives new numbers.
  const keel_array_t* state;
  uint64_t lowest;  // Of the integers, in two's complement,
  uint64_t range;   // and how many there are to choose from. Zero: all.
} keel_random_t;

// Element `i` in C order comes from Philox4x32-10 with the key and the counter plus `i`. So
// integers and uniform numbers are the same on every device.
KEEL_API keel_status_t keel_array_random(keel_queue_t* queue, keel_primitives_t* primitives,
                                         const keel_random_t* desc, const keel_array_t* target);

// The flags of keel_matmul_t.
enum {
  KEEL_MATMUL_COMPLEX = 1 << 0,  // Each element is a pair of float32 or of float64.
};

// The last two axes of each array are a matrix, and the others broadcast. A vector is a matrix of
// one row or one column. Integers wrap round, booleans use "or" and "and", and float16 is summed in
// float32.
typedef struct keel_matmul_t {
  uint32_t struct_size;
  uint32_t flags;
  const keel_array_t* left;
  const keel_array_t* right;
  const keel_array_t* product;
  keel_scalar_type_t type;  // Of all three.
  uint32_t reserved;
} keel_matmul_t;

// On CUDA and outside a capture, large products of floats go to cuBLAS, if it can be found.
KEEL_API keel_status_t keel_array_matmul(keel_queue_t* queue, keel_primitives_t* primitives,
                                         const keel_matmul_t* desc);

#endif  // KEEL_PRIMITIVES_H_
