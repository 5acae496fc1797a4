// Makes arrays and their views.
#include "bindings/python/extension/array.h"

#include <structmember.h>

#include "bindings/python/extension/convert.h"

namespace keel::python {
namespace {

constexpr uint64_t kMostBytes = uint64_t{1} << 60;

Array& self_of(PyObject* object) { return *reinterpret_cast<Array*>(object); }

// Stops at UINT64_MAX.
uint64_t product(const uint64_t* sizes, uint32_t rank, uint64_t unit = 1) {
  for (uint32_t axis = 0; axis < rank; ++axis) {
    if (__builtin_mul_overflow(unit, sizes[axis], &unit)) unit = UINT64_MAX;
  }
  return unit;
}

// False, with the exception set, if the array is too large to count its bytes.
bool check_size(const Layout& layout, uint32_t type) {
  return product(layout.shape, layout.rank, kTypeSizes[type]) <= kMostBytes ||
         PyErr_Format(PyExc_ValueError, "the array is too big");
}

PyObject* make_array(PyObject* storage, PyObject* context, keel_buffer_t* buffer, uint32_t type,
                     const Layout& layout, uint64_t offset, bool is_writeable) {
  PyObject* object = check_size(layout, type) ? PyType_GenericAlloc(array_hooks.array, 0) : nullptr;
  if (!object) return nullptr;
  Array& array = self_of(object);
  array.shape = PyMem_New(uint64_t, 2 * layout.rank);
  if (!array.shape) {
    Py_DECREF(object);
    return PyErr_NoMemory();
  }
  array.strides = reinterpret_cast<int64_t*>(std::copy_n(layout.shape, layout.rank, array.shape));
  std::copy_n(layout.strides, layout.rank, array.strides);
  array.storage = Py_NewRef(storage);
  array.context = Py_NewRef(context);
  array.buffer = buffer;
  array.type = type;
  array.rank = layout.rank;
  array.offset = offset;
  array.is_writeable = static_cast<char>(is_writeable);
  return object;
}

PyObject* make_view(const Array& of, const Layout& layout, int64_t offset = 0) {
  return make_array(of.storage, of.context, of.buffer, of.type, layout, of.offset + offset,
                    of.is_writeable);
}

void destroy_array(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  const Array array = self_of(self);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  PyMem_Free(array.shape);
  for (PyObject* it : {array.argument, array.own_buffer, array.storage, array.context})
    Py_XDECREF(it);
  Py_DECREF(reinterpret_cast<PyObject*>(type));
}

bool is_dense(const Array& array) {
  if (product(array.shape, array.rank) == 0) return true;
  int64_t stride = 1;
  for (uint32_t axis = array.rank; axis-- > 0; stride *= static_cast<int64_t>(array.shape[axis])) {
    if (array.shape[axis] != 1 && array.strides[axis] != stride) return false;
  }
  return true;
}

PyObject* get_shape(PyObject* self, void*) {
  return to_tuple(self_of(self).shape, self_of(self).rank);
}
PyObject* get_steps(PyObject* self, void*) {
  return to_tuple(self_of(self).strides, self_of(self).rank);
}
PyObject* get_size(PyObject* self, void*) {
  return to_python(product(self_of(self).shape, self_of(self).rank));
}
PyObject* get_contiguous(PyObject* self, void*) { return PyBool_FromLong(is_dense(self_of(self))); }
PyObject* get_dtype(PyObject* self, void*) {
  return Py_XNewRef(PyTuple_GetItem(array_hooks.dtypes, self_of(self).type));
}

PyObject* set_array_hooks(PyObject*, PyObject* arguments) {
  if (!PyArg_ParseTuple(arguments, "O!O!O!O!O", &PyType_Type, &array_hooks.array, &PyType_Type,
                        &array_hooks.storage, &PyTuple_Type, &array_hooks.dtypes, &PyDict_Type,
                        &array_hooks.scalar_types, &array_hooks.postponed)) {
    return nullptr;
  }
  Py_INCREF(arguments);
  Py_RETURN_NONE;
}

// (storage, type, shape, strides or None, offset, is_writeable)
PyObject* new_array(PyObject*, PyObject* arguments) {
  PyObject *storage = nullptr, *shape = nullptr, *strides = nullptr;
  uint32_t type = 0;
  long long offset = 0;
  int is_writeable = 0;
  if (!PyArg_ParseTuple(arguments, "OIO!OLp", &storage, &type, &PyTuple_Type, &shape, &strides,
                        &offset, &is_writeable)) {
    return nullptr;
  }
  if (type == 0 || type >= kTypeCount) return PyErr_Format(PyExc_ValueError, "no type %u", type);
  Call call;
  call.subject = "a size or a stride";
  Layout layout;
  for (Py_ssize_t axis = 0; axis < PyTuple_Size(shape); ++axis) {
    int64_t size = 0, stride = 0;
    PyObject* step = strides == Py_None ? strides : PyTuple_GetItem(strides, axis);
    if (!step || !call.read(PyTuple_GetItem(shape, axis), size) ||
        (step != Py_None && !call.read(step, stride)) || !layout.add(size, stride)) {
      return nullptr;
    }
  }
  if (strides == Py_None) layout.make_dense();
  PyObject* context = call.keep(PyObject_GetAttr(storage, array_names().context));
  void* buffer = context ? handle_in(call, storage, array_names().buffer, buffer_kind) : nullptr;
  if (!buffer) return nullptr;
  return make_array(storage, context, static_cast<keel_buffer_t*>(buffer), type, layout, offset,
                    is_writeable);
}

// The array that a quick_ function takes first, before one more argument.
const Array* first_of_two(PyObject* const* given, Py_ssize_t count) {
  if (!has_arguments(count, 2, 2)) return nullptr;
  if (!as_array(given[0])) PyErr_Format(PyExc_TypeError, "%R is no array", Py_TYPE(given[0]));
  return as_array(given[0]);
}

// NumPy's basic indexing, which gives a view.
PyObject* quick_index(PyObject*, PyObject* const* given, Py_ssize_t count) {
  const Array* array = first_of_two(given, count);
  if (!array) return nullptr;
  const bool is_tuple = PyTuple_Check(given[1]);
  const Py_ssize_t parts = is_tuple ? PyTuple_Size(given[1]) : 1;
  const auto part_at = [&](Py_ssize_t at) {
    return is_tuple ? PyTuple_GetItem(given[1], at) : given[1];
  };
  Py_ssize_t spare = array->rank, ellipses = 0;
  for (Py_ssize_t at = 0; at < parts; ++at) {
    PyObject* part = part_at(at);
    const bool takes_axis = PyLong_CheckExact(part) || PySlice_Check(part);
    if (!takes_axis && part != Py_None && part != Py_Ellipsis) Py_RETURN_NONE;
    spare -= takes_axis;
    ellipses += part == Py_Ellipsis;
  }
  if (ellipses > 1) return PyErr_Format(PyExc_IndexError, "an index can have only one ellipsis");
  if (spare < 0)
    return PyErr_Format(PyExc_IndexError, "too many indices for an array of %u dimensions",
                        array->rank);

  Layout layout;
  int64_t offset = 0;
  uint32_t axis = 0;
  for (Py_ssize_t at = 0; at < parts + (ellipses == 0); ++at) {
    PyObject* part = at < parts ? part_at(at) : Py_Ellipsis;
    if (part == Py_None) {
      if (!layout.add(1)) return nullptr;
      continue;
    }
    if (part == Py_Ellipsis) {
      for (; spare > 0; --spare, ++axis) {
        if (!layout.add(array->shape[axis], array->strides[axis])) return nullptr;
      }
      continue;
    }
    const auto size = static_cast<Py_ssize_t>(array->shape[axis]);
    const int64_t stride = array->strides[axis];
    if (PySlice_Check(part)) {
      Py_ssize_t start = 0, stop = 0, step = 0;
      if (PySlice_Unpack(part, &start, &stop, &step) != 0) return nullptr;
      const Py_ssize_t length = PySlice_AdjustIndices(size, &start, &stop, step);
      if (!layout.add(length, length > 1 ? stride * step : stride)) return nullptr;
      offset += length > 0 ? stride * start : 0;
    } else {
      const Py_ssize_t index = PyNumber_AsSsize_t(part, nullptr);
      if (index < -size || index >= size) {
        return PyErr_Format(PyExc_IndexError, "index %R is out of bounds for axis %u with size %zd",
                            part, axis, size);
      }
      offset += stride * (index < 0 ? index + size : index);
    }
    ++axis;
  }
  return make_view(*array, layout, offset);
}

// Sets the strides that give the array's elements the layout's shape. False if there are none.
bool fit_strides(const Array& array, Layout& layout) {
  layout.make_dense();
  if (is_dense(array)) return true;
  uint32_t source = array.rank;
  uint64_t left = 1;  // Of a stretch of evenly spaced elements, which may span several axes.
  int64_t stride = 1;
  for (uint32_t axis = layout.rank; axis-- > 0;) {
    const uint64_t size = layout.shape[axis];
    while (left % size != 0) {
      if (source-- == 0) return false;
      if (array.shape[source] == 1) continue;
      if (left == 1) stride = array.strides[source];
      if (array.strides[source] != stride * static_cast<int64_t>(left)) return false;
      left *= array.shape[source];
    }
    layout.strides[axis] = stride;
    left /= size;
    stride *= static_cast<int64_t>(size);
  }
  return true;
}

// Also gives None if the elements would have to move.
PyObject* quick_reshape(PyObject*, PyObject* const* given, Py_ssize_t count) {
  const Array* array = first_of_two(given, count);
  if (!array) return nullptr;
  int64_t sizes[KEEL_MAX_RANK];
  Layout layout;
  if (!read_integers(given[1], sizes, layout.rank)) Py_RETURN_NONE;
  const uint64_t size = product(array->shape, array->rank);
  uint64_t* unknown = nullptr;
  bool is_valid = true;
  for (uint32_t axis = 0; axis < layout.rank; ++axis) {
    is_valid = is_valid && (sizes[axis] >= 0 || (sizes[axis] == -1 && !unknown));
    layout.shape[axis] = sizes[axis] < 0 ? 1 : sizes[axis];
    if (sizes[axis] < 0) unknown = &layout.shape[axis];
  }
  const uint64_t known = product(layout.shape, layout.rank);
  if (unknown && known > 0) *unknown = size / known;
  if (!is_valid || (unknown && known == 0) || product(layout.shape, layout.rank) != size) {
    return PyErr_Format(PyExc_ValueError, "cannot reshape an array of size %llu into the shape %R",
                        static_cast<unsigned long long>(size), given[1]);
  }
  if (!fit_strides(*array, layout)) Py_RETURN_NONE;
  return make_view(*array, layout);
}

// Takes None to reverse the axes. Also gives None if they are no permutation.
PyObject* quick_transpose(PyObject*, PyObject* const* given, Py_ssize_t count) {
  const Array* array = first_of_two(given, count);
  if (!array) return nullptr;
  const int64_t rank = array->rank;
  int64_t order[KEEL_MAX_RANK];
  for (int64_t axis = 0; axis < rank; ++axis) order[axis] = rank - 1 - axis;
  uint32_t listed = array->rank;
  if (given[1] != Py_None && (!read_integers(given[1], order, listed) || listed != rank))
    Py_RETURN_NONE;
  Layout layout;
  uint64_t seen = 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t from = order[axis] < 0 ? order[axis] + rank : order[axis];
    if (from < 0 || from >= rank || (seen >> from & 1)) Py_RETURN_NONE;
    seen |= uint64_t{1} << from;
    layout.add(array->shape[from], array->strides[from]);
  }
  return make_view(*array, layout);
}

// Null with no exception if the package should try, which can wait for memory.
PyObject* allocate_storage(Call& call, PyObject* context, keel_queue_t* queue, uint64_t size) {
  if (PyObject_Size(array_hooks.postponed) != 0) return nullptr;
  const keel_buffer_desc_t desc{sizeof(desc), 0, size};
  keel_buffer_t* handle = nullptr;
  PyThreadState* thread = PyEval_SaveThread();
  const keel_status_t status = keel_queue_allocate(queue, &desc, &handle, nullptr);
  PyEval_RestoreThread(thread);
  if (status != KEEL_OK) return nullptr;
  PyObject* buffer = call.keep(wrap(buffer_kind, handle));
  PyObject* bytes = buffer ? call.keep(to_python(size)) : nullptr;
  PyObject* storage = bytes ? call.keep(PyType_GenericAlloc(array_hooks.storage, 0)) : nullptr;
  const ArrayNames& names = array_names();
  const auto set = [&](PyObject* name, PyObject* value) {
    return PyObject_GenericSetAttr(storage, name, value) == 0;
  };
  return storage && set(names.context, context) && set(names.buffer, buffer) &&
                 set(names.size, bytes) && set(names.imported, Py_False) && set(names.loan, Py_None)
             ? storage
             : nullptr;
}

}  // namespace

