// Reads launches. The common kind goes from Python's arguments to the queue with no Python code.
#include <cmath>

#include "bindings/python/extension/convert.h"

namespace keel::python {
namespace {

constexpr Py_ssize_t kLeadingArguments = 3;  // The kernel, the grid and the workgroup size.
constexpr int kHalfInfinity = 0x7c00;

struct Names {
  PyObject* timeline = PyUnicode_InternFromString("timeline");
  PyObject* signal = PyUnicode_InternFromString("signal");
  PyObject* value = PyUnicode_InternFromString("value");
  PyObject* argument = PyUnicode_InternFromString("__keel_argument__");
};

const Names& names() {
  static const Names kNames;
  return kNames;
}

// Gives the number of dimensions, or zero on failure.
uint32_t read_extent(Call& call, const char* subject, PyObject* object, uint32_t (&extent)[3]) {
  call.subject = subject;
  if (PyLong_CheckExact(object) || !PySequence_Check(object)) return call.read(object, extent[0]);
  PyObject* tuple = PyTuple_Check(object) ? object : call.keep(PySequence_Tuple(object));
  if (!tuple) return 0;
  const Py_ssize_t count = PyTuple_Size(tuple);
  if (count < 1 || count > 3) {
    PyErr_Format(PyExc_ValueError, "%s must have 1 to 3 dimensions, not %zd", subject, count);
    return 0;
  }
  for (Py_ssize_t axis = 0; axis < count; ++axis) {
    if (!call.read(PyTuple_GetItem(tuple, axis), extent[axis])) return 0;
  }
  return count;
}

class ArgumentReader {
 public:
  ArgumentReader(Call& call, keel_kernel_t* kernel, keel_argument_t* arguments)
      : call_(call), kernel_(kernel), arguments_(arguments) {}

  bool read(uint32_t index, PyObject* object) {
    keel_argument_t& argument = arguments_[index];
    if (void* buffer = unwrap(buffer_kind, object)) {
      argument.kind = KEEL_ARGUMENT_BUFFER;
      argument.buffer = static_cast<keel_buffer_t*>(buffer);
      return true;
    }
    if (PyLong_CheckExact(object) || PyFloat_CheckExact(object) || PyBool_Check(object))
      return read_number(index, object);
    if (PyObject_CheckBuffer(object)) return read_bytes(index, object);
    // Such as an IntEnum. NumPy's float64 is a float too, but has been taken as its bytes.
    if (PyLong_Check(object) || PyFloat_Check(object)) return read_number(index, object);
    PyObject* meant = call_.keep(PyObject_GetAttr(object, names().argument));
    if (!meant) return PyErr_ExceptionMatches(PyExc_AttributeError) && refuse(index, object);
    // An array gives its buffer and the type of its elements.
    if (PyTuple_Check(meant) && PyTuple_Size(meant) == 2) {
      keel_scalar_type_t type = KEEL_SCALAR_UNKNOWN;
      if (!call_.read(PyTuple_GetItem(meant, 1), type)) return false;
      argument.flags = type << KEEL_ARGUMENT_TYPE_SHIFT;
      meant = PyTuple_GetItem(meant, 0);
    }
    if (PyDict_Check(meant)) return call_.read(meant, argument);
    return unwrap(buffer_kind, meant) ? read(index, meant) : refuse(index, object);
  }

 private:
  static bool refuse(uint32_t index, PyObject* object) {
    PyErr_Clear();
    return PyErr_Format(PyExc_TypeError,
                        "argument %u is %R. A kernel takes Keel's buffers and arrays, numbers, "
                        "scalars of NumPy or ctypes, and bytes.",
                        index, Py_TYPE(object));
  }

  bool set_value(uint32_t index, const void* bytes, size_t size) {
    char* copy = call_.allocate<char>(size);
    if (!copy) return false;
    arguments_[index] = {
        .kind = KEEL_ARGUMENT_VALUE, .value = std::memcpy(copy, bytes, size), .size = size};
    return true;
  }

