#include "compiler/llvm_module.h"

#include <algorithm>
#include <bit>

#include "base/failure.h"
#include "compiler/llvm_text.h"

namespace keel::compiler {
namespace {

using base::concat;
using View = std::string_view;

// Calls `visit` with each name that follows an @, with its quotes if it has any.
void for_each_symbol(View line, auto visit) {
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '"') at = std::min(line.find('"', at + 1), line.size() - 1);
    if (line[at] != '@') continue;
    const size_t end = line.substr(at + 1, 1) == "\"" ? line.find('"', at + 2) + 1
                                                      : line.find_first_of("(,) ]}>", at);
    const View name = line.substr(at + 1, end - at - 1);
    visit(name);
    at += name.size();
  }
}

// Replaces outside quotes. Within them, a quote is written as \22.
void replace_in_code(std::string& line, View from, View to) {
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '"') at = std::min(line.find('"', at + 1), line.size() - 1);
    if (line.compare(at, from.size(), from) == 0) line.replace(at, from.size(), to);
  }
}

void make_internal(std::string& definition) {
  View rest = after(definition, "define ");
  while (
      has_word("available_externally dso_local hidden protected internal private linkonce_odr weak",
               before(rest, " "))) {
    rest = after(rest, " ");
  }
  definition = concat("define internal ", rest);
}

// In a kernel's definition or in a call of it, puts an ordinary function in the kernel's place.
void replace_kernel(std::string& line, View kernel, View function) {
  line.replace(line.find('@') + 1, kernel.size(), function);
  for (const View convention : {" amdgpu_kernel ", " ptx_kernel ", " spir_kernel "})
    replace_in_code(line, convention, " ");
}

struct Mangled {
  View name;
  View parameters;
};

Mangled demangle(View symbol) {
  const size_t start = symbol.find_first_not_of("0123456789", 2);
  if (!symbol.starts_with("_Z") || start == 2 || start == View::npos) return {symbol};
  const View name = symbol.substr(start, number_at(symbol.substr(2)));
  return {name, symbol.substr(start + name.size())};
}

// The number of elements in each of libclc's tables of numbers. That of pi is read within bounds.
std::map<View, uint32_t> table_lengths(const std::vector<std::string>& variables) {
  std::map<View, uint32_t> lengths;
  for (const View line : variables) {
    const View name = line.starts_with('@') ? before(line.substr(1), " ") : "";
    if (name.starts_with("TWO_TO_JBY64_EP") ||
        (name.find("_TBL") != View::npos && name != "PIBITS_TBL"))
      lengths[name] = number_at(after(line, " constant ["));
  }
  return lengths;
}

// libclc is written for AMD's GPUs, where neither of these faults. For special inputs it reads past
// the ends of its tables, and drops the result. And it loads the bits of pi from any alignment.
void guard_tables(std::vector<std::string>& lines, const std::map<View, uint32_t>& lengths) {
  bool in_pi = false;
  size_t count = 0;
  for (std::string& line : lines) {
    in_pi |= line.find("addrspace(4) @PIBITS_TBL") != View::npos;
    if (in_pi && line.find("load <4 x i32>, ptr addrspace(4)") != View::npos)
      replace_all(line, "align 16", "align 1");
    const View table = before(after(line, "ptr addrspace(4) @"), ",");
    const View index = before(after(line, ", i64 %"), ",");
    if (!has_word(line, "getelementptr") || !lengths.contains(table) || index.empty()) continue;
    const uint32_t length = lengths.at(table);
    const std::string name = concat("%keel.index.", ++count);
    const std::string guard =
        concat("  ", name, ".fits = icmp ult i64 %", index, ", ", length, "\n  ", name,
               " = select i1 ", name, ".fits, i64 %", index, ", i64 0\n");
    line.replace(index.data() - line.data() - 1, index.size() + 1, name);
    line.insert(0, guard);
  }
}

