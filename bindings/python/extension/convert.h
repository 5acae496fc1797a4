// Turns Python objects into the C API's types, and back, by the C type alone.
//
//   integer, string, handle   int, str, the package's class. None is null.
//   array                     a sequence
//   struct                    a dict of its fields
//   void*                     an address, bytes, or a tuple, which is a callback's user data
//   callback                  True for the one of extension.h
#pragma once

#include <algorithm>
#include <concepts>
#include <cstring>
#include <iterator>
#include <limits>
#include <type_traits>
#include <utility>

#include "bindings/python/extension/extension.h"
#include "bindings/python/extension/fields.h"

namespace keel::python {

template <typename T>
concept HandleType = requires(T* pointer) { kind_of(pointer); };
template <typename T>
concept StructType = kHasFields<T>;

// Holds what the arguments of one call point to. A method that fails sets the exception.
class Call {
 public:
  Call() = default;
  Call(const Call&) = delete;
  ~Call() {
    for (size_t index = 0; index < held_count_; ++index) Py_DECREF(held_[index]);
    Py_XDECREF(kept_);
    Py_XDECREF(user_data_);
  }

  // Takes over a reference, which may be null, until the call ends.
  PyObject* keep(PyObject* object) {
    if (!object) return nullptr;
    if (held_count_ < std::size(held_)) return held_[held_count_++] = object;
    if (!kept_) kept_ = PyList_New(0);
    const bool kept = kept_ && PyList_Append(kept_, object) == 0;
    Py_DECREF(object);
    return kept ? object : nullptr;
  }

  template <typename T>
  T* allocate(size_t count) {
    const size_t size = (count * sizeof(T) + 7) & ~size_t{7};
    void* memory = space_ + used_;
    if (size <= sizeof(space_) - used_) {
      used_ += size;
    } else if (PyObject* block = keep(PyByteArray_FromStringAndSize(nullptr, size))) {
      memory = PyByteArray_AsString(block);
    } else {
      return nullptr;
    }
    return static_cast<T*>(std::memset(memory, 0, size));
  }

  // After a call that succeeded, the user data is its clean-up's to drop.
  void succeed() { user_data_ = nullptr; }

  template <std::integral T>
  bool read(PyObject* object, T& value) {
    PyObject* number = PyNumber_Index(object);
    if (!number) return refuse(object, "an integer");
    const auto wide = [&] {
      if constexpr (std::is_signed_v<T>)
        return PyLong_AsLongLong(number);
      else
        return PyLong_AsUnsignedLongLong(number);
    }();
    Py_DECREF(number);
    value = static_cast<T>(wide);
    if (std::in_range<T>(wide) && !(value == T(-1) && PyErr_Occurred())) return true;
    PyErr_Clear();
    return PyErr_Format(PyExc_OverflowError, "%s must be from %lld to %llu, not %R", subject,
                        static_cast<long long>(std::numeric_limits<T>::min()),
                        static_cast<unsigned long long>(std::numeric_limits<T>::max()), object);
  }