  // An array in host memory is refused: it was meant as a pointer.
  bool read_bytes(uint32_t index, PyObject* object) {
    Py_buffer view;
    // A type that another library adds to NumPy, such as bfloat16, has no format.
    if (PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO) != 0) {
      PyErr_Clear();
      if (PyObject_GetBuffer(object, &view, PyBUF_STRIDES) != 0) return refuse(index, object);
    }
    const bool fits = view.ndim == 0 ? check_scalar(index, object, view.format)
                                     : PyBytes_Check(object) || refuse(index, object);
    const bool taken = fits && set_value(index, view.buf, view.len);
    PyBuffer_Release(&view);
    return taken;
  }

  // An integer's bits mean something else as a float, and so the other way round. A half may pass
  // as an integer, since not every target has the type.
  bool check_scalar(uint32_t index, PyObject* object, const char* format) {
    if (!format) return true;
    if (*format == '>' || *format == '!') return mismatch(index, object, "little-endian numbers");
    format += std::strspn(format, "@=<");
    keel_parameter_info_t info{sizeof(info)};
    const bool is_complex = *format == 'Z' && format[1] != '\0';
    if ((std::strlen(format) != 1 && !is_complex) || !find_parameter(index, info)) return true;
    if (info.kind == KEEL_PARAMETER_BUFFER && (is_complex || std::strchr("efd", *format)))
      return mismatch(index, object, "a buffer");
    if (is_complex && info.type == KEEL_VALUE_FLOAT)
      return mismatch(index, object, "a real number");
    if (info.type == KEEL_VALUE_FLOAT && std::strchr("?bBhHiIlLqQnN", *format))
      return mismatch(index, object, "a float");
    const bool takes_integer = info.type == KEEL_VALUE_SIGNED || info.type == KEEL_VALUE_UNSIGNED ||
                               info.type == KEEL_VALUE_INTEGER;
    return !takes_integer || !std::strchr("fd", *format) || mismatch(index, object, "an integer");
  }

  // The parameter that a value at `index` is for. Named bindings may stand anywhere in the list.
  bool find_parameter(uint32_t index, keel_parameter_info_t& info) {
    for (; matched_ <= index; ++matched_) {
      const bool value = matched_ == index || arguments_[matched_].kind == KEEL_ARGUMENT_VALUE;
      do {
        if (keel_kernel_parameter(kernel_, parameter_++, &info) != KEEL_OK) return false;
        has_bindings_ |= info.binding != KEEL_UNKNOWN;
      } while (value && has_bindings_ && info.kind > KEEL_PARAMETER_VALUE);
      if (!value && info.kind == KEEL_PARAMETER_VALUE) --parameter_;
    }
    return true;
  }

  // A number of Python's takes the type of its parameter. Where that is not known, it keeps its
  // own.
  bool read_number(uint32_t index, PyObject* object) {
    keel_parameter_info_t info{sizeof(info)};
    // With no such parameter, the launch is refused for a better reason than could be given here.
    if (!find_parameter(index, info)) return set_value(index, "", 1);
    if (info.type == KEEL_VALUE_COMPOSITE) return mismatch(index, object, "a struct or a vector");
    const bool is_float = !PyLong_CheckExact(object) && PyFloat_Check(object);
    // Only a pointer of CUDA C++ takes a number, as an address. The launch refuses all else.
    if (info.kind > KEEL_PARAMETER_VALUE && (is_float || info.size != 8))
      return set_value(index, "", 1);
    if (info.type == KEEL_VALUE_FLOAT || (info.type == KEEL_VALUE_UNKNOWN && is_float)) {
      // Two bytes of no known type might as well be a bfloat16.
      if (info.size == 4 || info.size == 8 || (info.size == 2 && info.type == KEEL_VALUE_FLOAT))
        return read_float(index, object, info.size);
    } else if (is_float) {
      return mismatch(index, object, "an integer");
    } else if (info.size >= 1 && info.size <= 8) {
      return read_integer(index, object, info);
    }
    return PyErr_Format(PyExc_TypeError,
                        "the kernel does not tell which type argument %u (%R) should have. Give "
                        "a scalar of NumPy or ctypes, or bytes.",
                        index, object);
  }