// A line that gives `name` the value, in a way that the compiler for AMD's GPUs cannot see through.
std::string hide_value(View name, View type, View value) {
  return concat("  ", name, " = call ", type, " asm \"\", \"=v,0\"(", type, ' ', value,
                ") memory(none) nounwind willreturn\n");
}

// LLVM 19 divides in fewer bits on AMD's GPUs if both numbers have many equal top bits, even if
// those are the ones of a large unsigned number. Empty assembly keeps it from knowing the
// dividend's.
void hide_unsigned_dividends(std::vector<std::string>& lines) {
  size_t count = 0;
  for (std::string& line : lines) {
    const View operation = line.starts_with("  %") ? after(line, " = ") : "";
    if (!operation.starts_with("udiv ") && !operation.starts_with("urem ")) continue;
    const View operands = after(operation, " ");
    const View type =
        operands.substr(0, operands.starts_with('<') ? operands.find('>') + 1 : operands.find(' '));
    if (!has_word(type, "i32") && !has_word(type, "i64")) continue;
    const View dividend = split_list(operands.substr(type.size() + 1)).at(0);
    // A constant divisor becomes a shift, or with 32 bits a product.
    const uint32_t divisor =
        number_at(operands.substr(dividend.data() - operands.data() + dividend.size() + 2));
    if (type == "i32" ? divisor > 0 : std::has_single_bit(divisor)) continue;
    const std::string name = concat("%keel.dividend.", ++count);
    const std::string hiding = hide_value(name, type, dividend);
    line.replace(dividend.data() - line.data(), dividend.size(), name);
    line.insert(0, hiding);
  }
}

// LLVM 19 makes one instruction of a product and its rounding to half, which adds +0 and so loses
// the sign of a product that is -0. Empty assembly keeps the two apart.
void hide_floats_before_rounding(std::vector<std::string>& lines) {
  size_t count = 0;
  for (std::string& line : lines) {
    const View operation = line.starts_with("  %") ? after(line, " = ") : "";
    if (!operation.starts_with("fptrunc ")) continue;
    const size_t value_start = operation.find(" %");
    const size_t value_end = operation.rfind(" to ");
    if (value_start >= value_end || !has_word(before(operation.substr(value_end), ">,"), "half"))
      continue;
    const View before_value = operation.substr(0, value_start);
    const View type = before_value.substr(
        before_value.ends_with('>') ? before_value.rfind('<') : before_value.rfind(' ') + 1);
    if (type.find("float") == View::npos) continue;
    const View value = operation.substr(value_start + 1, value_end - value_start - 1);
    const std::string name = concat("%keel.unrounded.", ++count);
    const std::string hiding = hide_value(name, type, value);
    line.replace(value.data() - line.data(), value.size(), name);
    line.insert(0, hiding);
  }
}

}  // namespace

LlvmModule::LlvmModule(View ir) {
  while (!ir.empty()) {
    const View line = take_line(ir);
    const bool defines = line.starts_with("define ");
    if (!defines && !line.starts_with("declare ")) {
      other_lines_.emplace_back(line);
      if (order_.empty()) functions_start_ = other_lines_.size();
      continue;
    }
    std::string name;
    for_each_symbol(line, [&](View symbol) { name = name.empty() ? symbol : name; });
    std::vector<std::string>& lines = functions_[order_.emplace_back(name)].lines;
    lines.emplace_back(line);
    while (defines && !ir.empty() && lines.back() != "}") lines.emplace_back(take_line(ir));
  }
}

Names LlvmModule::names() const {
  Names names;
  for (const auto& [symbol, function] : functions_) {
    if (function.lines.size() > 1) {
      names.defined.insert(symbol);
      continue;
    }
    const auto [name, parameters] = demangle(symbol);
    names.used.emplace(name);
    if (parameters.find("Dh") != View::npos) names.used.emplace(kHalfExtension);
  }
  return names;
}

