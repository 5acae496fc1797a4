// keel._keel: each function of the C API, less its prefix. What a function gives through pointers
// becomes its result, and a status becomes an exception. The package checks sizes and lifetimes.
#include <tuple>

#include "bindings/python/extension/convert.h"

namespace keel::python {
namespace {

template <typename T>
concept Output =
    std::is_pointer_v<T> && !std::is_const_v<std::remove_pointer_t<T>> &&
    (std::is_scalar_v<std::remove_pointer_t<T>> || StructType<std::remove_pointer_t<T>>);

template <typename T>
struct Parameter {
  bool read(Call& call, PyObject* const*& next) { return call.read(*next++, value); }
  T pass() { return value; }
  void give(PyObject**&) {}

  T value{};
};

template <Output T>
struct Parameter<T> {
  using Value = std::remove_pointer_t<T>;

  bool read(Call&, PyObject* const*&) {
    if constexpr (StructType<Value>) value.struct_size = sizeof(Value);
    return true;
  }
  T pass() { return &value; }
  void give(PyObject**& next) {
    if constexpr (HandleType<std::remove_pointer_t<Value>>) {
      *next++ = wrap(kind_of(value), value);
    } else {
      *next++ = to_python(value);
    }
  }

  Value value{};
};

PyObject* gather(PyObject** results, int count) {
  if (count == 0) Py_RETURN_NONE;
  return count == 1 ? results[0] : Py_BuildValue("NN", results[0], results[1]);
}

template <typename Result, typename... Types>
PyObject* invoke(Result (*function)(Types...), PyObject* const* given, Py_ssize_t count,
                 keel_queue_t* enqueues_on, ErrorMessage message) {
  constexpr int kOutputs = (0 + ... + Output<Types>);
  constexpr int kInputs = sizeof...(Types) - kOutputs;
  static_assert(kOutputs <= 2);
  if (count != kInputs) return PyErr_Format(PyExc_TypeError, "expected %d arguments", kInputs);
  return [&](Parameter<Types>... parameters) -> PyObject* {
    Call call;
    if (!(parameters.read(call, given) && ...)) return nullptr;
    if constexpr (std::same_as<Result, keel_status_t>) {
      if (!run([&] { return function(parameters.pass()...); }, enqueues_on, message))
        return nullptr;
      call.succeed();
      PyObject* results[2] = {};
      PyObject** next = results;
      (parameters.give(next), ...);
      return gather(results, kOutputs);
    } else {
      return to_python(function(parameters.pass()...));
    }
  }(Parameter<Types>{}...);
}

template <auto kFunction>
PyObject* bound(PyObject*, PyObject* const* given, Py_ssize_t count) {
  return invoke(kFunction, given, count, nullptr, keel_error_message);
}

// For a function that enqueues on its first argument, if that is a queue.
template <auto kFunction, ErrorMessage kMessage = keel_error_message>
PyObject* enqueuing(PyObject*, PyObject* const* given, Py_ssize_t count) {
  void* queue = count > 0 ? unwrap(queue_kind, given[0]) : nullptr;
  return invoke(kFunction, given, count, static_cast<keel_queue_t*>(queue), kMessage);
}

// The C types of these would be misread: as a status, and as outputs.
int64_t waiter_descriptor(keel_waiter_t* waiter) { return keel_waiter_descriptor(waiter); }

keel_status_t waiter_take(keel_waiter_t* waiter, void* tags, uint32_t capacity, uint32_t* count) {
  return keel_waiter_take(waiter, static_cast<uint64_t*>(tags), capacity, count);
}

keel_status_t device_processes(keel_device_t* device, void* ids, void* bytes, uint32_t capacity,
                               uint32_t* count) {
  return keel_device_processes(device, static_cast<uint32_t*>(ids), static_cast<uint64_t*>(bytes),
                               capacity, count);
}

keel_status_t queue_timestamp(keel_queue_t* queue, void* nanoseconds, uint64_t* point) {
  return keel_queue_timestamp(queue, static_cast<uint64_t*>(nanoseconds), point);
}

keel_status_t queue_discard_capture(keel_queue_t* queue) {
  return keel_queue_end_capture(queue, nullptr);
}

#define ADAPTED(name) method(#name, bound<name>, METH_FASTCALL)
#define BOUND(name) method(#name, bound<keel_##name>, METH_FASTCALL)
#define ENQUEUING(name) method(#name, enqueuing<keel_##name>, METH_FASTCALL)
#define PRIMITIVE(name) \
  method(#name, enqueuing<keel_##name, keel_primitives_error_message>, METH_FASTCALL)

// Retain and release are the handles'. keel_queue_read and keel_queue_write could not be
// interrupted, so the package copies and waits.
PyMethodDef functions[] = {
    // status.h
    BOUND(status_name),
    BOUND(version),
    BOUND(set_label),
    // instance.h
    BOUND(instance_create),
    BOUND(instance_shutdown),
    BOUND(prepare_exit),
    BOUND(instance_driver_count),
    BOUND(instance_driver),
    BOUND(instance_device_count),
    BOUND(instance_device),
    BOUND(instance_find_device),
    // device.h
    BOUND(device_id),
    BOUND(device_property_count),
    BOUND(device_property_at),
    BOUND(device_property),
    BOUND(device_capability),
    ADAPTED(device_processes),
    BOUND(device_reaches),
    // buffer.h
    BOUND(buffer_allocate),
    BOUND(buffer_register),
    BOUND(buffer_view),
    BOUND(buffer_commit),
    BOUND(buffer_decommit),
    BOUND(buffer_retain_until),
    BOUND(buffer_info),
    BOUND(pool_statistics),
    BOUND(pool_set_limit),
    BOUND(pool_trim),
    // signal.h
    BOUND(signal_create),
    BOUND(signal_read),
    BOUND(signal_raise),
    BOUND(signal_fail),
    BOUND(signal_wait),
    BOUND(signal_wait_all),
    BOUND(signal_wait_any),
    BOUND(waiter_create),
    ADAPTED(waiter_descriptor),
    BOUND(waiter_arm),
    BOUND(waiter_cancel),
    ADAPTED(waiter_take),
    // module.h
    BOUND(module_load),
    BOUND(module_kernel_count),
    BOUND(module_kernel_name),
    BOUND(module_kernel),
    BOUND(module_variable),
    BOUND(module_binary),
    BOUND(kernel_info),
    BOUND(kernel_parameter),
    BOUND(kernel_occupancy),
    BOUND(kernel_specialize),
    BOUND(kernel_prepare),
    // queue.h
    BOUND(queue_create),
    BOUND(queue_timeline),
    BOUND(queue_device),
    ENQUEUING(queue_launch),
    ENQUEUING(queue_copy),
    ENQUEUING(queue_fill),
    ENQUEUING(queue_copy_from_file),
    ENQUEUING(queue_copy_to_file),
    ENQUEUING(queue_wait),
    ENQUEUING(queue_signal),
    ENQUEUING(queue_call),
    method("queue_timestamp", enqueuing<queue_timestamp>, METH_FASTCALL),
    BOUND(queue_allocate),
    BOUND(queue_finish),
    BOUND(queue_wait_for_room),
    BOUND(queue_cancel),
    BOUND(queue_statistics),
    // graph.h
    BOUND(graph_create),
    BOUND(graph_add),
    BOUND(graph_update),
    ENQUEUING(queue_replay),
    BOUND(queue_begin_capture),
    BOUND(queue_end_capture),
    ADAPTED(queue_discard_capture),
    BOUND(queue_capture_info),
    // native.h
    BOUND(device_native),
    BOUND(buffer_native),
    BOUND(queue_begin_native),
    BOUND(queue_end_native),
    BOUND(instance_import),
    BOUND(buffer_import),
    BOUND(queue_import),
    ENQUEUING(queue_wait_native),
    ENQUEUING(queue_signal_native),
    BOUND(buffer_export),
    BOUND(buffer_open_shared),
    // compile.h
    BOUND(compile),
    BOUND(bundle_info),
    // code_object.h
    BOUND(code_object_open),
    BOUND(code_object_format),
    BOUND(code_object_image_count),
    BOUND(code_object_image),
    BOUND(code_object_choose),
    BOUND(code_object_choose_for_target),
    BOUND(code_object_read),
    BOUND(code_info),
    BOUND(code_kernel),
    BOUND(code_parameter),
    BOUND(code_variable),
    BOUND(code_constant),
    // primitives.h. array_operations.cc calls the other two.
    PRIMITIVE(primitives_create),
    PRIMITIVE(formula_create),
    PRIMITIVE(array_map),
    PRIMITIVE(array_scan),
    PRIMITIVE(array_sort),
    PRIMITIVE(array_copy),
    PRIMITIVE(array_gather),
    PRIMITIVE(array_scatter),
    PRIMITIVE(array_compact),
    PRIMITIVE(array_random),
    {}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "keel._keel", nullptr, -1, functions};

}  // namespace
}  // namespace keel::python

PyMODINIT_FUNC PyInit__keel() {
  using namespace keel::python;
  PyObject* module = PyModule_Create(&definition);
  if (module && !(add_handles(module) && add_callbacks(module) && add_loans(module) &&
                  add_dlpack(module) && add_arrays(module) && add_array_operations(module)))
    Py_CLEAR(module);
  return module;
}
