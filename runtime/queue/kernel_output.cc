#include "runtime/queue/kernel_output.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <vector>

#include "base/text.h"
#include "keel/kernel.h"

namespace keel::runtime {
namespace {

std::string_view string_in(std::span<const uint32_t> words) {
  const std::string_view bytes(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  return bytes.substr(0, bytes.find('\0'));
}

// An argument of printf: a string, or one or more numbers of two words each.
struct Argument {
  uint32_t kind;  // A KEEL_LINKED_ one.
  std::span<const uint32_t> words;
};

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
  } else if (conversion == 'p') {
    return base::hex(bits);
  } else if (conversion == 'c') {
    std::snprintf(text.data(), text.size(), (style + conversion).c_str(),
                  static_cast<int>(bits & 255));
  } else {
    const int spare = length == "hh"                     ? 56
                      : length == "h"                    ? 48
                      : length.empty() || length == "hl" ? 32
                                                         : 0;
    const bool is_signed = conversion == 'd' || conversion == 'i';
    const uint64_t value =
        is_signed ? static_cast<int64_t>(bits << spare) >> spare : bits << spare >> spare;
    std::snprintf(text.data(), text.size(), (style + "ll" + conversion).c_str(),
                  static_cast<unsigned long long>(value));
  }
  return text.data();
}

std::string format_argument(const std::string& style, std::string_view length, char conversion,
                            const Argument& argument) {
  if (argument.kind == KEEL_LINKED_STRING) {
    const std::string string(string_in(argument.words));
    std::string text(string.size() + 1000, '\0');
    text.resize(std::snprintf(text.data(), text.size(), (style + 's').c_str(), string.c_str()));
    return text;
  }
  std::string lanes;
  for (size_t at = 0; at + 1 < argument.words.size(); at += 2) {
    uint64_t bits = argument.words[at] | uint64_t{argument.words[at + 1]} << 32;
    if (argument.kind == KEEL_LINKED_FLOATS)
      bits = std::bit_cast<uint64_t>(double{std::bit_cast<float>(argument.words[at])});
    lanes += (at > 0 ? "," : "") +
             format_value(style, length, conversion, bits, argument.kind != KEEL_LINKED_INTEGERS);
  }
  return lanes;
}

// A directive that is unknown, or has no value of its kind, is printed as it stands.
void format_record(std::string_view format, std::span<const Argument> arguments,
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
    if (!take("v", 1).empty()) take("0123456789", 2);
    const std::string_view length = take("hlz", 2);
    const bool is_string = !arguments.empty() && arguments[0].kind == KEEL_LINKED_STRING;
    const std::string_view conversion = take(is_string ? "sp" : "diouxXcpaAeEfFgG", 1);
    if (conversion.empty() || arguments.empty()) {
      text += rest.substr(0, rest.size() - format.size());
      continue;
    }
    // A string is followed by its address.
    const size_t count = is_string && arguments.size() > 1 ? 2 : 1;
    text +=
        format_argument(style, length, conversion[0], arguments[conversion == "p" ? count - 1 : 0]);
    arguments = arguments.subspan(count);
  }
}

// Follows the links back from the record at `start`. Each leads to an earlier one.
std::vector<Argument> linked_arguments(std::span<const uint32_t> records, size_t start) {
  constexpr size_t kMostArguments = 64;
  std::vector<Argument> arguments;
  while (arguments.size() < kMostArguments) {
    const uint32_t earlier = records[start + 2] - KEEL_WORD_RECORDS;
    if (earlier >= start || records[earlier] < 3 || records[earlier] > start - earlier) break;
    start = earlier;
    arguments.insert(arguments.begin(),
                     {records[start + 1], records.subspan(start + 3, records[start] - 3)});
  }
  return arguments;
}

}  // namespace

std::string format_records(std::span<const uint32_t> records) {
  std::string text;
  for (size_t start = 0; start + 2 <= records.size(); start += records[start]) {
    const uint32_t size = records[start];
    const uint32_t kind = records[start + 1];
    const bool is_linked = kind >= KEEL_LINKED_FORMAT;
    const size_t format_start = is_linked ? 3 : 2 + 2 * (kind & 255);
    if (size < format_start || size > records.size() - start) break;
    if (kind > KEEL_LINKED_FORMAT) continue;
    const std::span<const uint32_t> record = records.subspan(start, size);
    std::vector<Argument> arguments;
    if (is_linked) arguments = linked_arguments(records, start);
    for (uint32_t at = 2, reals = kind >> 8; !is_linked && at < format_start; at += 2, reals >>= 1)
      arguments.push_back(
          {reals & 1 ? KEEL_LINKED_DOUBLES : KEEL_LINKED_INTEGERS, record.subspan(at, 2)});
    format_record(string_in(record.subspan(format_start)), arguments, text);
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
