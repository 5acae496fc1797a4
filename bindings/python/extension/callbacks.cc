// Calls into Python from threads that are not Python's. A thread that asks for the GIL while the
// interpreter ends is killed, so the package closes the door first, at its exit, and gives the
// calls that are under way some time to end. One that takes longer is left behind like a daemon
// thread.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>

#include "bindings/python/extension/extension.h"

namespace keel::python {
namespace {

constinit std::atomic<bool> closed;
constinit std::atomic<int> inside;
constinit thread_local int depth;  // This thread's part of `inside`.

constexpr auto kExitPatience = std::chrono::seconds(5);

// Python ends a thread that was left behind by unwinding it, which Keel's frames do not allow.
void sleep_forever(void*) {
  while (true) pause();
}

keel_status_t with_gil(auto body) {
  volatile keel_status_t status = KEEL_ERROR_CANCELLED;  // The clean-up handler uses setjmp.
  ++depth;
  ++inside;
  if (!closed) {
    pthread_cleanup_push(sleep_forever, nullptr);
    const PyGILState_STATE state = PyGILState_Ensure();
    status = body();
    PyGILState_Release(state);
    pthread_cleanup_pop(false);
  }
  --inside;
  --depth;
  return status;
}

PyObject* item(void* user_data, int index) {
  return PyTuple_GetItem(static_cast<PyObject*>(user_data), index);
}

keel_status_t conclude(PyObject* function, PyObject* result) {
  Py_XDECREF(result);
  if (!PyErr_Occurred()) return KEEL_OK;
  PyErr_WriteUnraisable(function);
  return KEEL_ERROR_ABORTED;
}

PyObject* close_callbacks(PyObject*, PyObject*) {
  closed = true;
  const auto deadline = std::chrono::steady_clock::now() + kExitPatience;
  while (inside > depth) {
    if (std::chrono::steady_clock::now() > deadline) {
      PySys_WriteStderr("keel: exiting although %d of the program's callbacks have not returned\n",
                        inside - depth);
      break;
    }
    PyThreadState* thread = PyEval_SaveThread();
    usleep(1000);
    PyEval_RestoreThread(thread);
    if (PyErr_CheckSignals() != 0) return nullptr;
  }
  Py_RETURN_NONE;
}

}  // namespace

void drop_reference(void* user_data) {
  with_gil([&] {
    Py_DECREF(static_cast<PyObject*>(user_data));
    return KEEL_OK;
  });
}

keel_status_t call_function(void* user_data) {
  return with_gil([&] {
    PyObject* function = item(user_data, 0);
    return conclude(function, PyObject_CallNoArgs(function));
  });
}

void call_print(void* user_data, const char* text, uint64_t size) {
  with_gil([&] {
    PyObject* function = item(user_data, 0);
    return conclude(function, PyObject_CallFunction(function, "N",
                                                    PyUnicode_DecodeUTF8(text, size, "replace")));
  });
}

keel_status_t call_host(void* user_data, uint32_t function, const uint64_t arguments[3],
                        uint64_t* answer) {
  return with_gil([&] {
    PyObject* handler = item(user_data, 1);
    PyObject* result =
        PyObject_CallFunction(handler, "IKKK", function, arguments[0], arguments[1], arguments[2]);
    if (result) *answer = PyLong_AsUnsignedLongLongMask(result);
    return conclude(handler, result);
  });
}

bool add_callbacks(PyObject* module) {
  static PyMethodDef functions[] = {method("close_callbacks", close_callbacks, METH_NOARGS), {}};
  pthread_atfork(nullptr, nullptr, [] { inside = depth; });
  return PyModule_AddFunctions(module, functions) == 0;
}

}  // namespace keel::python