bool Layout::add(uint64_t size, int64_t stride) {
  if (rank == KEEL_MAX_RANK)
    return PyErr_Format(PyExc_ValueError, "an array has at most %d dimensions", KEEL_MAX_RANK);
  shape[rank] = size;
  strides[rank++] = stride;
  return true;
}

void Layout::make_dense() {
  uint64_t stride = 1;
  for (uint32_t axis = rank; axis-- > 0; stride *= std::max<uint64_t>(shape[axis], 1))
    strides[axis] = static_cast<int64_t>(stride);
}

const ArrayNames& array_names() {
  static const ArrayNames kNames;
  return kNames;
}

bool read_integers(PyObject* object, int64_t (&numbers)[KEEL_MAX_RANK], uint32_t& count) {
  const bool is_tuple = PyTuple_Check(object);
  if (is_tuple && PyTuple_Size(object) > KEEL_MAX_RANK) return false;
  count = is_tuple ? PyTuple_Size(object) : 1;
  for (uint32_t index = 0; index < count; ++index) {
    PyObject* item = is_tuple ? PyTuple_GetItem(object, index) : object;
    int overflow = 1;
    if (PyLong_CheckExact(item)) numbers[index] = PyLong_AsLongLongAndOverflow(item, &overflow);
    if (overflow) return false;
  }
  return true;
}

