#include "codeobj/bytes.h"

namespace keel::codeobj {

void check_limit(uint64_t count, uint64_t limit, std::string_view what) {
  if (count > limit) refuse(what, " is ", count, ", above the limit of ", limit);
}

Bytes slice(Bytes bytes, uint64_t offset, uint64_t size, std::string_view what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    refuse("truncated or damaged: ", what, " needs ", size, " bytes at offset ", offset,
           ", but there are only ", bytes.size(), " in all");
  }
  return bytes.subspan(offset, size);
}

std::string quote(std::string_view name) {
  constexpr size_t kShown = 120;
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = "'";
  for (const uint8_t byte : as_bytes(name.substr(0, kShown))) {
    if (byte >= ' ' && byte <= '~') {
      text += static_cast<char>(byte);
    } else {
      text += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    }
  }
  return text + (name.size() > kShown ? "...'" : "'");
}

uint32_t narrow(uint64_t value, std::string_view what) {
  check_limit(value, UINT32_MAX, what);
  return static_cast<uint32_t>(value);
}

void Budget::exhaust() {
  left_ = 0;
  refuse("its tables refer to the same bytes so often that reading them is above the limit of ",
         limits::kWorkFactor, " times its size");
}

}  // namespace keel::codeobj
