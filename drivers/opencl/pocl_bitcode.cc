#include "drivers/opencl/pocl_bitcode.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/arithmetic.h"
#include "base/failure.h"
#include "drivers/opencl/pocl_barriers.h"

namespace keel::opencl {
namespace {

using namespace driver::llvm_api;

// On each kernel of a mended program. It stays in the program's binary.
constexpr std::string_view kNameAttribute = "keel-name";

// PoCL names a folder and a file in it after each kernel.
bool suits_a_file(std::string_view name) {
  return name.size() <= 128 && std::ranges::all_of(name, [](unsigned char letter) {
           return std::isalnum(letter) || letter == '_';
         });
}

}  // namespace

PoclBitcode::PoclBitcode(const driver::llvm_api::Api& llvm, const std::string& bytes,
                         const std::vector<std::string>& kernels)
    : llvm_(llvm),
      context_(llvm.ContextCreate(), llvm.ContextDispose),
      builder_(llvm.CreateBuilderInContext(context_.get()), llvm.DisposeBuilder) {
  // By default LLVM prints a warning, and ends the process at an error.
  llvm.ContextSetDiagnosticHandler(context_.get(), [](void*, void*) {}, nullptr);
  OpaqueBuffer* buffer = llvm.CreateMemoryBufferWithMemoryRange(bytes.data(), bytes.size(), "", 0);
  const bool failed = llvm.ParseBitcodeInContext2(context_.get(), buffer, &module_);
  llvm.DisposeMemoryBuffer(buffer);
  if (failed) base::fail(KEEL_ERROR_BAD_CODE_OBJECT, "PoCL's bitcode of the program is damaged");
  for (const std::string& name : kernels) {
    if (!kernels_.emplace_back(llvm.GetNamedFunction(module_, name.c_str())))
      base::fail(KEEL_ERROR_BAD_CODE_OBJECT, "PoCL's bitcode of the program lacks ", name);
  }
}

std::string PoclBitcode::mend(bool optimise, bool reshape) {
  if (kernels_.empty() || original_name(kernels_[0])) return "";
  for (Value kernel : kernels_) {
    const std::string_view name = llvm_.name(kernel);
    llvm_.AddAttributeAtIndex(
        kernel, kFunctionAttributes,
        llvm_.CreateStringAttribute(context_.get(), kNameAttribute.data(), kNameAttribute.size(),
                                    name.data(), name.size()));
  }
  if (optimise) allow_optimising();
  bool changed = optimise;
  if (reshape) changed |= reshape_barriers();
  changed |= guard_divisions();
  changed |= shorten_names();
  return changed ? write() : "";
}

// PoCL's own get_local_id and its kin must stay calls, since it looks for them later. So must the
// function that stands in for printf's buffer.
void PoclBitcode::allow_optimising() {
  for (Value function : llvm_.functions(module_)) {
    const std::string_view name = llvm_.name(function);
    if (name.starts_with("_Z") && name.find("get_") != name.npos) continue;
    if (name.starts_with("pocl_printf_alloc")) continue;
    remove_attribute(function, "optnone");
    remove_attribute(function, "noinline");
  }
  run_passes("function(sroa)");
}

// The functions that hold a barrier, or call one that does.
std::set<Value> PoclBitcode::reaching_barriers() const {
  std::set<Value> found;
  const auto reaches_one = [&](Value function) {
    for (Value instruction : llvm_.instructions(function)) {
      Value callee = llvm_.callee(instruction);
      if (callee && (found.contains(callee) || llvm_.name(callee) == kPoclBarrier)) return true;
    }
    return false;
  };
  for (bool grows = llvm_.GetNamedFunction(module_, kPoclBarrier); std::exchange(grows, false);) {
    for (Value function : llvm_.functions(module_)) {
      if (!found.contains(function) && reaches_one(function)) grows = found.insert(function).second;
    }
  }
  return found;
}

bool PoclBitcode::reshape_barriers() {
  const std::set<Value> functions = reaching_barriers();
  if (functions.empty()) return false;
  for (Value function : functions) {
    remove_attribute(function, "optnone");
    remove_attribute(function, "noinline");
    llvm_.AddAttributeAtIndex(
        function, kFunctionAttributes,
        llvm_.CreateEnumAttribute(context_.get(), attribute_kind("alwaysinline"), 0));
  }
  run_passes("always-inline,function(sroa,reg2mem)");
  std::vector<BarrierLoop> loops;
  for (Value kernel : kernels_) {
    remove_attribute(kernel, "alwaysinline");
    if (functions.contains(kernel))
      loops.emplace_back(llvm_, context_.get(), module_, builder_.get(), kernel).split_blocks();
  }
  run_passes("function(reg2mem)");
  for (BarrierLoop& loop : loops) loop.join_blocks();
  // A step may start in the middle of a loop, and PoCL crashes on a loop that has two entries.
  // LLVM 19 renamed the pass that must come first.
  if (!try_passes("function(lowerswitch)")) run_passes("function(lower-switch)");
  run_passes("function(fix-irreducible,mem2reg)");
  return true;
}

// OpenCL gives these divisions an unspecified value. PoCL leaves them to a handler of SIGFPE, which
// is the program's signal and not PoCL's to take.
bool PoclBitcode::guard_divisions() {
  Builder builder = builder_.get();
  bool changed = false;
  for (Value function : llvm_.functions(module_)) {
    for (Value division : llvm_.instructions(function)) {
      const Opcode opcode = llvm_.GetInstructionOpcode(division);
      const bool is_signed = opcode == kSignedDivide || opcode == kSignedRemainder;
      if (!is_signed && opcode != kUnsignedDivide && opcode != kUnsignedRemainder) continue;
      Value dividend = llvm_.GetOperand(division, 0);
      Value divisor = llvm_.GetOperand(division, 1);
      Value minus_one = llvm_.ConstAllOnes(llvm_.TypeOf(divisor));
      llvm_.PositionBuilderBefore(builder, division);
      const auto equal = [&](Value a, Value b) {
        return llvm_.BuildICmp(builder, kEqual, a, b, "");
      };
      // The builder folds constants, so a constant divisor that is safe gives `never`.
      Value traps = equal(divisor, llvm_.ConstNull(llvm_.TypeOf(divisor)));
      Value never = llvm_.ConstNull(llvm_.TypeOf(traps));
      if (Value negates = is_signed ? equal(divisor, minus_one) : never; negates != never) {
        // Only 0 and the least number are their own negatives.
        Value overflows = equal(dividend, llvm_.BuildNeg(builder, dividend, ""));
        traps = llvm_.BuildOr(builder, traps, llvm_.BuildAnd(builder, negates, overflows, ""), "");
      }
      if (traps == never) continue;
      Value one = llvm_.BuildNeg(builder, minus_one, "");
      llvm_.SetOperand(division, 1, llvm_.BuildSelect(builder, traps, one, divisor, ""));
      changed = true;
    }
  }
  return changed;
}

bool PoclBitcode::shorten_names() {
  bool changed = false;
  for (size_t index = 0; index < kernels_.size(); ++index) {
    const size_t length = llvm_.name(kernels_[index]).size();
    if (suits_a_file(llvm_.name(kernels_[index]))) continue;
    std::string name = base::concat("keel_kernel_", index);
    while (llvm_.GetNamedFunction(module_, name.c_str())) name += '_';
    for (Value variable : local_variables(kernels_[index])) {
      const std::string renamed = base::concat(name, llvm_.name(variable).substr(length));
      llvm_.SetValueName2(variable, renamed.data(), renamed.size());
    }
    llvm_.SetValueName2(kernels_[index], name.data(), name.size());
    changed = true;
  }
  return changed;
}

bool PoclBitcode::try_passes(const char* passes) {
  PassOptions options = llvm_.CreatePassBuilderOptions();
  Error error = llvm_.RunPasses(module_, passes, nullptr, options);
  llvm_.DisposePassBuilderOptions(options);
  if (error) llvm_.ConsumeError(error);
  return !error;
}

void PoclBitcode::run_passes(const char* passes) {
  if (!try_passes(passes))
    base::fail(KEEL_ERROR_INTERNAL, "PoCL's LLVM cannot run the passes ", passes);
}

std::string PoclBitcode::write() const {
  constexpr int kOnlyReport = 2;
  if (llvm_.VerifyModule(module_, kOnlyReport, nullptr))
    base::fail(KEEL_ERROR_INTERNAL, "the program is not valid after Keel has mended it for PoCL");
  const std::unique_ptr<OpaqueBuffer, void (*)(OpaqueBuffer*)> buffer(
      llvm_.WriteBitcodeToMemoryBuffer(module_), llvm_.DisposeMemoryBuffer);
  return {llvm_.GetBufferStart(buffer.get()), llvm_.GetBufferSize(buffer.get())};
}

std::vector<PoclKernel> PoclBitcode::kernels() const {
  StackSizes known;
  std::vector<PoclKernel> all;
  for (Value function : kernels_) {
    PoclKernel& kernel = all.emplace_back();
    kernel.name_in_pocl = llvm_.name(function);
    kernel.name = original_name(function).value_or(kernel.name_in_pocl);
    for (Value variable : local_variables(function)) {
      uint64_t& sum = llvm_.name(variable).ends_with(kRoundVariable) ? kernel.added_local_bytes
                                                                     : kernel.local_bytes;
      sum = base::saturating_add(sum, size_of(llvm_.GlobalGetValueType(variable)));
    }
    kernel.private_bytes = stack_bytes(function, known);
  }
  return all;
}

// PoCL knows them by their names, which are "KERNEL.VARIABLE".
std::vector<Value> PoclBitcode::local_variables(Value kernel) const {
  const std::string_view owner = llvm_.name(kernel);
  std::vector<Value> variables;
  for (Value variable : llvm_.globals(module_)) {
    const std::string_view name = llvm_.name(variable);
    if (!llvm_.IsGlobalConstant(variable) && name.starts_with(owner) &&
        name.substr(owner.size()).starts_with('.'))
      variables.push_back(variable);
  }
  return variables;
}

uint64_t PoclBitcode::size_of(Type type) const {
  return llvm_.ABISizeOfType(llvm_.GetModuleDataLayout(module_), type);
}

// The function's own variables, and those of the deepest chain of calls from it.
uint64_t PoclBitcode::stack_bytes(Value function, StackSizes& known) const {
  const auto [entry, is_new] = known.try_emplace(function);
  if (entry->second) return *entry->second;
  // PoCL 3.1 would follow the calls until its own stack ran out.
  if (!is_new) {
    base::fail(KEEL_ERROR_COMPILE_FAILED, llvm_.name(function),
               " calls itself, and OpenCL does not allow recursion");
  }
  uint64_t own = 0;
  uint64_t of_callees = 0;
  for (Value instruction : llvm_.instructions(function)) {
    if (Value callee = llvm_.callee(instruction))
      of_callees = std::max(of_callees, stack_bytes(callee, known));
    if (llvm_.GetInstructionOpcode(instruction) != kAlloca) continue;
    Value count = llvm_.IsAConstantInt(llvm_.GetOperand(instruction, 0));
    own = base::saturating_add(
        own, base::saturating_multiply(size_of(llvm_.GetAllocatedType(instruction)),
                                       count ? llvm_.ConstIntGetZExtValue(count) : 1));
  }
  return entry->second.emplace(base::saturating_add(own, of_callees));
}

unsigned PoclBitcode::attribute_kind(std::string_view name) const {
  return llvm_.GetEnumAttributeKindForName(name.data(), name.size());
}

void PoclBitcode::remove_attribute(Value function, std::string_view name) {
  llvm_.RemoveEnumAttributeAtIndex(function, kFunctionAttributes, attribute_kind(name));
}

std::optional<std::string> PoclBitcode::original_name(Value kernel) const {
  Attribute attribute = llvm_.GetStringAttributeAtIndex(
      kernel, kFunctionAttributes, kNameAttribute.data(), kNameAttribute.size());
  if (!attribute) return std::nullopt;
  unsigned size = 0;
  const char* text = llvm_.GetStringAttributeValue(attribute, &size);
  return std::string(text, size);
}

}  // namespace keel::opencl
