// What the parts of keel._keel share.
//
// The extension is built without exceptions. Python ends a daemon thread by unwinding it when it
// asks for the GIL at exit, and no destructor may run then.
#pragma once

#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include <cstddef>
#include <cstdint>

#include "keel/keel.h"
#include "keel/primitives.h"

namespace keel::python {

// handle.cc: Python objects that own one reference to a Keel handle.

struct HandleKind {
  const char* name;
  void (*retain)(void*);
  void (*release)(void*);
  PyTypeObject* type;  // The package's class.
};

template <typename T, void (*kFunction)(T*)>
void untyped(void* handle) {
  kFunction(static_cast<T*>(handle));
}

#define KEEL_DECLARE_KIND(name)                                                                  \
  inline constinit HandleKind name##_kind{#name, untyped<keel_##name##_t, keel_##name##_retain>, \
                                          untyped<keel_##name##_t, keel_##name##_release>,       \
                                          nullptr};                                              \
  inline HandleKind& kind_of(keel_##name##_t*) { return name##_kind; }
KEEL_DECLARE_KIND(instance)
KEEL_DECLARE_KIND(device)
KEEL_DECLARE_KIND(buffer)
KEEL_DECLARE_KIND(signal)
KEEL_DECLARE_KIND(waiter)
KEEL_DECLARE_KIND(module)
KEEL_DECLARE_KIND(kernel)
KEEL_DECLARE_KIND(queue)
KEEL_DECLARE_KIND(graph)
KEEL_DECLARE_KIND(bundle)
KEEL_DECLARE_KIND(code_object)
KEEL_DECLARE_KIND(code)
KEEL_DECLARE_KIND(primitives)
KEEL_DECLARE_KIND(formula)

struct Handle {
  PyObject base;
  void* pointer;
  const HandleKind* kind;
};

// Takes over a reference.
PyObject* wrap(const HandleKind& kind, void* pointer);

// Null if the object is something else.
inline void* unwrap(const HandleKind& kind, PyObject* object) {
  return Py_TYPE(object) == kind.type ? reinterpret_cast<Handle*>(object)->pointer : nullptr;
}

// The parts of the package that the extension calls.
struct Hooks {
  PyObject* make_error;  // (status, message) -> exception
  PyObject* reclaim;     // Collects garbage.
  PyTypeObject* point;
};
inline Hooks hooks;

bool add_handles(PyObject* module);

// Adds a base class for one of the package's. Gives a reference that the module holds.
PyObject* add_type(PyObject* module, const char* name, PyType_Slot* slots, PyObject* base,
                   int size = sizeof(Handle));

// Each of the two libraries has its own.
using ErrorMessage = const char* (*)();

// Sets the exception for the thread's last failed call, and gives null.
PyObject* raise_status(keel_status_t status, ErrorMessage message = keel_error_message);

// Runs a call of the C API without the GIL. False, with the exception set, if it fails. A call that
// enqueues gives its `queue`, so that the wait for room is in slices, between which Ctrl-C works.
bool run(auto function, keel_queue_t* queue = nullptr, ErrorMessage message = keel_error_message) {
  constexpr uint64_t kSliceNanoseconds = 50'000'000;
  for (bool retried = false;;) {
    PyThreadState* thread = PyEval_SaveThread();
    const bool full =
        queue && keel_queue_wait_for_room(queue, kSliceNanoseconds) == KEEL_ERROR_TIMEOUT;
    const keel_status_t status = full ? KEEL_ERROR_TIMEOUT : function();
    PyEval_RestoreThread(thread);
    if (status == KEEL_OK) return true;
    if (full) {
      if (PyErr_CheckSignals() != 0) return false;
      continue;
    }
    if (status != KEEL_ERROR_OUT_OF_MEMORY || retried) return raise_status(status, message);
    retried = true;
    PyObject* result = PyObject_CallNoArgs(hooks.reclaim);
    if (!result) return false;
    Py_DECREF(result);
  }
}

PyMethodDef method(const char* name, auto* function, int flags,
                   const char* doc = nullptr) noexcept {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)), flags, doc};
}

PyType_Slot slot(int id, auto* value) { return {id, reinterpret_cast<void*>(value)}; }

// callbacks.cc: what Keel's threads, and other libraries', call. `user_data` is a tuple.

void drop_reference(void* user_data);
keel_status_t call_function(void* user_data);
void call_print(void* user_data, const char* text, uint64_t size);
keel_status_t call_host(void* user_data, uint32_t function, const uint64_t arguments[3],
                        uint64_t* answer);
bool add_callbacks(PyObject* module);

// launch.cc

PyObject* launch_method(PyObject* queue, PyObject* const* arguments, Py_ssize_t count,
                        PyObject* keywords);

// IEEE's binary16, rounded to the nearest, and to infinity beyond its range.
uint16_t half_bits(double value);

// array.cc and array_operations.cc

bool add_arrays(PyObject* module);
bool add_array_operations(PyObject* module);

// loans.cc

bool add_loans(PyObject* module);

// dlpack.cc

bool add_dlpack(PyObject* module);

}  // namespace keel::python
