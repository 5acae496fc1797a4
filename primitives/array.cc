#include "primitives/array.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "keel/native.h"

namespace keel::primitives {
namespace {

// With room to add and to round up such numbers.
constexpr uint64_t kMostElements = uint64_t{1} << 60;

// Sets where the array's buffer starts, and gives its size.
uint64_t find_memory(Array& array) {
  keel_buffer_info_t info{sizeof(info)};
  check(keel_buffer_info(array.buffer, &info));
  array.address =
      info.host_pointer ? reinterpret_cast<uintptr_t>(info.host_pointer) : info.device_address;
  if (array.address == 0 && info.size > 0) {
    keel_native_t native{sizeof(native)};
    check(keel_buffer_native(array.buffer, &native));
    array.block = native.handles[0];
    array.address = native.offset;
  }
  return info.size;
}

void set_dense_strides(Array& array) {
  uint64_t stride = 1;
  for (size_t axis = array.axes.size(); axis-- > 0;) {
    array.axes[axis].stride = static_cast<int64_t>(stride);
    stride *= array.axes[axis].size;
  }
}

}  // namespace

void check(keel_status_t status) {
  if (status != KEEL_OK) base::fail(status, keel_error_message());
}

std::string to_text(const Shape& shape) {
  return base::concat("(", base::join(shape), shape.size() == 1 ? ",)" : ")");
}

int64_t alignment_of(uint64_t number) { return int64_t{1} << __builtin_ctzll(number | 16); }

Array Array::checked(const keel_array_t& given, const char* what) {
  if (given.element_size == 0 || given.element_size > UINT32_MAX)
    refuse(what, " has elements of ", given.element_size, " bytes");
  if (!given.buffer == !given.value) refuse(what, " must have either a buffer or a value");
  if (given.rank > (given.value ? 0 : KEEL_MAX_RANK))
    refuse(what, " cannot have rank ", given.rank, given.value ? ", since it is a value" : "");
  if (given.rank > 0 && !given.shape) refuse("the shape of ", what, " is null");
  Array array{given.buffer, given.value, static_cast<int64_t>(given.element_size)};
  if (given.value) return array;

  array.axes.resize(given.rank);
  uint64_t count = 1;
  for (uint32_t axis = 0; axis < given.rank; ++axis) {
    if (given.shape[axis] > kMostElements) refuse(what, " has too many elements");
    count = base::saturating_multiply(count, given.shape[axis]);
    array.axes[axis] = {static_cast<int64_t>(given.shape[axis]),
                        given.strides && given.shape[axis] > 1 ? given.strides[axis] : 0};
  }
  if (count > kMostElements) refuse(what, " has too many elements");
  const uint64_t capacity = find_memory(array) / given.element_size;
  if (count == 0) {
    for (Extent& axis : array.axes) axis.stride = 0;
    return array;
  }
  if (!given.strides) set_dense_strides(array);

  uint64_t below = 0, above = 0;
  for (const auto [size, stride] : array.axes) {
    const uint64_t step = stride < 0 ? -static_cast<uint64_t>(stride) : stride;
    uint64_t& side = stride < 0 ? below : above;
    side = base::saturating_add(side, base::saturating_multiply(size - 1, step));
  }
  if (below > given.offset || base::saturating_add(given.offset, above) >= capacity)
    refuse(what, " reaches outside its buffer of ", capacity, " elements");
  array.offset = static_cast<int64_t>(given.offset);
  return array;
}

Array Array::dense(keel_buffer_t* buffer, int64_t element_size, const Shape& shape) {
  Array array{buffer, nullptr, element_size};
  for (const int64_t size : shape) array.axes.push_back({size, 0});
  set_dense_strides(array);
  find_memory(array);
  return array;
}

Shape Array::shape() const {
  Shape sizes;
  for (const Extent& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

int64_t Array::count() const {
  uint64_t product = 1;
  for (const Extent& axis : axes) product *= axis.size;
  return static_cast<int64_t>(product);
}

bool Array::is_dense() const {
  uint64_t stride = 1;
  for (size_t axis = axes.size(); axis-- > 0; stride *= axes[axis].size) {
    if (axes[axis].size > 1 && static_cast<uint64_t>(axes[axis].stride) != stride) return false;
  }
  return true;
}

std::pair<int64_t, int64_t> Array::bounds() const {
  int64_t low = offset, high = offset + 1;
  for (const auto [size, stride] : axes) {
    if (size == 0) return {0, 0};
    (stride < 0 ? low : high) += (size - 1) * stride;
  }
  return {low, high};
}

bool Array::overlaps(const Array& other) const {
  if (!buffer || !other.buffer || block != other.block) return false;
  const auto [low, high] = bounds();
  const auto [other_low, other_high] = other.bounds();
  return low < high && other_low < other_high &&
         address + low * element_size < other.address + other_high * other.element_size &&
         other.address + other_low * other.element_size < address + high * element_size;
}

bool Array::has_same_elements(const Array& other) const {
  return element_size == other.element_size &&
         address + offset * element_size == other.address + other.offset * element_size &&
         std::equal(axes.begin(), axes.end(), other.axes.begin(), other.axes.end(),
                    [](Extent a, Extent b) {
                      return a.size == b.size && (a.size == 1 || a.stride == b.stride);
                    });
}

void broadcast(Shape& shape, const Array& other) {
  const size_t rank = other.axes.size();
  for (size_t back = 1; back <= std::min(rank, shape.size()); ++back) {
    const int64_t a = shape[shape.size() - back], b = other.axes[rank - back].size;
    if (a != b && a != 1 && b != 1)
      refuse("cannot broadcast the shapes ", to_text(shape), " and ", to_text(other.shape()));
  }
  if (rank > shape.size()) shape.insert(shape.begin(), rank - shape.size(), 1);
  uint64_t count = 1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    int64_t& size = shape[shape.size() - back];
    if (size == 1 && back <= rank) size = other.axes[rank - back].size;
    count = base::saturating_multiply(count, size);
  }
  if (count > kMostElements) refuse("the shape ", to_text(shape), " has too many elements");
}

}  // namespace keel::primitives
