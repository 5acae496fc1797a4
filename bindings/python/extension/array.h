// The base class of keel.array.ndarray, which holds an array's layout where C can read it.
//
// The functions named quick_ are the common path of an operation. Each gives None for arguments
// that it does not know, and the package then brings those into the usual form and calls it again.
#pragma once

#include <algorithm>

#include "bindings/python/extension/extension.h"

namespace keel::python {

// An element's type is a keel_scalar_type_t, or one of these. keel/array/_dtypes.py has the same.
constexpr uint32_t kComplex64 = 13, kComplex128 = 14, kTypeCount = 15;
constexpr uint64_t kTypeSizes[kTypeCount] = {0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 8, 16};

// Strides count elements.
struct Layout {
  // False, with the exception set, if there is no room.
  bool add(uint64_t size, int64_t stride = 0);
  void make_dense();

  uint32_t rank = 0;
  uint64_t shape[KEEL_MAX_RANK];
  int64_t strides[KEEL_MAX_RANK];
};

// None of this changes once Python has the array, but the last four members.
struct Array {
  keel_array_t describe() const {
    return {sizeof(keel_array_t), rank, buffer, nullptr, kTypeSizes[type], offset, shape, strides};
  }

  PyObject base;
  PyObject* storage;
  PyObject* context;      // The storage's,
  keel_buffer_t* buffer;  // and so is this.
  uint32_t type;
  uint32_t rank;
  uint64_t offset;
  uint64_t* shape;
  int64_t* strides;
  PyObject* own_buffer;
  PyObject* argument;
  char is_writeable;
  char is_element;
};

// What keel.array has told the extension.
struct ArrayHooks {
  PyTypeObject* array;
  PyTypeObject* storage;
  PyObject* dtypes;        // A tuple, by type.
  PyObject* scalar_types;  // A dict from NumPy's classes of scalars to their types.
  PyObject* postponed;     // While this is not empty, only the package may allocate.
};
inline ArrayHooks array_hooks;

// Null if the object is something else.
inline Array* as_array(PyObject* object) {
  return Py_TYPE(object) == array_hooks.array ? reinterpret_cast<Array*>(object) : nullptr;
}

struct ArrayNames {
  PyObject* buffer = PyUnicode_InternFromString("buffer");
  PyObject* context = PyUnicode_InternFromString("context");
  PyObject* imported = PyUnicode_InternFromString("imported");
  PyObject* loan = PyUnicode_InternFromString("loan");
  PyObject* number = PyUnicode_InternFromString("number");
  PyObject* plans = PyUnicode_InternFromString("plans");
  PyObject* primitives = PyUnicode_InternFromString("primitives");
  PyObject* queue = PyUnicode_InternFromString("queue");
  PyObject* size = PyUnicode_InternFromString("size");
};
const ArrayNames& array_names();

class Call;

// The handle in an attribute, which `call` keeps alive. Null, with the exception set, on failure.
void* handle_in(Call& call, PyObject* object, PyObject* name, const HandleKind& kind);

// A new array in device memory. This sets the layout's strides.
PyObject* allocate_array(PyObject* context, keel_queue_t* queue, uint32_t type, Layout& layout);

// Reads an int or a tuple of them. False if it is anything else.
bool read_integers(PyObject* object, int64_t (&numbers)[KEEL_MAX_RANK], uint32_t& count);

// False, with the exception set, if a function has not been given this many arguments.
bool has_arguments(Py_ssize_t count, Py_ssize_t least, Py_ssize_t most);

}  // namespace keel::python