std::set<std::string> LlvmModule::reachable_from(Strings roots) const {
  std::set<std::string> reached;
  while (!roots.empty()) {
    const auto found = functions_.find(roots.back());
    roots.pop_back();
    if (found == functions_.end() || !reached.insert(found->first).second) continue;
    for (const std::string& line : found->second.lines)
      for_each_symbol(line, [&](View symbol) { roots.emplace_back(symbol); });
  }
  return reached;
}

void LlvmModule::link_to_library(const Names& source) {
  const auto in_library = [&](View symbol) {
    const auto [name, parameters] = demangle(symbol);
    const std::string own =
        concat("_Z", kBuiltinPrefix.size() + name.size(), kBuiltinPrefix, name, parameters);
    return functions_.contains(own) && !source.defined.contains(symbol) ? own : concat(symbol);
  };
  Strings roots;
  for (auto& [name, function] : functions_) {
    function.is_from_source = source.defined.contains(name);
    for (std::string& line : std::span(function.lines).subspan(1)) {
      if (!function.is_from_source) break;
      std::string linked;
      size_t copied = 0;
      for_each_symbol(line, [&](View symbol) {
        const size_t start = symbol.data() - line.data();
        linked += line.substr(copied, start - copied) + in_library(symbol);
        copied = start + symbol.size();
      });
      line = linked + line.substr(copied);
    }
    // Only kernels are called from outside. In OpenCL C, an `inline` function has no other
    // definition.
    if (defines_kernel(function.lines[0])) {
      roots.push_back(name);
    } else if (function.lines.size() > 1) {
      make_internal(function.lines[0]);
    }
  }
  for (const std::string& line : other_lines_)
    for_each_symbol(line, [&](View symbol) { roots.emplace_back(symbol); });
  const std::set<std::string> reached = reachable_from(std::move(roots));
  std::erase_if(functions_, [&](const auto& entry) { return !reached.contains(entry.first); });
}

Strings LlvmModule::undefined() const {
  Strings missing;
  for (const std::string& name : names().used) {
    if (!name.starts_with("llvm.") && name != kServicesFunction && name != kHalfExtension)
      missing.push_back(name);
  }
  return missing;
}

bool LlvmModule::needs_services(const std::string& function) const {
  return functions_.contains(concat(kServicesFunction)) &&
         reachable_from({function}).contains(concat(kServicesFunction));
}

// A kernel's body has the kernel's attributes, which on CUDA forbid inlining.
void LlvmModule::always_inline(std::string& definition) {
  const size_t group = definition.rfind(" #");
  const std::string attributes = concat("attributes #", number_at(&definition[group + 2]), ' ');
  definition.insert(group, " alwaysinline");
  for (std::string& line : other_lines_) {
    if (!line.starts_with(attributes)) continue;
    for (const View barrier : {" noinline ", " optnone "}) replace_in_code(line, barrier, " ");
  }
}

// The kernel keeps its metadata, and the function gets its debug information.
void LlvmModule::move_body(const std::string& kernel, const std::string& body) {
  Function& wrapper = functions_.at(kernel);
  std::string& definition = (functions_[order_.emplace_back(body)] = wrapper).lines[0];
  definition.replace(definition.find(" !kernel_arg_addr_space"), View::npos, " {");
  replace_kernel(definition, kernel, body);
  make_internal(definition);
  always_inline(definition);

  std::string header = wrapper.lines[0];
  if (const View debug_info = before(after(header, " !dbg "), " "); !debug_info.empty())
    replace_in_code(header, concat(" !dbg ", debug_info), "");
  wrapper.lines = {header,
                   "keel.entry:", concat("  call void @", body, '(', parameter_list(header), ')'),
                   "  ret void", "}"};
}

void LlvmModule::make_kernels_callable() {
  std::map<std::string, std::string> bodies;  // By kernel.
  for (auto& [name, function] : functions_) {
    if (name.starts_with("__clang_ocl_kern_imp_")) always_inline(function.lines[0]);
    for (std::string& line : std::span(function.lines).subspan(1)) {
      if (!line.starts_with("  call ")) continue;
      const auto callee = functions_.find(concat(before(after(line, " void @"), "(")));
      if (callee == functions_.end() || !defines_kernel(callee->second.lines[0])) continue;
      const auto body = bodies.emplace(callee->first, concat("keel.body.", bodies.size())).first;
      replace_kernel(line, callee->first, body->second);
    }
  }
  for (const auto& [kernel, body] : bodies) move_body(kernel, body);
}

