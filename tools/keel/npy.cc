#include "tools/keel/npy.h"

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>

#include "base/arithmetic.h"
#include "base/text.h"

namespace keel::tool {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

std::vector<uint8_t> read_file(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::vector<uint8_t> bytes;
  for (size_t read = 0; file && read == bytes.size();) {
    bytes.resize(2 * read + 4096);
    read += std::fread(bytes.data() + read, 1, bytes.size() - read, file.get());
    if (std::ferror(file.get())) break;
    if (read < bytes.size()) {
      bytes.resize(read);
      return bytes;
    }
  }
  throw std::runtime_error(std::strerror(errno));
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
  type = type.substr(0, type.find_first_of("'\""));
  uint64_t size = 0;
  const bool number =
      type.size() > 2 && std::string_view("biufc").find(type[1]) != std::string_view::npos &&
      std::from_chars(type.begin() + 2, type.end(), size).ptr == type.end() && size > 0;
  if (!number)
    throw std::runtime_error(base::concat("its type \"", type, "\" is not a plain number"));
  if (type[0] == '>') throw std::runtime_error("it is big-endian. Convert it with astype first.");
  return size;
}

uint64_t data_size(std::string_view header) {
  uint64_t size = element_size(value_of(header, "descr"));
  if (!value_of(header, "fortran_order").starts_with("False")) {
    throw std::runtime_error(
        "it is in Fortran order. Convert it with numpy.ascontiguousarray first.");
  }
  std::string_view shape = value_of(header, "shape");
  while (shape.remove_prefix(std::min(shape.find_first_not_of("(, L"), shape.size())),
         !shape.starts_with(')')) {
    uint64_t extent = 0;
    const auto [end, error] = std::from_chars(shape.begin(), shape.end(), extent);
    if (error != std::errc()) throw std::runtime_error("its shape is unreadable");
    size = base::saturating_multiply(size, extent);
    shape.remove_prefix(end - shape.begin());
  }
  return size;
}

Array parse(std::vector<uint8_t> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (!text.starts_with(kMagic) || text.size() < 12)
    throw std::runtime_error("it is not a .npy file");
  if (bytes[6] < 1 || bytes[6] > 3)
    throw std::runtime_error(base::concat("it has the unknown format version ", int{bytes[6]}));
  const size_t start = bytes[6] == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[8], start - 8);
  if (length > text.size() - start) throw std::runtime_error("it ends inside its header");
  const uint64_t expected = data_size(text.substr(start, length));
  Array array{std::string(text.substr(0, start + length)), std::move(bytes)};
  array.data.erase(array.data.begin(), array.data.begin() + array.header.size());
  if (array.data.size() != expected) {
    throw std::runtime_error(base::concat("its shape needs ", expected,
                                          " bytes of data, and it has ", array.data.size()));
  }
  return array;
}

}  // namespace

Array read_npy(const std::string& path) {
  try {
    return parse(read_file(path));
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
  return {header + '\n', std::vector<uint8_t>(count * element_size)};
}

}  // namespace keel::tool
