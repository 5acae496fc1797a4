#include "compiler/llvm_signatures.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "base/text.h"
#include "codeobj/value_types.h"
#include "compiler/llvm_text.h"

namespace keel::compiler {
namespace {

using base::concat;
using View = std::string_view;

std::vector<View> metadata(View ir, View definition, View name) {
  const View id = before(after(definition, concat('!', name, ' ')), " ");
  return id.empty() ? std::vector<View>() : split_list(after(ir, concat('\n', id, " = !{")));
}

struct Extent {
  uint64_t size = 0;  // 0 if it is not known.
  uint64_t alignment = 1;
};

// Of the type that `type` starts with. Clang spells out any padding that is not the natural one.
Extent measure(View ir, View type) {
  if (type.starts_with('%'))
    return measure(ir, after(ir, concat('\n', before(type, " ,)]"), " = type ")));
  const bool packed = type.starts_with("<{");
  if (packed || type.starts_with('{')) {
    Extent whole;
    for (const View member : split_list(after(type, "{"))) {
      const Extent part = measure(ir, member);
      const uint64_t alignment = packed ? 1 : part.alignment;
      whole = {base::round_up(whole.size, alignment) + part.size,
               std::max(whole.alignment, alignment)};
    }
    return {base::round_up(whole.size, whole.alignment), whole.alignment};
  }
  if (type.starts_with('[') || type.starts_with('<')) {
    const Extent element = measure(ir, after(type, " x "));
    const uint64_t size = number_at(type.substr(1)) * element.size;
    return type[0] == '[' ? Extent{size, element.alignment}
                          : Extent{std::bit_ceil(size), std::bit_ceil(size)};
  }
  const uint64_t size = type.starts_with('i')       ? number_at(type.substr(1)) / 8
                        : type.starts_with("half")  ? 2
                        : type.starts_with("float") ? 4
                        : type.starts_with("double") || type.starts_with("ptr") ? 8
                                                                                : 0;
  return {size, std::max<uint64_t>(size, 1)};
}

bool is_aggregate(View type) { return View("<{[%").find(type[0]) != View::npos; }

View string_in(View item) { return before(after(item, "\""), "\""); }

codeobj::Kernel read_signature(View ir, View definition) {
  codeobj::Kernel kernel{.name = std::string(before(after(definition, "@"), "("))};
  const auto declared = parameters_of(definition);
  const auto spaces = metadata(ir, definition, "kernel_arg_addr_space");
  const auto accesses = metadata(ir, definition, "kernel_arg_access_qual");
  const auto types = metadata(ir, definition, "kernel_arg_base_type");
  const auto names = metadata(ir, definition, "kernel_arg_name");
  for (size_t index = 0; index < names.size(); ++index) {
    codeobj::Parameter& parameter = kernel.parameters.emplace_back();
    parameter.name = string_in(names[index]);
    if (string_in(accesses.at(index)) != "none" || string_in(types.at(index)) == "sampler_t") {
      parameter.kind = KEEL_PARAMETER_OPAQUE;
      continue;
    }
    // SPIR's numbers, whatever the target.
    const uint32_t space = number_at(after(spaces.at(index), " "));
    parameter.kind = space == 0   ? KEEL_PARAMETER_VALUE
                     : space == 3 ? KEEL_PARAMETER_LOCAL
                                  : KEEL_PARAMETER_BUFFER;
    parameter.type = codeobj::opencl_value_type(string_in(types.at(index)));
    if (parameter.kind == KEEL_PARAMETER_BUFFER)
      parameter.pointee = codeobj::opencl_pointee(string_in(types.at(index)));
    if (declared.size() != names.size()) continue;
    // AMD's kernels take structs by reference.
    const View by_value =
        after(declared[index], has_word(declared[index], "byref") ? "byref(" : "byval(");
    // They take one with a single member as that member, and mark its name.
    if (!by_value.empty() || is_aggregate(declared[index]) || declared[index].ends_with(".coerce"))
      parameter.type = KEEL_VALUE_COMPOSITE;
    if (parameter.type == KEEL_VALUE_UNKNOWN && declared[index].starts_with('i'))
      parameter.type = KEEL_VALUE_INTEGER;  // An enumeration.
    parameter.size = measure(ir, by_value.empty() ? declared[index] : by_value).size;
    if (space == 3) parameter.pointee_alignment = number_at(after(declared[index], "align "));
  }
  if (const auto size = metadata(ir, definition, "reqd_work_group_size"); size.size() == 3) {
    kernel.workgroup_size = {number_at(after(size[0], " ")), number_at(after(size[1], " ")),
                             number_at(after(size[2], " "))};
  }
  return kernel;
}

}  // namespace

Signatures read_signatures(View ir) {
  Signatures kernels;
  for (View rest = ir; !rest.empty();) {
    const View line = take_line(rest);
    if (defines_kernel(line)) kernels.push_back(read_signature(ir, line));
  }
  return kernels;
}

Signatures read_plain_signatures(View ir) {
  Signatures functions;
  while (!ir.empty()) {
    const View line = take_line(ir);
    const View name = before(after(line, "@"), "(");
    if (!line.starts_with("define ") || !std::ranges::all_of(name, is_word_character)) continue;
    codeobj::Kernel& function = functions.emplace_back(codeobj::Kernel{.name = std::string(name)});
    for (const View declared : parameters_of(line)) {
      codeobj::Parameter& parameter = function.parameters.emplace_back();
      const View type = before(declared, " ");
      const View word = declared.substr(declared.rfind('%') + 1);
      if (!word.empty() && word[0] > '9' && std::ranges::all_of(word, is_word_character))
        parameter.name = word;
      if (type == "half" || type == "float" || type == "double") parameter.type = KEEL_VALUE_FLOAT;
      if (type.starts_with('i')) parameter.type = KEEL_VALUE_INTEGER;
    }
  }
  return functions;
}

}  // namespace keel::compiler