void LlvmModule::change_parameters(const std::string& kernel, const Strings& list,
                                   const std::string& prologue) {
  std::vector<std::string>& lines = functions_.at(kernel).lines;
  const View old = parameter_list(lines[0]);
  lines[0].replace(old.data() - lines[0].data(), old.size(), base::join(list));
  lines.insert(lines.begin() + 2, prologue);  // After the entry's label.
}

// Functions find the parameter in local memory, where each work-item has put the same value.
void LlvmModule::pass_services(Signatures& kernels) {
  constexpr View kSlot = "ptr addrspace(3) @keel.services";
  const auto accessor = functions_.find(concat(kServicesFunction));
  if (accessor == functions_.end()) return;
  for (codeobj::Kernel& kernel : kernels) {
    if (!needs_services(kernel.name)) continue;
    const std::vector<View> declared = parameters_of(functions_.at(kernel.name).lines[0]);
    Strings list(declared.begin(), declared.end());
    const size_t count = kernel.parameters.size();
    add_services_parameter(kernel);
    if (kernel.parameters.size() > count)
      list.push_back(concat("ptr addrspace(1) %", kServicesParameter));
    change_parameters(
        kernel.name, list,
        concat("  store ptr addrspace(1) %", kernel.parameters.back().name, ", ", kSlot));
  }
  accessor->second.lines = {
      "@keel.services = internal addrspace(3) global ptr addrspace(1) undef",
      concat("define internal ptr addrspace(1) @", kServicesFunction, "() alwaysinline {"),
      concat("  %services = load ptr addrspace(1), ", kSlot), "  ret ptr addrspace(1) %services",
      "}"};
}

void LlvmModule::adapt_to_cuda() {
  uint32_t alignment = 0;
  const std::map<View, uint32_t> lengths = table_lengths(other_lines_);
  for (auto& [name, function] : functions_) {
    if (!function.is_from_source) guard_tables(function.lines, lengths);
    for (std::string& line : function.lines)
      replace_in_code(line, " addrspace(4)", " addrspace(1)");
    if (!defines_kernel(function.lines[0])) continue;
    Strings list;
    std::string pointers;
    for (const View parameter : parameters_of(function.lines[0])) {
      list.emplace_back(parameter);
      if (!parameter.starts_with("ptr addrspace(3)")) continue;
      const View pointer = parameter.substr(parameter.rfind('%'));
      const std::string offset = concat("%keel.offset.", list.size());
      alignment = std::max({alignment, 16u, number_at(after(parameter, "align "))});
      list.back() = "i64 " + offset;
      pointers += concat("  ", pointer, " = getelementptr i8, ptr addrspace(3) @keel_local, i64 ",
                         offset, '\n');
    }
    if (!pointers.empty()) change_parameters(name, list, pointers);
  }
  for (std::string& line : other_lines_) replace_in_code(line, " addrspace(4)", " addrspace(1)");
  if (alignment > 0)
    other_lines_.push_back(
        concat("@keel_local = external addrspace(3) global [0 x i8], align ", alignment));
}

