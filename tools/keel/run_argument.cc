#include "tools/keel/run_argument.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "tools/keel/command.h"

namespace keel::tool {
namespace {

template <typename T>
T parse(std::string_view text) {
  T value{};
  const bool negative = text.starts_with('-');
  std::string_view rest = text.substr(negative || text.starts_with('+') ? 1 : 0);
  const bool hexadecimal =
      std::is_integral_v<T> && (rest.starts_with("0x") || rest.starts_with("0X"));
  rest.remove_prefix(hexadecimal ? 2 : 0);
  // from_chars takes no plus and no prefix, but would take a minus after them.
  const std::string number = rest.starts_with('-') ? "" : base::concat(negative ? "-" : "", rest);
  const std::string_view digits = number;
  std::from_chars_result result{};
  if constexpr (std::is_integral_v<T>) {
    result = std::from_chars(digits.begin(), digits.end(), value, hexadecimal ? 16 : 10);
  } else {
    result = std::from_chars(digits.begin(), digits.end(), value);
  }
  if (result.ec == std::errc::result_out_of_range)
    throw UsageError(base::concat(text, " is out of range"));
  if (result.ec != std::errc() || result.ptr != digits.end())
    throw UsageError(base::concat('"', text, "\" is not a number of that type"));
  return value;
}

uint16_t half_bits(std::string_view text) {
  const auto value = parse<double>(text);
  const uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7e00 : 0x7c00);
  const int exponent = std::max(std::ilogb(value), -14);
  // A mantissa that rounds up carries into the exponent.
  const double bits =
      (exponent + 14) * 1024.0 + std::nearbyint(std::ldexp(std::abs(value), 10 - exponent));
  if (bits >= 0x7c00 || (bits == 0 && value != 0))
    throw UsageError(base::concat(text, " is out of range"));
  return sign | static_cast<uint16_t>(bits);
}

uint64_t parse_bits(char type, uint64_t size, std::string_view text) {
  if (type == 'f') {
    return size == 2   ? half_bits(text)
           : size == 4 ? std::bit_cast<uint32_t>(parse<float>(text))
                       : std::bit_cast<uint64_t>(parse<double>(text));
  }
  const uint64_t bits = type == 'i' ? parse<int64_t>(text) : parse<uint64_t>(text);
  const int spare = 64 - 8 * size;
  const uint64_t kept =
      type == 'i' ? static_cast<int64_t>(bits << spare) >> spare : bits << spare >> spare;
  if (kept != bits) throw UsageError(base::concat(text, " is out of range"));
  return bits;
}

void read_type(const std::string& name, RunArgument& argument) {
  for (const char type : {'i', 'u', 'f'}) {
    for (uint64_t size = type == 'f' ? 2 : 1; size <= 8; size *= 2) {
      if (name != base::concat(type, 8 * size)) continue;
      argument.type = type;
      argument.size = size;
      return;
    }
  }
  throw UsageError("there is no type \"" + name +
                   "\". The types are i8 to i64, u8 to u64, f16, f32 and f64");
}

void read(const std::string& text, RunArgument& argument) {
  std::vector<std::string> parts = base::split(text, ':');
  const std::string kind = parts[0];
  const size_t fields = kind == "out" ? 4 : kind == "inout" ? 3 : 2;
  // Where there is one path, the colons to spare are its own.
  while ((kind == "in" || kind == "out") && parts.size() > fields) {
    parts[1] += ':' + parts[2];
    parts.erase(parts.begin() + 2);
  }
  if (kind == "inout" && parts.size() > fields)
    throw UsageError("the paths of inout:FILE:OUT cannot have a colon");
  if (parts.size() != fields || std::count(parts.begin(), parts.end(), "") > 0) {
    throw UsageError(
        "give TYPE:VALUE, in:FILE, inout:FILE:OUT, out:FILE:TYPE:COUNT or local:BYTES");
  }
  if (kind == "in") {
    argument.input = parts[1];
  } else if (kind == "inout") {
    argument.input = parts[1];
    argument.output = parts[2];
  } else if (kind == "out") {
    argument.output = parts[1];
    read_type(parts[2], argument);
    argument.count = parse<uint64_t>(parts[3]);
  } else if (kind == "local") {
    argument.kind = KEEL_ARGUMENT_LOCAL;
    argument.size = parse<uint64_t>(parts[1]);
  } else {
    argument.kind = KEEL_ARGUMENT_VALUE;
    read_type(kind, argument);
    argument.bits = parse_bits(argument.type, argument.size, parts[1]);
  }
}

}  // namespace

RunArgument::RunArgument(const std::string& text) {
  try {
    read(text, *this);
  } catch (const UsageError& error) {
    throw UsageError(base::concat("the argument \"", text, "\" is wrong: ", error.what()));
  }
}

std::vector<uint32_t> parse_dimensions(const std::string& text, const char* option) {
  std::vector<uint32_t> numbers;
  try {
    for (const std::string& part : base::split(text, ',')) numbers.push_back(parse<uint32_t>(part));
    if (numbers.size() > 3) throw UsageError("there are too many");
  } catch (const UsageError& error) {
    throw UsageError(
        base::concat(option, " takes one to three counts, such as 64,64: ", error.what()));
  }
  return numbers;
}

}  // namespace keel::tool
