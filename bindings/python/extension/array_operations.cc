// The common path of elementwise functions, reductions and matrix products.
//
// The package decides once, for each operation and each mix of operands, which formula runs and
// what types it takes. That is a plan. It is kept in the operation's dict `plans`, and from then on
// a call only looks it up, converts its numbers, allocates the result and calls the primitives.
#include "bindings/python/extension/array.h"
#include "bindings/python/extension/convert.h"

namespace keel::python {
namespace {

constexpr int kMostInputs = 3;

// An operand's kind is an array's type, or this plus the type of one of NumPy's scalars. Python's
// own numbers have the kinds from kPythonInt, and no operand has kind 0.
constexpr uint32_t kScalar = 16, kPythonInt = 32, kPythonFloat = 33, kPythonComplex = 34;
constexpr int kKindBits = 6;

uint32_t operand_kind(PyObject* object) {
  if (const Array* array = as_array(object)) return array->type;
  if (PyFloat_CheckExact(object)) return kPythonFloat;
  if (PyLong_CheckExact(object)) return kPythonInt;
  if (PyBool_Check(object)) return kScalar + KEEL_SCALAR_BOOL;
  if (PyComplex_CheckExact(object)) return kPythonComplex;
  PyObject* type =
      PyDict_GetItem(array_hooks.scalar_types, reinterpret_cast<PyObject*>(Py_TYPE(object)));
  return type ? kScalar + PyLong_AsLong(type) : 0;
}

// The package gives it as a tuple of the formula and bytes.
struct Plan {
  keel_queue_t* queue;
  keel_formula_t* formula;
  const char* types;  // Of the formula's variables.
};

bool find_plan(Call& call, PyObject* operation, PyObject* context, const uint32_t* kinds, int count,
               Plan& plan) {
  const ArrayNames& names = array_names();
  PyObject* plans = call.keep(PyObject_GetAttr(operation, names.plans));
  PyObject* number = plans ? call.keep(PyObject_GetAttr(context, names.number)) : nullptr;
  if (!number) return false;
  uint64_t signature = PyLong_AsUnsignedLongLong(number);
  for (int index = 0; index < count; ++index) signature = signature << kKindBits | kinds[index];
  PyObject* key = call.keep(to_python(signature));
  if (!key) return false;
  PyObject* found = call.keep(Py_XNewRef(PyDict_GetItem(plans, key)));
  if (!found) {
    found =
        call.keep(PyObject_CallMethod(operation, "plan", "ON", context, to_tuple(kinds, count)));
    if (!found || PyDict_SetItem(plans, key, found) != 0) return false;
  }
  plan.formula = static_cast<keel_formula_t*>(unwrap(formula_kind, PyTuple_GetItem(found, 0)));
  plan.types = PyBytes_AsString(PyTuple_GetItem(found, 1));
  plan.queue = static_cast<keel_queue_t*>(handle_in(call, context, names.queue, queue_kind));
  return plan.queue;
}

// One element of any type.
struct Value {
  template <typename T>
  void set(T real, T imaginary = 0) {
    const T parts[2] = {real, imaginary};
    std::memcpy(bytes, parts, sizeof(parts));
  }
  void set_float(uint32_t type, double real, double imaginary = 0) {
    if (type == KEEL_SCALAR_FLOAT16) return set(half_bits(real));
    if (type == KEEL_SCALAR_FLOAT64 || type == kComplex128) return set(real, imaginary);
    set(static_cast<float>(real), static_cast<float>(imaginary));
  }
  keel_array_t describe(uint32_t type) const {
    return {sizeof(keel_array_t), 0, nullptr, bytes, kTypeSizes[type]};
  }

