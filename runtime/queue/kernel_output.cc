#include "runtime/queue/kernel_output.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>

#include "base/text.h"
#include "keel/kernel.h"

namespace keel::runtime {
namespace {

std::string_view string_in(std::span<const uint32_t> words) {
  const std::string_view bytes(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  return bytes.substr(0, bytes.find('\0'));
}

// `style` is the directive up to its length. Its numbers have at most three digits.
std::string format_value(const std::string& style, std::string_view length, char conversion,
                         uint64_t bits, bool real) {
  std::array<char, 1400> text{};
  const double number =
      real ? std::bit_cast<double>(bits) : static_cast<double>(static_cast<int64_t>(bits));
  if (std::string_view("aAeEfFgG").find(conversion) != std::string_view::npos) {
    std::snprintf(text.data(), text.size(), (style + conversion).c_str(), number);
  } else if (real) {
    std::snprintf(text.data(), text.size(), "%g", number);
  } else if (conversion == 'c') {
    std::snprintf(text.data(), text.size(), (style + conversion).c_str(),
                  static_cast<int>(bits & 255));
  } else {
    const int spare = length == "hh" ? 56 : length == "h" ? 48 : length.empty() ? 32 : 0;
    const bool is_signed = conversion == 'd' || conversion == 'i';
    const uint64_t value =
        is_signed ? static_cast<int64_t>(bits << spare) >> spare : bits << spare >> spare;
    std::snprintf(text.data(), text.size(), (style + "ll" + conversion).c_str(),
                  static_cast<unsigned long long>(value));
  }
  return text.data();
}

// A directive that is unknown, or has no value, is printed as it stands.
void format_record(std::string_view format, std::span<const uint32_t> values, uint32_t reals,
                   std::string& text) {
  const auto take = [&](std::string_view characters, size_t most) {
    const std::string_view taken =
        format.substr(0, std::min(format.find_first_not_of(characters), most));
    format.remove_prefix(taken.size());
    return taken;
  };
  while (!format.empty()) {
    const std::string_view rest = format;
    if (take("%", 1).empty() || !take("%", 1).empty()) {
      text += rest[0];
      format.remove_prefix(format.size() == rest.size());
      continue;
    }
    take("-+ #0", 5);
    take("0123456789", 3);
    if (!take(".", 1).empty()) take("0123456789", 3);
    const std::string style(rest.substr(0, rest.size() - format.size()));
    const std::string_view length = take("hlz", 2);
    const std::string_view conversion = take("diouxXcaAeEfFgG", 1);
    if (conversion.empty() || values.empty()) {
      text += rest.substr(0, rest.size() - format.size());
      continue;
    }
    text += format_value(style, length, conversion[0], values[0] | uint64_t{values[1]} << 32,
                         reals & 1);
    values = values.subspan(2);
    reals >>= 1;
  }
}

}  // namespace

std::string format_records(std::span<const uint32_t> records) {
  std::string text;
  while (records.size() >= 2 && records[0] <= records.size()) {
    const size_t value_words = 2 * (records[1] & 255);
    if (records[0] < 2 + value_words) break;
    const std::span<const uint32_t> body = records.subspan(2, records[0] - 2);
    format_record(string_in(body.subspan(value_words)), body.first(value_words), records[1] >> 8,
                  text);
    records = records.subspan(records[0]);
  }
  return text;
}

std::string describe_failed_assert(std::span<const uint32_t> header, const std::string& kernel) {
  const std::span<const uint32_t> failure = header.subspan(KEEL_WORD_FAILURE);
  const uint32_t others = header[KEEL_WORD_FAILURES] - 1;
  return base::concat(
      string_in(failure.subspan(4, KEEL_FAILURE_STRING_WORDS)), ':', failure[0], ": assert(",
      string_in(failure.subspan(4 + KEEL_FAILURE_STRING_WORDS, KEEL_FAILURE_STRING_WORDS)),
      ") failed in ", kernel, ", in work-item (", base::join(failure.subspan(1, 3)), ")",
      others == 0 ? "" : base::concat(". At least ", others, " more failed."));
}

}  // namespace keel::runtime