  bool read_float(uint32_t index, PyObject* object, uint64_t size) {
    const double wide = PyFloat_AsDouble(object);
    if (wide == -1 && PyErr_Occurred()) return overflow(index, object, size, "");
    if (size == 8) return set_value(index, &wide, size);
    if (size == 2) {
      const uint16_t bits = half_bits(wide);
      return ((bits & 0x7fff) == kHalfInfinity) == std::isinf(wide)
                 ? set_value(index, &bits, size)
                 : overflow(index, object, size, "");
    }
    const auto narrow = static_cast<float>(wide);
    return std::isinf(narrow) == std::isinf(wide) ? set_value(index, &narrow, size)
                                                  : overflow(index, object, size, "");
  }

  bool read_integer(uint32_t index, PyObject* object, const keel_parameter_info_t& info) {
    const uint64_t size = info.size;
    int beyond = 0;
    int64_t bits = PyLong_AsLongLongAndOverflow(object, &beyond);
    const int64_t top = bits >> (8 * size - 1);
    const bool fits_signed = !beyond && (top == 0 || top == -1);
    bool fits_unsigned = !beyond && (top == 0 || top == 1);
    if (beyond > 0 && size == 8) {
      bits = PyLong_AsUnsignedLongLong(object);
      fits_unsigned = !PyErr_Occurred();
    }
    if (info.type == KEEL_VALUE_SIGNED && !fits_signed)
      return overflow(index, object, size, " with a sign");
    if (info.type == KEEL_VALUE_UNSIGNED && !fits_unsigned)
      return overflow(index, object, size, " without a sign");
    return fits_signed || fits_unsigned ? set_value(index, &bits, size)
                                        : overflow(index, object, size, "");
  }

  static bool mismatch(uint32_t index, PyObject* object, const char* wanted) {
    return PyErr_Format(PyExc_TypeError, "argument %u is %R, but the kernel takes %s", index,
                        object, wanted);
  }

  static bool overflow(uint32_t index, PyObject* object, unsigned size, const char* how) {
    PyErr_Clear();
    return PyErr_Format(PyExc_OverflowError, "argument %u (%R) does not fit in %u bytes%s", index,
                        object, size, how);
  }

  Call& call_;
  keel_kernel_t* const kernel_;
  keel_argument_t* const arguments_;
  uint32_t matched_ = 0;    // Arguments whose parameters have been passed,
  uint32_t parameter_ = 0;  // and the next parameter.
  bool has_bindings_ = false;
};

bool read_launch(Call& call, PyObject* const* given, Py_ssize_t count, keel_launch_t& launch) {
  if (count < kLeadingArguments) {
    return PyErr_Format(PyExc_TypeError,
                        "a launch takes a kernel, a grid, a workgroup size and then the arguments");
  }
  launch.struct_size = sizeof(launch);
  if (!call.read(given[0], launch.kernel)) return false;
  launch.dimensions = read_extent(call, "the grid", given[1], launch.grid);
  if (launch.dimensions == 0) return false;
  if (given[2] != Py_None &&
      read_extent(call, "the workgroup size", given[2], launch.workgroup_size) == 0) {
    return false;
  }
  launch.argument_count = count - kLeadingArguments;
  launch.argument_size = sizeof(keel_argument_t);
  auto* arguments = call.allocate<keel_argument_t>(launch.argument_count);
  if (!arguments) return false;
  launch.arguments = arguments;
  ArgumentReader reader(call, launch.kernel, arguments);
  for (uint32_t index = 0; index < launch.argument_count; ++index) {
    if (!reader.read(index, given[kLeadingArguments + index])) return false;
  }
  return true;
}

PyObject* make_point(PyObject* queue, uint64_t number) {
  PyObject* timeline = PyObject_GetAttr(queue, names().timeline);
  PyObject* value = timeline ? to_python(number) : nullptr;
  PyObject* point = value ? PyType_GenericAlloc(hooks.point, 0) : nullptr;
  if (point && (PyObject_GenericSetAttr(point, names().signal, timeline) != 0 ||
                PyObject_GenericSetAttr(point, names().value, value) != 0)) {
    Py_CLEAR(point);
  }
  Py_XDECREF(timeline);
  Py_XDECREF(value);
  return point;
}

PyObject* launch_with_options(PyObject* queue, PyObject* const* given, Py_ssize_t count,
                              PyObject* keywords) {
  Call call;
  PyObject* arguments = call.keep(PyTuple_New(count));
  PyObject* options = arguments ? call.keep(PyDict_New()) : nullptr;
  if (!options) return nullptr;
  for (Py_ssize_t index = 0; index < count; ++index)
    PyTuple_SetItem(arguments, index, Py_NewRef(given[index]));
  for (Py_ssize_t index = 0; index < PyTuple_Size(keywords); ++index) {
    if (PyDict_SetItem(options, PyTuple_GetItem(keywords, index), given[count + index]) != 0)
      return nullptr;
  }
  return PyObject_CallMethod(queue, "_launch_with_options", "OO", arguments, options);
}

template <typename Extension>
keel_launch_extension_t* read_extension(Call& call, PyObject* object, uint32_t type) {
  auto* extension = call.allocate<Extension>(1);
  if (!extension || !call.read(object, *extension)) return nullptr;
  extension->header = {sizeof(Extension), type, nullptr};
  return &extension->header;
}

}  // namespace

