#include "tools/keel/npy.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include "base/arithmetic.h"
#include "base/scalar_types.h"
#include "base/text.h"

namespace keel::tool {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// Gives fewer bytes at the end of the file. `size` comes from the file, so memory is taken only as
// the bytes arrive.
std::string read(FILE* file, uint64_t size) {
  std::string bytes;
  while (bytes.size() < size && !std::feof(file)) {
    const size_t done = bytes.size();
    bytes.resize(done + std::min<uint64_t>(size - done, 1 << 20));
    bytes.resize(done + std::fread(&bytes[done], 1, bytes.size() - done, file));
    if (std::ferror(file)) throw std::system_error(errno, std::generic_category());
  }
  return bytes;
}

// What follows `key` in the header's Python dictionary.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t at = header.find(key);
  const size_t start = header.find_first_not_of(" :'\"", at + key.size());
  if (at == std::string_view::npos || start == std::string_view::npos) {
    throw std::runtime_error(base::concat("its header has no \"", key, '"'));
  }
  return header.substr(start);
}

uint64_t element_size(std::string_view type) {
  if (type.starts_with('[')) {
    throw std::runtime_error(
        "it is a structured array, not plain numbers. To pass its bytes, save "
        "a.view(\"V1\").");
  }
  type = type.substr(0, type.find_first_of("'\""));
  uint64_t size = 0;
  const bool number =
      type.size() > 2 && std::string_view("biufcV").find(type[1]) != std::string_view::npos &&
      std::from_chars(type.begin() + 2, type.end(), size).ptr == type.end() && size > 0;
  if (!number)
    throw std::runtime_error(base::concat("its type \"", type, "\" is not a plain number"));
  if (type[0] == '>') {
    throw std::runtime_error(
        base::concat("it is big-endian. Convert it with astype(\"<", type.substr(1), "\") first."));
  }
  return size;
}

// Complex numbers count as their parts.
keel_scalar_type_t scalar_type(char letter, uint64_t size) {
  if (letter == 'V') return KEEL_SCALAR_UNKNOWN;
  const keel_value_type_t kind = letter == 'b'   ? KEEL_VALUE_INTEGER
                                 : letter == 'i' ? KEEL_VALUE_SIGNED
                                 : letter == 'u' ? KEEL_VALUE_UNSIGNED
                                                 : KEEL_VALUE_FLOAT;
  const keel_scalar_type_t type = base::scalar_type_of(kind, letter == 'c' ? size / 2 : size);
  if (type == KEEL_SCALAR_UNKNOWN)
    throw std::runtime_error(base::concat("no kernel has its type \"", letter, size, '"'));
  return type;
}

uint64_t data_size(std::string_view header) {
  uint64_t size = element_size(value_of(header, "descr"));
  int long_axes = 0;
  std::string_view shape = value_of(header, "shape");
  while (shape.remove_prefix(std::min(shape.find_first_not_of("(, L"), shape.size())),
         !shape.starts_with(')')) {
    uint64_t extent = 0;
    const auto [end, error] = std::from_chars(shape.begin(), shape.end(), extent);
    if (error != std::errc()) throw std::runtime_error("its shape is unreadable");
    size = base::saturating_multiply(size, extent);
    long_axes += extent > 1;
    shape.remove_prefix(end - shape.begin());
  }
  // Along one axis, the two orders are the same.
  if (!value_of(header, "fortran_order").starts_with("False") && long_axes > 1) {
    throw std::runtime_error(
        "it is in Fortran order. Convert it with numpy.ascontiguousarray first.");
  }
  return size;
}

Array read_array(const std::shared_ptr<FILE>& open) {
  FILE* const file = open.get();
  std::string header = read(file, kMagic.size() + 2);
  if (header.starts_with("PK"))
    throw std::runtime_error("it is a zip archive, such as .npz. Save one array with numpy.save.");
  if (!header.starts_with(kMagic) || header.size() < kMagic.size() + 2)
    throw std::runtime_error("it is not a .npy file");
  const int version = static_cast<uint8_t>(header[kMagic.size()]);
  if (version < 1 || version > 3)
    throw std::runtime_error(base::concat("it has the unknown format version ", version));
  const auto read_header = [&](uint64_t size) {
    std::string part = read(file, size);
    if (part.size() < size) throw std::runtime_error("it ends inside its header");
    header += part;
    return part;
  };
  uint32_t length = 0;
  const std::string length_bytes = read_header(version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  const std::string fields = read_header(length);
  const uint64_t expected = data_size(fields);
  const std::string_view descr = value_of(fields, "descr");
  const keel_scalar_type_t type = scalar_type(descr[1], element_size(descr));
  struct stat status{};
  const bool is_regular = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
  std::string data = is_regular ? "" : read(file, expected);
  const uint64_t found =
      is_regular ? status.st_size - header.size() : data.size() + read(file, 1).size();
  if (found != expected) {
    throw std::runtime_error(base::concat("its shape needs ", expected,
                                          " bytes of data, and it has ",
                                          found < expected ? base::concat(found) : "more"));
  }
  return {std::move(header), expected, is_regular ? open : nullptr, std::move(data), type};
}

}  // namespace

Array read_npy(const std::string& path) {
  try {
    FILE* const file = std::fopen(path.c_str(), "rb");
    if (!file) throw std::system_error(errno, std::generic_category());
    return read_array({file, std::fclose});
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(base::concat("cannot read ", path, ": ", error.what()));
  }
}

Array make_array(char type, uint32_t element_size, uint64_t count) {
  constexpr size_t kHeaderBytes = 128;
  std::string header =
      base::concat(kMagic, '\1', '\0', char{kHeaderBytes - 10}, '\0', "{'descr': '",
                   element_size == 1 ? '|' : '<', type, element_size,
                   "', 'fortran_order': False, 'shape': (", count, ",), }");
  header.resize(kHeaderBytes - 1, ' ');
  return {.header = header + '\n',
          .size = base::saturating_multiply(count, element_size),
          .type = scalar_type(type, element_size)};
}

}  // namespace keel::tool