  alignas(16) char bytes[16];
};

bool read_integer(PyObject* number, uint32_t type, Value& value) {
  const bool is_signed = type % 2 == KEEL_SCALAR_INT8 % 2;
  const uint64_t bits = is_signed ? PyLong_AsLongLong(number) : PyLong_AsUnsignedLongLong(number);
  const int64_t top = static_cast<int64_t>(bits) >> (8 * kTypeSizes[type] - 1);
  value.set(bits);
  if (!PyErr_Occurred() && (kTypeSizes[type] == 8 || top == 0 || top == (is_signed ? -1 : 1)))
    return true;
  PyErr_Clear();
  return PyErr_Format(PyExc_OverflowError, "Python integer %R out of bounds for %S", number,
                      PyTuple_GetItem(array_hooks.dtypes, type));
}

// The plan gives NumPy's scalars their own type, and Python's numbers one that is no lower in kind.
bool read_value(PyObject* object, uint32_t kind, uint32_t type, Value& value) {
  if (type == KEEL_SCALAR_BOOL) {
    value.set<uint8_t>(PyObject_IsTrue(object));
  } else if (kind < kPythonInt) {
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) != 0) return false;
    std::memcpy(value.bytes, view.buf, std::min<size_t>(view.len, sizeof(value.bytes)));
    PyBuffer_Release(&view);
  } else if (type < KEEL_SCALAR_FLOAT16) {
    return read_integer(object, type, value);
  } else if (kind == kPythonComplex) {
    value.set_float(type, PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  } else {
    value.set_float(type, PyFloat_AsDouble(object));
  }
  return !PyErr_Occurred();
}

// Widens the layout's shape. False if the two do not broadcast.
bool broadcast(Layout& layout, const uint64_t* shape, uint32_t rank) {
  if (rank > layout.rank) {
    std::copy_backward(layout.shape, layout.shape + layout.rank, layout.shape + rank);
    std::fill_n(layout.shape, rank - layout.rank, 1);
    layout.rank = rank;
  }
  for (uint32_t axis = 0; axis < rank; ++axis) {
    uint64_t& size = layout.shape[layout.rank - rank + axis];
    if (size == 1) size = shape[axis];
    if (size != shape[axis] && shape[axis] != 1) return false;
  }
  return true;
}

// Gives the result if the primitive succeeds.
PyObject* finish(PyObject* result, keel_queue_t* queue, auto primitive) {
  return run(primitive, queue, keel_primitives_error_message) ? Py_NewRef(result) : nullptr;
}

// (operation, context or None, output or None, inputs...). The formula has the inputs, then the
// output.
PyObject* quick_map(PyObject*, PyObject* const* given, Py_ssize_t count) {
  if (!has_arguments(count, 4, 3 + kMostInputs)) return nullptr;
  PyObject* const* inputs = given + 3;
  const int input_count = static_cast<int>(count - 3);
  const Array* output = as_array(given[2]);
  if (given[2] != Py_None && !(output && output->is_writeable)) Py_RETURN_NONE;
  PyObject* context = output ? output->context : given[1];
  uint32_t kinds[kMostInputs + 1];
  Layout layout;
  bool broadcasts = true;
  for (int index = 0; index < input_count; ++index) {
    kinds[index] = operand_kind(inputs[index]);
    if (kinds[index] == 0) Py_RETURN_NONE;
    const Array* array = as_array(inputs[index]);
    if (!array) continue;
    if (context != Py_None && context != array->context) Py_RETURN_NONE;
    context = array->context;
    broadcasts = broadcasts && broadcast(layout, array->shape, array->rank);
  }
  if (context == Py_None) Py_RETURN_NONE;
  kinds[input_count] = output ? output->type : 0;
  if (!broadcasts) layout.rank = 0;  // The primitive will say why.

  Call call;
  Plan plan{};
  if (!find_plan(call, given[0], context, kinds, input_count + 1, plan)) return nullptr;
  keel_array_t operands[kMostInputs + 1];
  Value values[kMostInputs];
  for (int index = 0; index < input_count; ++index) {
    const Array* array = as_array(inputs[index]);
    if (!array && !read_value(inputs[index], kinds[index], plan.types[index], values[index]))
      return nullptr;
    operands[index] = array ? array->describe() : values[index].describe(plan.types[index]);
  }
  PyObject* result =
      output ? given[2]
             : call.keep(allocate_array(context, plan.queue, plan.types[input_count], layout));
  if (!result) return nullptr;
  operands[input_count] = as_array(result)->describe();
  return finish(result, plan.queue, [&] {
    return keel_array_map(plan.queue, plan.formula, operands, input_count + 1);
  });
}

// False if they are not distinct axes of this rank.
bool read_axes(PyObject* object, int64_t rank, uint64_t& mask) {
  int64_t axes[KEEL_MAX_RANK];
  uint32_t count = rank;
  for (int64_t axis = 0; axis < rank; ++axis) axes[axis] = axis;
  if (object != Py_None && !read_integers(object, axes, count)) return false;
  for (uint32_t index = 0; index < count; ++index) {
    const int64_t axis = axes[index] < 0 ? axes[index] + rank : axes[index];
    if (axis < 0 || axis >= rank || (mask >> axis & 1)) return false;
    mask |= uint64_t{1} << axis;
  }
  return true;
}

// (operation, array, axes, keeps_axes, correction). The formula has the array, the number of
// elements for each result less the correction, and the output.
PyObject* quick_reduce(PyObject*, PyObject* const* given, Py_ssize_t count) {
  if (!has_arguments(count, 5, 5)) return nullptr;
  const Array* array = as_array(given[1]);
  uint64_t mask = 0;
  if (!array || !read_axes(given[2], array->rank, mask)) Py_RETURN_NONE;
  const int keeps_axes = PyObject_IsTrue(given[3]);
  if (keeps_axes < 0) return nullptr;
  const double correction = PyFloat_AsDouble(given[4]);
  Call call;
  Plan plan{};
  if (PyErr_Occurred() || !find_plan(call, given[0], array->context, &array->type, 1, plan))
    return nullptr;

  Layout kept, layout;
  double elements = 1;
  for (uint32_t axis = 0; axis < array->rank; ++axis) {
    const bool is_reduced = mask >> axis & 1;
    if (is_reduced) elements *= static_cast<double>(array->shape[axis]);
    kept.add(is_reduced ? 1 : array->shape[axis]);
    if (keeps_axes || !is_reduced) layout.add(kept.shape[axis]);
  }
  PyObject* result = call.keep(allocate_array(array->context, plan.queue, plan.types[2], layout));
  if (!result) return nullptr;
  Value divisor{};
  divisor.set_float(plan.types[1], std::max(elements - correction, 0.0));
  keel_array_t operands[] = {array->describe(), divisor.describe(plan.types[1]),
                             as_array(result)->describe()};
  operands[2].rank = kept.rank;
  operands[2].shape = kept.shape;
  operands[2].strides = nullptr;
  return finish(result, plan.queue,
                [&] { return keel_array_reduce(plan.queue, plan.formula, operands, 3, mask); });
}

// An operand of a product. A vector is given a second axis of size 1, at the place `added`.
struct Matrix {
  Matrix(const Array& array, int added) : described(array.describe()) {
    if (array.rank != 1) return;
    shape[1 - added] = array.shape[0];
    strides[1 - added] = array.strides[0];
    described.rank = 2;
    described.shape = shape;
    described.strides = strides;
  }

