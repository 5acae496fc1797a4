#include "primitives/call.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace keel::primitives {
namespace {

// Enough to fill a GPU's compute unit with a few workgroups, and all that NVIDIA's OpenCL allows.
constexpr uint64_t kMostItems = 256;
constexpr uint64_t kMostLocalBytes = 32 * base::kKibibyte;
constexpr uint64_t kUsualComputeUnits = 64;  // Where the driver does not tell.

keel_property_t property(keel_device_t* device, const char* key) {
  keel_property_t found{sizeof(found)};
  check(keel_device_property(device, key, &found));
  return found;
}

Limits limits_of(keel_device_t* device) {
  const auto number = [&](const char* key, uint64_t most) {
    return static_cast<int64_t>(std::min(property(device, key).number, most));
  };
  keel_property_t units{sizeof(units)};
  if (keel_device_property(device, "compute_units", &units) != KEEL_OK || units.number == 0)
    units.number = kUsualComputeUnits;
  const uint64_t items = number("max_workgroup_size", number("max_workgroup_size_x", kMostItems));
  Limits limits{static_cast<int64_t>(std::bit_floor(items)),
                number("max_local_memory", kMostLocalBytes), number("max_grid_x", INT32_MAX),
                static_cast<int64_t>(units.number)};
  if (property(device, "type").text == std::string_view("cpu")) limits.radix_sorted = INT64_MAX;
  return limits;
}

}  // namespace

Library::Library(keel_device_t* device)
    : device(device),
      limits(limits_of(device)),
      is_cuda(property(device, "driver").text == std::string_view("cuda")) {
  keel_device_retain(device);
}

Library::~Library() { keel_device_release(device); }

const Formula& Library::formula(const std::string& key,
                                const std::function<FormulaText()>& describe) {
  const std::lock_guard lock(mutex_);
  const auto found = formulas_.find(key);
  return (found != formulas_.end() ? found : formulas_.emplace(key, describe()).first)->second;
}

Call::Call(keel_queue_t* queue, Library& library)
    : queue(queue), library(library), limits(library.limits) {
  keel_device_t* device = keel_queue_device(queue);
  if (!device) refuse("the queue is not a valid handle");
  if (device != library.device &&
      std::string_view(keel_device_id(device)) != keel_device_id(library.device)) {
    refuse("the queue is on ", keel_device_id(device), ", and the primitives are for ",
           keel_device_id(library.device));
  }
}

Call::~Call() {
  for (keel_buffer_t* buffer : temporaries_) keel_buffer_release(buffer);
}

Array Call::temporary(int64_t element_size, const Shape& shape) {
  keel_buffer_desc_t desc{sizeof(desc), 0, static_cast<uint64_t>(element_size)};
  for (const int64_t size : shape) desc.size = base::saturating_multiply(desc.size, size);
  keel_buffer_t*& buffer = temporaries_.emplace_back();
  check(keel_queue_allocate(queue, &desc, &buffer, nullptr));
  return Array::dense(buffer, element_size, shape);
}

void Call::separate(Array& input, const Array& output) {
  if (!input.overlaps(output)) return;
  Array distinct = input;  // An element that is repeated is copied once.
  for (Extent& axis : distinct.axes) axis.size = axis.stride == 0 ? 1 : axis.size;
  Array copied = temporary(input.element_size, distinct.shape());
  copy(*this, distinct, copied);
  for (size_t axis = 0; axis < input.axes.size(); ++axis) {
    if (input.axes[axis].stride == 0) copied.axes[axis] = input.axes[axis];
  }
  input = std::move(copied);
}

Bytes::Bytes(const Array& first, const Array& second)
    : size(first.element_size), word(alignment_of(size | first.address | second.address)) {
  if (second.element_size != size)
    refuse("elements of ", size, " bytes cannot be copied to elements of ", second.element_size);
}

std::string Bytes::key() const { return base::concat(size, '/', word); }

std::string Bytes::preamble() const {
  constexpr const char* kWords[] = {"uchar", "ushort", "uint", "uint2", "uint4"};
  return base::concat("typedef ", kWords[std::countr_zero(static_cast<uint64_t>(word))],
                      " k_word;\ntypedef struct { k_word words[", size / word, "]; } k_bytes;\n");
}

Variable Bytes::variable(keel_access_t access, const char* name) const {
  return {access, name, "k_bytes", size, word};
}

}  // namespace keel::primitives
