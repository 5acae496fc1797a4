#include "codeobj/annotations.h"

#include <algorithm>
#include <charconv>

#include "base/scalar_types.h"
#include "codeobj/bytes.h"
#include "codeobj/elf.h"
#include "codeobj/value_types.h"

namespace keel::codeobj {
namespace {

constexpr std::string_view kKernelMagic = "// keel.kernel ";
constexpr std::string_view kNameStart = "keel_";
constexpr std::string_view kNameMiddle = "_argument_";
// By keel_parameter_kind_t.
constexpr std::array<std::string_view, 5> kKinds = {"unknown", "value", "buffer", "local",
                                                    "opaque"};

std::string_view take(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken.substr(0, taken.find('\r'));
}

std::optional<uint32_t> read_number(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number > 1 << 20)
    refuse("a keel.kernel comment has the bad number ", quote(text));
  return number > 0 ? std::optional(number) : std::nullopt;
}

Parameter read_parameter(std::string_view text) {
  Parameter parameter{.name = std::string(take(text, ':'))};
  const std::string_view kind = take(text, ':');
  parameter.kind = std::ranges::find(kKinds, kind) - kKinds.begin();
  if (parameter.kind == kKinds.size())
    refuse("a keel.kernel comment has the unknown kind ", quote(kind));
  parameter.size = read_number(take(text, ':'));
  parameter.pointee_alignment = read_number(take(text, ':'));
  parameter.type = value_type_of_word(take(text, ':'));
  parameter.pointee = base::scalar_type_named(take(text, ':'));
  parameter.takes_address_value = take(text, ':') == "address";
  return parameter;
}

// What follows an ELF file, from the first comment on.
std::string_view comments_after(Bytes elf) {
  const std::string_view tail = as_text(elf).substr(Elf(elf).extent());
  return tail.substr(std::min(tail.find(kKernelMagic), tail.size()));
}

}  // namespace

Annotations read_annotations(Bytes image) {
  Annotations result{.rest = as_text(image)};
  if (result.rest.starts_with(kElfMagic)) result.rest = comments_after(image);
  if (result.rest.starts_with(kOpenclMagic))
    result.options = take(result.rest, '\n').substr(kOpenclMagic.size());
  while (result.rest.starts_with(kKernelMagic)) {
    std::string_view line = take(result.rest, '\n').substr(kKernelMagic.size());
    Kernel& kernel = result.kernels.emplace_back(Kernel{.name = std::string(take(line, ' '))});
    while (!line.empty()) {
      kernel.parameters.push_back(read_parameter(take(line, ' ')));
      check_limit(kernel.parameters.size(), limits::kParameters, "the number of parameters");
    }
  }
  std::ranges::sort(result.kernels, {}, &Kernel::name);
  return result;
}

void Annotations::apply(Kernel& kernel) const {
  const auto told = std::ranges::lower_bound(kernels, kernel.name, {}, &Kernel::name);
  if (told == kernels.end() || told->name != kernel.name ||
      told->parameters.size() != kernel.parameters.size()) {
    return;
  }
  for (size_t index = 0; index < kernel.parameters.size(); ++index) {
    Parameter& parameter = kernel.parameters[index];
    const Parameter& more = told->parameters[index];
    if (!more.name.empty()) parameter.name = more.name;
    if (!parameter.size) parameter.size = more.size;
    // PTX has its own types, in which a signed integer, a pointer and an offset all look alike.
    if (more.type != KEEL_VALUE_UNKNOWN || more.kind > KEEL_PARAMETER_VALUE)
      parameter.type = more.type;
    if (parameter.pointee == KEEL_SCALAR_UNKNOWN) parameter.pointee = more.pointee;
    parameter.takes_address_value = more.takes_address_value;
    if (parameter.kind != KEEL_PARAMETER_UNKNOWN) continue;
    parameter.kind = more.kind;
    parameter.pointee_alignment = more.pointee_alignment;
    parameter.takes_local_offset = more.kind == KEEL_PARAMETER_LOCAL && parameter.size == 8;
  }
}

std::string write_annotations(std::span<const Kernel> kernels) {
  std::string lines;
  for (const Kernel& kernel : kernels) {
    lines += base::concat(kKernelMagic, kernel.name);
    for (const Parameter& parameter : kernel.parameters) {
      lines += base::concat(
          ' ', parameter.name, ':', kKinds.at(parameter.kind), ':', parameter.size.value_or(0), ':',
          parameter.pointee_alignment.value_or(0), ':', value_type_word(parameter.type), ':',
          base::kScalarTypes.at(parameter.pointee).name,
          parameter.takes_address_value ? ":address" : "");
    }
    lines += '\n';
  }
  return lines;
}

void add_types_from_ptx(Contents& cubin, Bytes ptx) {
  std::vector<Kernel> told = read_contents(ptx).kernels;
  std::ranges::sort(told, {}, &Kernel::name);
  for (Kernel& kernel : cubin.kernels) {
    const auto twin = std::ranges::lower_bound(told, kernel.name, {}, &Kernel::name);
    if (twin == told.end() || twin->name != kernel.name ||
        !std::ranges::equal(kernel.parameters, twin->parameters, {}, &Parameter::size,
                            &Parameter::size)) {
      continue;
    }
    for (size_t index = 0; index < kernel.parameters.size(); ++index)
      kernel.parameters[index].type = twin->parameters[index].type;
  }
}

std::string push_constant_name(const Parameter& parameter) {
  const std::string_view word = parameter.kind == KEEL_PARAMETER_LOCAL ? "local"
                                : parameter.kind == KEEL_PARAMETER_BUFFER
                                    ? base::kScalarTypes.at(parameter.pointee).name
                                    : value_type_word(parameter.type);
  return base::concat(kNameStart, word, kNameMiddle, parameter.name);
}

void restore_from_push_constant_name(Parameter& parameter) {
  const size_t middle = parameter.name.find(kNameMiddle, kNameStart.size());
  if (!parameter.name.starts_with(kNameStart) || middle == std::string::npos) return;
  const std::string word = parameter.name.substr(kNameStart.size(), middle - kNameStart.size());
  parameter.name.erase(0, middle + kNameMiddle.size());
  parameter.type = value_type_of_word(word);
  parameter.pointee = base::scalar_type_named(word);
  if (word == "local" && parameter.size == 8) {
    parameter.kind = KEEL_PARAMETER_LOCAL;
    parameter.takes_local_offset = true;
  }
}

}  // namespace keel::codeobj
