// The base classes of the package's handles.
#include <cstring>
#include <utility>

#include "bindings/python/extension/extension.h"

namespace keel::python {
namespace {

HandleKind* const kKinds[] = {&instance_kind,   &device_kind, &buffer_kind,      &signal_kind,
                              &waiter_kind,     &module_kind, &kernel_kind,      &queue_kind,
                              &graph_kind,      &bundle_kind, &code_object_kind, &code_kind,
                              &primitives_kind, &formula_kind};

Handle& handle(PyObject* object) { return *reinterpret_cast<Handle*>(object); }

void destroy_handle(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  handle(self).kind->release(handle(self).pointer);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(reinterpret_cast<PyObject*>(type));
}

Py_hash_t hash(PyObject* self) { return reinterpret_cast<uintptr_t>(handle(self).pointer) >> 3; }

PyObject* compare(PyObject* self, PyObject* other, int operation) {
  if (Py_TYPE(self) != Py_TYPE(other) || (operation != Py_EQ && operation != Py_NE))
    Py_RETURN_NOTIMPLEMENTED;
  return PyBool_FromLong((handle(self).pointer == handle(other).pointer) == (operation == Py_EQ));
}

PyObject* get_handle(PyObject* self, void*) { return PyLong_FromVoidPtr(handle(self).pointer); }

PyObject* from_handle(PyObject* type, PyObject* number) {
  void* pointer = PyLong_AsVoidPtr(number);
  if (PyErr_Occurred()) return nullptr;
  if (!pointer) return PyErr_Format(PyExc_ValueError, "the handle is null");
  for (const HandleKind* kind : kKinds) {
    if (reinterpret_cast<PyObject*>(kind->type) != type) continue;
    kind->retain(pointer);
    return wrap(*kind, pointer);
  }
  return PyErr_Format(PyExc_TypeError, "%R is not one of Keel's own classes", type);
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  keel_buffer_info_t info{sizeof(info)};
  const keel_status_t status =
      keel_buffer_info(static_cast<keel_buffer_t*>(handle(self).pointer), &info);
  if (status != KEEL_OK) {
    raise_status(status);
    return -1;
  }
  if (info.kind == KEEL_MEMORY_DEVICE) {
    PyErr_SetString(PyExc_BufferError,
                    "the host cannot reach device memory. Copy it, or allocate pinned memory.");
    return -1;
  }
  return PyBuffer_FillInfo(view, self, info.size ? info.host_pointer : self, info.size, 0, flags);
}

PyObject* set_class(PyObject*, PyObject* arguments) {
  const char* name = nullptr;
  PyObject* type = nullptr;
  if (!PyArg_ParseTuple(arguments, "sO!", &name, &PyType_Type, &type)) return nullptr;
  for (HandleKind* kind : kKinds) {
    if (std::strcmp(kind->name, name) != 0) continue;
    kind->type = reinterpret_cast<PyTypeObject*>(Py_NewRef(type));
    Py_RETURN_NONE;
  }
  return PyErr_Format(PyExc_KeyError, "%s", name);
}

PyObject* set_hooks(PyObject*, PyObject* arguments) {
  if (!PyArg_ParseTuple(arguments, "OOO!", &hooks.make_error, &hooks.reclaim, &PyType_Type,
                        &hooks.point)) {
    return nullptr;
  }
  Py_INCREF(arguments);
  Py_RETURN_NONE;
}

// For the graph of a `with` block, which has its name before the capture has made it.
PyObject* swap_graphs(PyObject*, PyObject* arguments) {
  PyObject *first = nullptr, *second = nullptr;
  if (!PyArg_ParseTuple(arguments, "O!O!", graph_kind.type, &first, graph_kind.type, &second))
    return nullptr;
  std::swap(handle(first).pointer, handle(second).pointer);
  Py_RETURN_NONE;
}

PyObject* address_of(PyObject*, PyObject* object) {
  Py_buffer view;
  if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) != 0) return nullptr;
  PyObject* address = PyLong_FromVoidPtr(view.buf);
  PyBuffer_Release(&view);
  return address;
}

PyObject* bytes_at(PyObject*, PyObject* arguments) {
  unsigned long long address = 0;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(arguments, "Kn", &address, &size)) return nullptr;
  return PyBytes_FromStringAndSize(reinterpret_cast<const char*>(address), size);
}

}  // namespace

PyObject* add_type(PyObject* module, const char* name, PyType_Slot* slots, PyObject* base,
                   int size) {
  PyType_Spec spec{name, size, 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots};
  PyObject* type = PyType_FromSpecWithBases(&spec, base);
  if (!type) return nullptr;
  const bool added = PyModule_AddType(module, reinterpret_cast<PyTypeObject*>(type)) == 0;
  Py_DECREF(type);
  return added ? type : nullptr;
}

PyObject* wrap(const HandleKind& kind, void* pointer) {
  if (!pointer) Py_RETURN_NONE;
  PyObject* object = PyType_GenericAlloc(kind.type, 0);
  if (!object) {
    kind.release(pointer);
    return nullptr;
  }
  handle(object).pointer = pointer;
  handle(object).kind = &kind;
  return object;
}

PyObject* raise_status(keel_status_t status, ErrorMessage message) {
  PyObject* error = PyObject_CallFunction(hooks.make_error, "iy", status, message());
  if (error) PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(error)), error);
  Py_XDECREF(error);
  return nullptr;
}

bool add_handles(PyObject* module) {
  static PyGetSetDef properties[] = {
      {"handle", get_handle, nullptr, "The C handle, for other users of libkeel in this process."},
      {}};
  static PyMethodDef methods[] = {
      method("from_handle", from_handle, METH_O | METH_CLASS, "Retains a C handle."), {}};
  static PyMethodDef launcher_methods[] = {
      method("launch", launch_method, METH_FASTCALL | METH_KEYWORDS,
             "launch($self, kernel, grid, workgroup_size, /, *arguments, **options)\n--\n\n"
             "Enqueues a kernel, and gives its point. The grid counts workgroups."),
      {}};
  static PyMethodDef functions[] = {method("set_class", set_class, METH_VARARGS),
                                    method("set_hooks", set_hooks, METH_VARARGS),
                                    method("swap_graphs", swap_graphs, METH_VARARGS),
                                    method("address_of", address_of, METH_O),
                                    method("bytes_at", bytes_at, METH_VARARGS),
                                    {}};
  PyType_Slot slots[] = {slot(Py_tp_dealloc, destroy_handle), slot(Py_tp_hash, hash),
                         slot(Py_tp_richcompare, compare),    slot(Py_tp_getset, properties),
                         slot(Py_tp_methods, methods),        {}};
  PyType_Slot memory_slots[] = {slot(Py_bf_getbuffer, get_buffer), {}};
  PyType_Slot launcher_slots[] = {slot(Py_tp_methods, launcher_methods), {}};
  PyObject* base = add_type(module, "keel._keel.Handle", slots, nullptr);
  return base && add_type(module, "keel._keel.Memory", memory_slots, base) &&
         add_type(module, "keel._keel.Launcher", launcher_slots, base) &&
         PyModule_AddFunctions(module, functions) == 0;
}

}  // namespace keel::python