// AMD's GPUs let a stack run on into that of the next wave. So where calls can nest without a
// bound, each function first compares the top of the stack with the size in the dispatch packet.
void LlvmModule::check_unbounded_stacks() {
  Strings roots;
  const auto note_if_function = [&](View symbol) {
    const auto found = functions_.find(concat(symbol));
    if (found != functions_.end() && found->second.lines.size() > 1 &&
        found->second.lines[0].find(" amdgpu_kernel ") == View::npos) {
      roots.emplace_back(symbol);
    }
  };
  for (const std::string& line : other_lines_) {
    if (line.starts_with('@') && !line.starts_with("@llvm."))
      for_each_symbol(line, note_if_function);
  }
  // Those whose address is taken, and one in each circle of calls.
  std::map<std::string, bool> is_in_chain;  // For each function that has been visited.
  const auto visit = [&](const auto& self, const std::string& name) -> void {
    const auto function = functions_.find(name);
    if (function == functions_.end()) return;
    const auto [entry, is_new] = is_in_chain.emplace(name, true);
    if (!is_new && entry->second) roots.push_back(name);
    if (!is_new) return;
    for (const std::string& line : std::span(function->second.lines).subspan(1)) {
      for_each_symbol(line, [&](View symbol) {
        symbol.data()[symbol.size()] == '(' ? self(self, concat(symbol)) : note_if_function(symbol);
      });
    }
    entry->second = false;
  };
  for (const std::string& name : order_) visit(visit, name);
  if (roots.empty()) return;

  for (const std::string& name : reachable_from(std::move(roots))) {
    std::vector<std::string>& lines = functions_.at(name).lines;
    if (lines.size() < 3) continue;
    const bool has_label = !lines[1].starts_with(' ');
    lines.insert(lines.begin() + 1 + has_label, "  call void @keel.check_stack()");
  }
  const auto add = [&](const std::string& name, std::string text) {
    if (functions_.try_emplace(name, Function{{std::move(text)}}).second &&
        !std::ranges::count(order_, name))
      order_.push_back(name);
  };
  add("llvm.trap", "declare void @llvm.trap()");
  add("llvm.amdgcn.dispatch.ptr", "declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()");
  // The margin is a variable, so that the compiler counts it where it can bound the stack after
  // all.
  add("keel.check_stack", R"(define internal void @keel.check_stack() noinline nounwind {
  %top = alloca [128 x i8], addrspace(5)
  %used = ptrtoint ptr addrspace(5) %top to i32
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %field = getelementptr i8, ptr addrspace(4) %packet, i64 24
  %size = load i32, ptr addrspace(4) %field
  %wanted = add i32 %used, 128
  %fits = icmp ule i32 %wanted, %size
  br i1 %fits, label %done, label %overflow
overflow:
  call void @llvm.trap()
  unreachable
done:
  ret void
})");
  for (std::string& line : other_lines_) {
    if (!line.starts_with("attributes #")) continue;
    replace_all(line, " \"amdgpu-no-dispatch-ptr\"", "");
    replace_all(line, " norecurse", "");  // Clang says so of all OpenCL C.
  }
}

void LlvmModule::safeguard_for_amd() {
  check_unbounded_stacks();
  for (auto& [name, function] : functions_) hide_floats_before_rounding(function.lines);
}

void LlvmModule::adapt_to_amd(View code_object_version) {
  safeguard_for_amd();
  constexpr View kFlag = "_code_object_version\", i32 ";
  for (auto& [name, function] : functions_) {
    if (function.is_from_source) hide_unsigned_dividends(function.lines);
  }
  for (std::string& line : other_lines_) {
    // Clang stops OpenCL kernels at 256 work-items, where the hardware and the other targets go on.
    if (line.starts_with("attributes #"))
      replace_all(line, "flat-work-group-size\"=\"1,256\"", "flat-work-group-size\"=\"1,1024\"");
    // libclc links only into a module of clang's default version.
    if (const size_t flag = line.find(kFlag); line.starts_with('!') && flag != View::npos)
      line.replace(flag + kFlag.size(), 1, code_object_version);
  }
}

std::string LlvmModule::text() const {
  std::string all;
  const auto add = [&](std::span<const std::string> lines) {
    for (const std::string& line : lines) all.append(line) += '\n';
  };
  add(std::span(other_lines_).first(functions_start_));
  for (const std::string& name : order_) {
    if (const auto found = functions_.find(name); found != functions_.end())
      add(found->second.lines);
  }
  add(std::span(other_lines_).subspan(functions_start_));
  return all;
}

}  // namespace keel::compiler
