// Makes and opens DLPack capsules, which is how Python libraries share arrays. A capsule holds a
// tensor's description and a deleter. The consumer renames the capsule to mark it as used, and
// calls the deleter when it no longer needs the memory. keel/array/_exchange.py orders the streams.
#include <dlpack/dlpack.h>

#include <cstdlib>

#include "bindings/python/extension/convert.h"

// Debian 12 has DLPack 0.6, which lacks this struct of DLPack 1.0.
#ifndef DLPACK_MAJOR_VERSION
struct DLManagedTensorVersioned {
  struct {
    uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace keel::python {
namespace {

template <typename Managed>
constexpr bool kVersioned = std::same_as<Managed, DLManagedTensorVersioned>;
template <typename Managed>
constexpr const char* kName = kVersioned<Managed> ? "dltensor_versioned" : "dltensor";
template <typename Managed>
constexpr const char* kUsedName = kVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

constexpr const char* kOwnerName = "keel.dlpack_owner";

// A capsule can be destroyed while an exception is pending. The deleter may run Python code, so the
// exception is set aside during the call.
template <typename Managed>
void delete_tensor(PyObject* capsule, const char* name) {
  if (!PyCapsule_IsValid(capsule, name)) return;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, name));
  if (managed->deleter) managed->deleter(managed);
  PyErr_Restore(type, value, traceback);
}

template <typename Managed>
PyObject* make_capsule(PyObject* owner, DLTensor tensor, const int64_t* shape,
                       const int64_t* strides, uint64_t flags) {
  auto* managed =
      static_cast<Managed*>(std::calloc(1, sizeof(Managed) + 2 * sizeof(int64_t) * tensor.ndim));
  if (!managed) return PyErr_NoMemory();
  tensor.shape = reinterpret_cast<int64_t*>(managed + 1);
  tensor.strides = std::copy_n(shape, tensor.ndim, tensor.shape);
  std::copy_n(strides, tensor.ndim, tensor.strides);
  if constexpr (kVersioned<Managed>) *managed = {.version = {1, 0}, .flags = flags};
  managed->dl_tensor = tensor;
  managed->manager_ctx = Py_NewRef(owner);
  managed->deleter = [](Managed* self) {
    drop_reference(self->manager_ctx);
    std::free(self);
  };
  PyObject* capsule = PyCapsule_New(
      managed, kName<Managed>, [](PyObject* it) { delete_tensor<Managed>(it, kName<Managed>); });
  if (!capsule) managed->deleter(managed);
  return capsule;
}

PyObject* dlpack_export(PyObject*, PyObject* arguments) {
  DLTensor tensor{.dtype = {.lanes = 1}};
  uintptr_t address = 0;
  int device_type = 0;
  PyObject *owner, *shape_given, *strides_given;
  unsigned long long flags = 0;
  int versioned = 0;
  if (!PyArg_ParseTuple(arguments, "Ok(ii)(bb)OOKp", &owner, &address, &device_type,
                        &tensor.device.device_id, &tensor.dtype.code, &tensor.dtype.bits,
                        &shape_given, &strides_given, &flags, &versioned)) {
    return nullptr;
  }
  Call call;
  const int64_t *shape = nullptr, *strides = nullptr;
  if (!call.read(shape_given, shape) || !call.read(strides_given, strides)) return nullptr;
  tensor.data = reinterpret_cast<void*>(address);
  tensor.device.device_type = static_cast<DLDeviceType>(device_type);
  tensor.ndim = PySequence_Size(shape_given);
  return (versioned ? make_capsule<DLManagedTensorVersioned>
                    : make_capsule<DLManagedTensor>)(owner, tensor, shape, strides, flags);
}

template <typename Managed>
PyObject* open_capsule(PyObject* capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kName<Managed>));
  unsigned long long flags = 0;
  if constexpr (kVersioned<Managed>) {
    if (managed->version.major != 1)
      return PyErr_Format(PyExc_BufferError, "the tensor is of DLPack %u, not 1",
                          managed->version.major);
    flags = managed->flags;
  }
  const DLTensor& tensor = managed->dl_tensor;
  PyObject* owner = PyCapsule_New(managed, kOwnerName,
                                  [](PyObject* it) { delete_tensor<Managed>(it, kOwnerName); });
  if (!owner) return nullptr;
  PyCapsule_SetName(capsule, kUsedName<Managed>);
  return Py_BuildValue(
      "Nk(ii)(iii)NNK", owner, reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset,
      tensor.device.device_type, tensor.device.device_id, tensor.dtype.code, tensor.dtype.bits,
      tensor.dtype.lanes, to_tuple(tensor.shape, tensor.ndim),
      tensor.strides ? to_tuple(tensor.strides, tensor.ndim) : Py_NewRef(Py_None), flags);
}

PyObject* dlpack_import(PyObject*, PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kName<DLManagedTensorVersioned>))
    return open_capsule<DLManagedTensorVersioned>(capsule);
  if (PyCapsule_IsValid(capsule, kName<DLManagedTensor>))
    return open_capsule<DLManagedTensor>(capsule);
  return PyErr_Format(PyExc_BufferError, "%R is not an unused DLPack capsule", capsule);
}

}  // namespace

bool add_dlpack(PyObject* module) {
  static PyMethodDef functions[] = {method("dlpack_export", dlpack_export, METH_VARARGS),
                                    method("dlpack_import", dlpack_import, METH_O),
                                    {}};
  return PyModule_AddFunctions(module, functions) == 0;
}

}  // namespace keel::python
