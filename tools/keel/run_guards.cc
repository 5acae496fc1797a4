#include "tools/keel/run_guards.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/arithmetic.h"
#include "base/text.h"

namespace keel::tool {
namespace {

// Guards are multiples of the least, so that the buffer is aligned as a device may need.
constexpr uint64_t kLeastGuard = 64 * base::kKibibyte;
constexpr uint64_t kMostGuard = 1024 * kLeastGuard;
constexpr uint64_t kBytesPerWorkItem = 16;

// As floats of any width, the patterns are numbers of ordinary size, so that arithmetic on them
// changes them. Each buffer has its own, so that a copy from one guard to another shows too.
uint32_t pattern_for(uint32_t number) {
  return (0xc0a5c1b3 + number % 32 * 0x00010001) ^ (number % 2 * 0x80008000);
}

// Whether a SPIR-V module has an OpArrayLength, or its untyped twin.
bool has_array_length(const keel_code_info_t& code) {
  constexpr size_t kHeaderWords = 5;
  std::vector<uint32_t> words(code.size / 4);
  std::memcpy(words.data(), code.bytes, 4 * words.size());
  for (size_t at = kHeaderWords; at < words.size(); at += std::max(words[at] >> 16, 1u)) {
    if (const uint32_t opcode = words[at] & 0xffff; opcode == 68 || opcode == 4425) return true;
  }
  return false;
}

}  // namespace

// An empty buffer is a null pointer, and has no guards.
GuardedBuffer::GuardedBuffer(const Device& device, const Queue& queue, uint64_t size,
                             uint32_t number, uint64_t work_items)
    : pattern_(pattern_for(number)) {
  const uint64_t largest = device.number("max_allocation");
  const uint64_t padded = base::round_up(std::min(size, largest), sizeof(pattern_));
  if (size > 0 && padded < largest) {
    const uint64_t reach = std::max(size, base::saturating_multiply(work_items, kBytesPerWorkItem));
    const uint64_t room = (largest - padded) / 2 / kLeastGuard * kLeastGuard;
    guard_bytes_ = std::min(base::round_up(std::min(reach, kMostGuard), kLeastGuard), room);
  }
  whole_ = device.allocate(guard_bytes_ > 0 ? padded + 2 * guard_bytes_ : size);
  if (guard_bytes_ > 0) queue.fill(whole_, pattern_);
  buffer_ = whole_.view(guard_bytes_, size);
}

Buffer GuardedBuffer::with_upper_guard() const {
  return whole_.view(guard_bytes_, whole_.size() - guard_bytes_);
}

std::string GuardedBuffer::damage(const Queue& queue) const {
  const uint64_t end = guard_bytes_ + buffer_.size();
  for (const auto& [start, size] : {std::pair(end, whole_.size() - end), {0, guard_bytes_}}) {
    const auto bytes = queue.read<uint8_t>(whole_.view(start, size));
    for (uint64_t at = start; at < start + size; ++at) {
      if (bytes[at - start] == static_cast<uint8_t>(pattern_ >> 8 * (at % 4))) continue;
      return base::concat("has ", buffer_.size(), " bytes, and the kernel wrote to byte ",
                          static_cast<int64_t>(at - guard_bytes_));
    }
  }
  return "";
}

bool asks_for_array_length(const std::string& path, const char* options) {
  using Object = Handle<keel_code_object_t, keel_code_object_retain, keel_code_object_release>;
  using Code = Handle<keel_code_t, keel_code_retain, keel_code_release>;
  if (!std::filesystem::is_regular_file(path)) return true;  // A pipe cannot be read again.
  keel_code_object_desc_t desc{.struct_size = sizeof(desc), .path = path.c_str()};
  try {
    Object object;
    try {
      object = result_of<Object>(keel_code_object_open, &desc);
    } catch (const Error&) {  // It is source, and the cache has it by now.
      const Bundle bundle = compile_file(path.c_str(), {"vulkan"}, options);
      desc = {sizeof(desc), 0, nullptr, bundle.bytes().data(), bundle.bytes().size()};
      object = result_of<Object>(keel_code_object_open, &desc);
    }
    for (uint32_t image = 0; image < keel_code_object_image_count(object.get()); ++image) {
      const auto info = result_of<keel_image_info_t>(keel_code_object_image, object.get(), image);
      if (std::string_view(info.target) != "vulkan") continue;
      const auto code = result_of<Code>(keel_code_object_read, object.get(), image);
      if (has_array_length(result_of<keel_code_info_t>(keel_code_info, code.get()))) return true;
    }
    return false;
  } catch (const Error&) {
    return true;
  }
}

}  // namespace keel::tool
