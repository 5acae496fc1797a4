// Makes and opens DLPack's capsules. keel/array/_exchange.py has the protocol's rules.
#include <cstdlib>

#include "bindings/python/extension/convert.h"

namespace keel::python {
namespace {

// The layouts of DLPack 1.x.
struct Tensor {
  uintptr_t data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

struct Legacy {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  Tensor tensor;
  void* owner;
  void (*deleter)(Legacy*);
};

struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";

  uint32_t major, minor;
  void* owner;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Tensor tensor;
};

constexpr const char* kOwnerName = "keel.dlpack_owner";

// A deleter may run Python code, and a capsule may die while an exception is under way.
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
PyObject* make_capsule(PyObject* owner, Tensor tensor, const int64_t* shape, const int64_t* strides,
                       uint64_t flags) {
  auto* managed =
      static_cast<Managed*>(std::calloc(1, sizeof(Managed) + 2 * sizeof(int64_t) * tensor.ndim));
  if (!managed) return PyErr_NoMemory();
  tensor.shape = reinterpret_cast<int64_t*>(managed + 1);
  tensor.strides = std::copy_n(shape, tensor.ndim, tensor.shape);
  std::copy_n(strides, tensor.ndim, tensor.strides);
  if constexpr (std::same_as<Managed, Versioned>) *managed = {.major = 1, .flags = flags};
  managed->tensor = tensor;
  managed->owner = Py_NewRef(owner);
  managed->deleter = [](Managed* self) {
    drop_reference(self->owner);
    std::free(self);
  };
  PyObject* capsule = PyCapsule_New(
      managed, Managed::kName, [](PyObject* it) { delete_tensor<Managed>(it, Managed::kName); });
  if (!capsule) managed->deleter(managed);
  return capsule;
}

PyObject* dlpack_export(PyObject*, PyObject* arguments) {
  Tensor tensor{.lanes = 1};
  PyObject *owner, *shape_given, *strides_given;
  unsigned long long flags = 0;
  int versioned = 0;
  if (!PyArg_ParseTuple(arguments, "Ok(ii)(bb)OOKp", &owner, &tensor.data, &tensor.device_type,
                        &tensor.device_id, &tensor.code, &tensor.bits, &shape_given, &strides_given,
                        &flags, &versioned)) {
    return nullptr;
  }
  Call call;
  const int64_t *shape = nullptr, *strides = nullptr;
  if (!call.read(shape_given, shape) || !call.read(strides_given, strides)) return nullptr;
  tensor.ndim = PySequence_Size(shape_given);
  return (versioned ? make_capsule<Versioned> : make_capsule<Legacy>)(owner, tensor, shape, strides,
                                                                      flags);
}

template <typename Managed>
PyObject* open_capsule(PyObject* capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
  unsigned long long flags = 0;
  if constexpr (std::same_as<Managed, Versioned>) {
    if (managed->major != 1)
      return PyErr_Format(PyExc_BufferError, "the tensor is of DLPack %u, not 1", managed->major);
    flags = managed->flags;
  }
  const Tensor& tensor = managed->tensor;
  PyObject* owner = PyCapsule_New(managed, kOwnerName,
                                  [](PyObject* it) { delete_tensor<Managed>(it, kOwnerName); });
  if (!owner) return nullptr;
  PyCapsule_SetName(capsule, Managed::kUsedName);
  return Py_BuildValue(
      "Nk(ii)(iii)NNK", owner, tensor.data + tensor.byte_offset, tensor.device_type,
      tensor.device_id, tensor.code, tensor.bits, tensor.lanes, to_tuple(tensor.shape, tensor.ndim),
      tensor.strides ? to_tuple(tensor.strides, tensor.ndim) : Py_NewRef(Py_None), flags);
}

PyObject* dlpack_import(PyObject*, PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Versioned::kName)) return open_capsule<Versioned>(capsule);
  if (PyCapsule_IsValid(capsule, Legacy::kName)) return open_capsule<Legacy>(capsule);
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