uint16_t half_bits(double value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const double size = std::fabs(value);
  if (std::isnan(size)) return sign | 0x7e00;
  if (size >= 65520) return sign | kHalfInfinity;
  const int exponent = size < 0x1p-14 ? -14 : std::ilogb(size);
  // The leading 1 of a normal number, and any carry, add to the exponent's field.
  return sign | (((exponent + 14) << 10) + std::lrint(std::ldexp(size, 10 - exponent)));
}

// A dict of the fields, with what Queue.launch takes by position as the tuple "call".
bool Call::read(PyObject* object, const keel_launch_t*& result) {
  PyObject* tuple = PyDict_GetItemString(object, "call");
  const Py_ssize_t count = PyTuple_Size(tuple);
  auto* given = allocate<PyObject*>(count);
  auto* launch = allocate<keel_launch_t>(1);
  if (!given || !launch) return false;
  for (Py_ssize_t index = 0; index < count; ++index) given[index] = PyTuple_GetItem(tuple, index);
  result = launch;
  return read_launch(*this, given, count, *launch) && read(object, *launch);
}

// A dict from each extension's type to its fields.
bool Call::read(PyObject* object, const keel_launch_extension_t*& first) {
  PyObject *key = nullptr, *value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(object, &position, &key, &value);) {
    const uint32_t type = PyLong_AsLong(key);
    keel_launch_extension_t* extension =
        type == KEEL_LAUNCH_EXTENSION_CLUSTER
            ? read_extension<keel_launch_cluster_t>(*this, value, type)
        : type == KEEL_LAUNCH_EXTENSION_INDIRECT
            ? read_extension<keel_launch_indirect_t>(*this, value, type)
            : read_extension<keel_launch_services_t>(*this, value, type);
    if (!extension) return false;
    extension->next = std::exchange(first, extension);
  }
  return true;
}

PyObject* launch_method(PyObject* queue, PyObject* const* given, Py_ssize_t count,
                        PyObject* keywords) {
  Call call;
  keel_launch_t launch{};
  if (keywords) {
    if (PyTuple_Size(keywords) != 1 ||
        PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, 0), "local_bytes") != 0) {
      return launch_with_options(queue, given, count, keywords);
    }
    call.subject = "local_bytes";
    if (!call.read(given[count], launch.local_bytes)) return nullptr;
  }
  if (!read_launch(call, given, count, launch)) return nullptr;
  auto* handle = static_cast<keel_queue_t*>(unwrap(queue_kind, queue));
  uint64_t point = 0;
  if (!run([&] { return keel_queue_launch(handle, &launch, &point); }, handle)) return nullptr;
  return make_point(queue, point);
}

}  // namespace keel::python
