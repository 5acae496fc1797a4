#include "compiler/llvm_ir.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/arithmetic.h"
#include "base/failure.h"
#include "codeobj/value_types.h"

namespace keel::compiler {
namespace {

using base::concat;
using View = std::string_view;

// What follows the first `mark`, or nothing.
View after(View text, View mark) {
  const size_t found = text.find(mark);
  return found == View::npos ? View() : text.substr(found + mark.size());
}

View before(View text, View marks) { return text.substr(0, text.find_first_of(marks)); }

uint32_t number_at(View text) {
  uint32_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

// The items of the list whose opening bracket `text` follows.
std::vector<View> split_list(View text) {
  std::vector<View> items;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < text.size() && depth >= 0; ++at) {
    if (text[at] == '"') at = std::min(text.find('"', at + 1), text.size() - 1);
    depth +=
        (View("([{<").find(text[at]) != View::npos) - (View(")]}>").find(text[at]) != View::npos);
    if (depth >= 0 && (depth > 0 || text[at] != ',')) continue;
    start = text.find_first_not_of(' ', start);
    if (start < at) items.push_back(text.substr(start, at - start));
    start = at + 1;
  }
  return items;
}

bool defines_kernel(View line) {
  return line.starts_with("define ") && line.find("!kernel_arg_addr_space") != View::npos;
}

std::vector<View> parameters_of(View definition) {
  return split_list(after(after(definition, "@"), "("));
}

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

// A caller would pass pointers where the kernel now takes offsets.
void refuse_calls_of(View ir, View kernel) {
  const std::string mention = concat('@', kernel, '(');
  if (after(ir, mention).find(mention) == View::npos) return;
  base::fail(KEEL_ERROR_COMPILE_FAILED, "on CUDA, the kernel ", kernel,
             " cannot be called, since it takes local memory. Move its body into a function.");
}

}  // namespace

Signatures read_signatures(View ir) {
  Signatures kernels;
  for (View rest = ir; !rest.empty();) {
    const View line = take_line(rest);
    // From version 21 on, clang also gives each kernel a twin for other kernels to call.
    if (defines_kernel(line) && line.find("@__clang_ocl_kern_imp_") == View::npos)
      kernels.push_back(read_signature(ir, line));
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

Strings undefined_functions(View ir) {
  Strings names;
  while (!ir.empty()) {
    const View line = take_line(ir);
    View name = before(after(line, "@"), "(");
    if (!line.starts_with("declare ") || name.starts_with("llvm.") || name == "vprintf") continue;
    if (name.starts_with("_Z"))
      name = name.substr(name.find_first_not_of("0123456789", 2), number_at(name.substr(2)));
    if (std::ranges::count(names, name) == 0) names.emplace_back(name);
  }
  return names;
}

namespace {

// libclc is written for AMD's GPUs, where neither of these faults. For special inputs it reads past
// the ends of its tables, and drops the result. And it loads the bits of pi from any alignment.
std::string guard_tables(View ir) {
  std::string guarded;
  bool in_pi = false;
  for (View rest = ir; !rest.empty();) {
    std::string line(take_line(rest));
    in_pi = line != "}" && (in_pi || line.find("addrspace(4) @PIBITS_TBL") != View::npos);
    if (in_pi && line.find("load <4 x i32>, ptr addrspace(4)") != View::npos)
      replace_all(line, "align 16", "align 1");
    const View table = before(after(line, "ptr addrspace(4) @"), ",");
    const uint32_t length = number_at(after(line, "= getelementptr inbounds ["));
    const View index = before(after(line, ", i64 0, i64 %"), ",");
    if (length > 0 && !index.empty() &&
        (table.find("_TBL") != View::npos || table == "TWO_TO_JBY64_EP")) {
      const std::string name = concat("%keel.index.", guarded.size());
      guarded += concat("  ", name, " = call i64 @llvm.umin.i64(i64 %", index, ", i64 ", length - 1,
                        ")\n");
      line.replace(index.data() - line.data() - 1, index.size() + 1, name);
    }
    guarded += line + '\n';
  }
  if (guarded.find("%keel.index.") != View::npos && ir.find("@llvm.umin.i64") == View::npos) {
    guarded += "declare i64 @llvm.umin.i64(i64, i64)\n";
  }
  return guarded;
}

}  // namespace

std::string adapt_to_cuda(std::string ir) {
  ir = guard_tables(ir);
  replace_all(ir, " addrspace(4)", " addrspace(1)");
  std::string adapted;
  uint32_t alignment = 0;
  for (View rest = ir; !rest.empty();) {
    const View line = take_line(rest);
    std::string definition(line);
    std::string pointers;
    for (const View parameter : defines_kernel(line) ? parameters_of(line) : std::vector<View>()) {
      if (!parameter.starts_with("ptr addrspace(3)")) continue;
      const View name = parameter.substr(parameter.rfind('%'));
      alignment = std::max({alignment, 16u, number_at(after(parameter, "align "))});
      definition.replace(definition.find(parameter), parameter.size(),
                         concat("i64 ", name, ".offset"));
      pointers += concat("  ", name, " = getelementptr i8, ptr addrspace(3) @keel_local, i64 ",
                         name, ".offset\n");
    }
    if (!pointers.empty()) refuse_calls_of(ir, before(after(line, "@"), "("));
    adapted += definition + '\n';
    if (!pointers.empty())
      adapted += concat(take_line(rest), '\n', pointers);  // The entry's label.
  }
  if (alignment > 0)
    adapted +=
        concat("@keel_local = external addrspace(3) global [0 x i8], align ", alignment, '\n');
  return adapted;
}

}  // namespace keel::compiler