bool has_arguments(Py_ssize_t count, Py_ssize_t least, Py_ssize_t most) {
  return (count >= least && count <= most) ||
         PyErr_Format(PyExc_TypeError, "expected %zd to %zd arguments", least, most);
}

void* handle_in(Call& call, PyObject* object, PyObject* name, const HandleKind& kind) {
  PyObject* attribute = call.keep(PyObject_GetAttr(object, name));
  void* handle = attribute ? unwrap(kind, attribute) : nullptr;
  if (attribute && !handle) PyErr_Format(PyExc_TypeError, "%R is no %s", attribute, kind.name);
  return handle;
}

PyObject* allocate_array(PyObject* context, keel_queue_t* queue, uint32_t type, Layout& layout) {
  if (!check_size(layout, type)) return nullptr;
  layout.make_dense();
  const uint64_t size = product(layout.shape, layout.rank, kTypeSizes[type]);
  Call call;
  PyObject* storage = allocate_storage(call, context, queue, size);
  if (!storage && !PyErr_Occurred()) {
    storage = call.keep(PyObject_CallMethod(context, "allocate", "Ks",
                                            static_cast<unsigned long long>(size), "device"));
  }
  void* buffer = storage ? handle_in(call, storage, array_names().buffer, buffer_kind) : nullptr;
  if (!buffer) return nullptr;
  return make_array(storage, context, static_cast<keel_buffer_t*>(buffer), type, layout, 0, true);
}