  bool read(PyObject* object, const char*& text) {
    if (object == Py_None) return true;
    if (!PyUnicode_Check(object)) return refuse(object, "a string");
    PyObject* bytes = keep(PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape"));
    return bytes && PyBytes_AsStringAndSize(bytes, const_cast<char**>(&text), nullptr) == 0;
  }

  template <size_t kSize>
  bool read(PyObject* object, char (&text)[kSize]) {
    const char* given = "";
    if (!read(object, given)) return false;
    std::copy_n(given, strnlen(given, kSize - 1), text);
    return true;
  }

  template <HandleType T>
  bool read(PyObject* object, T*& handle) {
    const HandleKind& kind = kind_of(handle);
    handle = static_cast<T*>(unwrap(kind, object));
    return handle || object == Py_None ||
           PyErr_Format(PyExc_TypeError, "expected a %s, not %R", kind.name, Py_TYPE(object));
  }

  bool read(PyObject* object, void*& pointer) {
    if (PyTuple_Check(object)) {
      pointer = user_data_ = Py_NewRef(object);
      return true;
    }
    if (PyBytes_Check(object)) return (pointer = PyBytes_AsString(object));
    uintptr_t address = 0;
    if (!read(object, address)) return false;
    pointer = reinterpret_cast<void*>(address);
    return true;
  }
  bool read(PyObject* object, const void*& pointer) {
    return read(object, const_cast<void*&>(pointer));
  }

  bool read(PyObject* on, keel_cleanup_t& it) { return choose(on, it, drop_reference); }
  bool read(PyObject* on, keel_host_function_t& it) { return choose(on, it, call_function); }
  bool read(PyObject* on, keel_print_t& it) { return choose(on, it, call_print); }
  bool read(PyObject* on, keel_host_call_t& it) { return choose(on, it, call_host); }

  template <std::integral T, size_t kSize>
  bool read(PyObject* object, T (&values)[kSize]) {
    PyObject* tuple = keep(PySequence_Tuple(object));
    if (tuple && PyTuple_Size(tuple) > Py_ssize_t{kSize})
      return PyErr_Format(PyExc_ValueError, "%s has more than %zu entries", subject, kSize);
    return tuple && read_each(tuple, values);
  }

  template <StructType T>
  bool read(PyObject* object, T& value) {
    if constexpr (requires { value.struct_size; }) value.struct_size = sizeof(T);
    return fields(value, [&](const char* name, auto& field) {
      PyObject* given = PyDict_GetItemString(object, name);
      subject = name;
      return !given || read(given, field);
    });
  }

  // One struct, or an array of anything else.
  template <typename T>
  bool read(PyObject* object, const T*& pointer) {
    if (object == Py_None) return true;
    if constexpr (StructType<T>) {
      T* value = allocate<T>(1);
      pointer = value;
      return value && read(object, *value);
    } else {
      PyObject* tuple = keep(PySequence_Tuple(object));
      T* values = tuple ? allocate<T>(PyTuple_Size(tuple)) : nullptr;
      pointer = values;
      return values && read_each(tuple, values);
    }
  }

  // These two are in launch.cc.
  bool read(PyObject* object, const keel_launch_t*& launch);
  bool read(PyObject* object, const keel_launch_extension_t*& extension);

  // These two are in array.cc. A keel_array_t is an array or the bytes of a value, or a tuple of
  // such.
  bool read(PyObject* object, const keel_array_t*& arrays);
  bool read(PyObject* object, const keel_variable_t*& variables);

  bool refuse(PyObject* object, const char* wanted) const {
    PyErr_Clear();
    return PyErr_Format(PyExc_TypeError, "%s must be %s, not %R", subject, wanted, Py_TYPE(object));
  }

  const char* subject = "the argument";  // What is being read, for messages.

 private:
  template <typename Function>
  static bool choose(PyObject* on, Function*& callback, Function* ours) {
    callback = on == Py_True ? ours : nullptr;
    return true;
  }

  bool read_each(PyObject* tuple, auto* values) {
    for (Py_ssize_t index = 0; index < PyTuple_Size(tuple); ++index) {
      if (!read(PyTuple_GetItem(tuple, index), values[index])) return false;
    }
    return true;
  }

  alignas(8) char space_[1024];
  size_t used_ = 0;
  PyObject* held_[8];  // The first references, which spares most calls the list.
  size_t held_count_ = 0;
  PyObject* kept_ = nullptr;
  PyObject* user_data_ = nullptr;
};

template <std::integral T>
PyObject* to_python(T value) {
  return std::is_signed_v<T> ? PyLong_FromLongLong(value) : PyLong_FromUnsignedLongLong(value);
}

inline PyObject* to_python(const char* text) {
  if (!text) Py_RETURN_NONE;
  return PyUnicode_DecodeUTF8(text, std::strlen(text), "surrogateescape");
}

inline PyObject* to_python(const void* pointer) {
  return to_python(reinterpret_cast<uintptr_t>(pointer));
}

// For a handle that is lent.
template <HandleType T>
PyObject* to_python(T* handle) {
  if (handle) kind_of(handle).retain(handle);
  return wrap(kind_of(handle), handle);
}

template <std::integral T>
PyObject* to_tuple(const T* values, Py_ssize_t count) {
  PyObject* tuple = PyTuple_New(count);
  for (Py_ssize_t index = 0; tuple && index < count; ++index) {
    if (PyObject* value = to_python(values[index])) {
      PyTuple_SetItem(tuple, index, value);
    } else {
      Py_CLEAR(tuple);
    }
  }
  return tuple;
}

template <StructType T>
PyObject* to_python(T& value) {
  PyObject* dict = PyDict_New();
  const auto add = [&]<typename Field>(const char* name, Field& field) {
    PyObject* item = nullptr;
    if constexpr (std::is_unsigned_v<std::remove_extent_t<Field>> && std::is_array_v<Field> &&
                  !std::same_as<std::remove_extent_t<Field>, char>) {
      item = to_tuple(field, std::extent_v<Field>);
    } else {
      item = to_python(field);
    }
    const bool added = item && PyDict_SetItemString(dict, name, item) == 0;
    Py_XDECREF(item);
    return added;
  };
  if (dict && !fields(value, add)) Py_CLEAR(dict);
  return dict;
}

}  // namespace keel::python