  keel_array_t described;
  uint64_t shape[2] = {1, 1};
  int64_t strides[2] = {};
};

// Takes two arrays of one type and device.
PyObject* quick_matmul(PyObject*, PyObject* const* given, Py_ssize_t count) {
  if (!has_arguments(count, 2, 2)) return nullptr;
  const Array *a = as_array(given[0]), *b = as_array(given[1]);
  if (!a || !b || a->type != b->type || a->context != b->context || !a->rank || !b->rank)
    Py_RETURN_NONE;
  const Matrix first(*a, 0), second(*b, 1);
  const keel_array_t &left = first.described, &right = second.described;
  Call call;
  Layout layout;
  if (!broadcast(layout, left.shape, left.rank - 2) ||
      !broadcast(layout, right.shape, right.rank - 2) ||
      left.shape[left.rank - 1] != right.shape[right.rank - 2]) {
    return PyErr_Format(PyExc_ValueError, "cannot multiply matrices of the shapes %R and %R",
                        call.keep(to_tuple(a->shape, a->rank)),
                        call.keep(to_tuple(b->shape, b->rank)));
  }
  Layout whole = layout;
  whole.add(left.shape[left.rank - 2]);
  whole.add(right.shape[right.rank - 1]);
  if (a->rank > 1) layout.add(left.shape[left.rank - 2]);
  if (b->rank > 1) layout.add(right.shape[right.rank - 1]);

  const ArrayNames& names = array_names();
  auto* queue = static_cast<keel_queue_t*>(handle_in(call, a->context, names.queue, queue_kind));
  void* primitives =
      queue ? handle_in(call, a->context, names.primitives, primitives_kind) : nullptr;
  PyObject* result =
      primitives ? call.keep(allocate_array(a->context, queue, a->type, layout)) : nullptr;
  if (!result) return nullptr;
  keel_array_t product = as_array(result)->describe();
  product.rank = whole.rank;
  product.shape = whole.shape;
  product.strides = nullptr;
  keel_matmul_t desc{sizeof(desc), 0, &left, &right, &product, a->type};
  if (a->type >= kComplex64) {
    desc.flags = KEEL_MATMUL_COMPLEX;
    desc.type = a->type == kComplex64 ? KEEL_SCALAR_FLOAT32 : KEEL_SCALAR_FLOAT64;
  }
  return finish(result, queue, [&] {
    return keel_array_matmul(queue, static_cast<keel_primitives_t*>(primitives), &desc);
  });
}

}  // namespace

bool add_array_operations(PyObject* module) {
  static PyMethodDef functions[] = {method("quick_map", quick_map, METH_FASTCALL),
                                    method("quick_reduce", quick_reduce, METH_FASTCALL),
                                    method("quick_matmul", quick_matmul, METH_FASTCALL),
                                    {}};
  return PyModule_AddFunctions(module, functions) == 0;
}

}  // namespace keel::python