bool Call::read(PyObject* object, const keel_array_t*& arrays) {
  if (object == Py_None) return true;
  const bool is_tuple = PyTuple_Check(object);
  const Py_ssize_t count = is_tuple ? PyTuple_Size(object) : 1;
  auto* all = allocate<keel_array_t>(count);
  for (Py_ssize_t index = 0; all && index < count; ++index) {
    PyObject* item = is_tuple ? PyTuple_GetItem(object, index) : object;
    if (const Array* array = as_array(item)) {
      all[index] = array->describe();
    } else if (PyBytes_Check(item)) {
      all[index] = {sizeof(keel_array_t), 0, nullptr, PyBytes_AsString(item),
                    static_cast<uint64_t>(PyBytes_Size(item))};
    } else {
      return refuse(item, "an array or bytes");
    }
  }
  return (arrays = all);
}

bool Call::read(PyObject* object, const keel_variable_t*& variables) {
  PyObject* tuple = keep(PySequence_Tuple(object));
  auto* all = tuple ? allocate<keel_variable_t>(PyTuple_Size(tuple)) : nullptr;
  variables = all;
  return all && read_each(tuple, all);
}

bool add_arrays(PyObject* module) {
  static PyMemberDef members[] = {{"_storage", T_OBJECT, offsetof(Array, storage), READONLY},
                                  {"_context", T_OBJECT, offsetof(Array, context), READONLY},
                                  {"_offset", T_LONGLONG, offsetof(Array, offset), READONLY},
                                  {"ndim", T_UINT, offsetof(Array, rank), READONLY},
                                  {"_buffer", T_OBJECT, offsetof(Array, own_buffer)},
                                  {"_argument", T_OBJECT, offsetof(Array, argument)},
                                  {"_writeable", T_BOOL, offsetof(Array, is_writeable)},
                                  {"_is_element", T_BOOL, offsetof(Array, is_element)},
                                  {}};
  static PyGetSetDef properties[] = {{"shape", get_shape}, {"_steps", get_steps},
                                     {"size", get_size},   {"contiguous", get_contiguous},
                                     {"dtype", get_dtype}, {}};
  static PyMethodDef functions[] = {method("set_array_hooks", set_array_hooks, METH_VARARGS),
                                    method("new_array", new_array, METH_VARARGS),
                                    method("quick_index", quick_index, METH_FASTCALL),
                                    method("quick_reshape", quick_reshape, METH_FASTCALL),
                                    method("quick_transpose", quick_transpose, METH_FASTCALL),
                                    {}};
  PyType_Slot slots[] = {slot(Py_tp_dealloc, destroy_array),
                         slot(Py_tp_members, members),
                         slot(Py_tp_getset, properties),
                         {}};
  return add_type(module, "keel._keel.Array", slots, nullptr, sizeof(Array)) &&
         PyModule_AddFunctions(module, functions) == 0;
}

}  // namespace keel::python
