#include "codeobj/annotations.h"

#include <algorithm>
#include <charconv>

#include "codeobj/bytes.h"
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
  return parameter;
}

}  // namespace

Annotations read_annotations(Bytes image) {
  Annotations result{.rest = as_text(image)};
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
    if (parameter.kind != KEEL_PARAMETER_UNKNOWN) continue;
    parameter.kind = more.kind;
    parameter.pointee_alignment = more.pointee_alignment;
    parameter.takes_local_offset = more.kind == KEEL_PARAMETER_LOCAL && parameter.size == 8;
  }
}

std::string write_annotation(const Kernel& kernel) {
  std::string line = base::concat(kKernelMagic, kernel.name);
  for (const Parameter& parameter : kernel.parameters) {
    line += base::concat(' ', parameter.name, ':', kKinds.at(parameter.kind), ':',
                         parameter.size.value_or(0), ':', parameter.pointee_alignment.value_or(0),
                         ':', value_type_word(parameter.type));
  }
  return line + '\n';
}

std::string push_constant_name(const Parameter& parameter) {
  const bool local = parameter.kind == KEEL_PARAMETER_LOCAL;
  return base::concat(kNameStart, local ? "local" : value_type_word(parameter.type), kNameMiddle,
                      parameter.name);
}

void restore_from_push_constant_name(Parameter& parameter) {
  const size_t middle = parameter.name.find(kNameMiddle, kNameStart.size());
  if (!parameter.name.starts_with(kNameStart) || middle == std::string::npos) return;
  const std::string word = parameter.name.substr(kNameStart.size(), middle - kNameStart.size());
  parameter.name.erase(0, middle + kNameMiddle.size());
  parameter.type = value_type_of_word(word);
  if (word == "local" && parameter.size == 8) {
    parameter.kind = KEEL_PARAMETER_LOCAL;
    parameter.takes_local_offset = true;
  }
}

}  // namespace keel::codeobj
