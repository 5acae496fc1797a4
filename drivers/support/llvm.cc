#include "drivers/support/llvm.h"

#include "base/shared_library.h"

namespace keel::driver::llvm {
namespace {

template <typename T>
std::vector<T> list(T first, T (*next)(T)) {
  std::vector<T> items;
  for (T item = first; item; item = next(item)) items.push_back(item);
  return items;
}

}  // namespace

// A search of the vendor's library goes on through those that it needs.
std::optional<Api> Api::of(const base::LoadedLibrary& vendor) {
  const base::SharedLibrary library(vendor.path, "");
  Api api{};
#define KEEL_FIND(name, ...) \
  api.name = reinterpret_cast<decltype(api.name)>(library.find("LLVM" #name));
  KEEL_LLVM_FUNCTIONS(KEEL_FIND)
  KEEL_LLVM_NEWER_FUNCTIONS(KEEL_FIND)
#undef KEEL_FIND
#define KEEL_IS_FOUND(name, ...) &&api.name
  const bool complete = true KEEL_LLVM_FUNCTIONS(KEEL_IS_FOUND);
#undef KEEL_IS_FOUND
  return complete ? std::optional(api) : std::nullopt;
}

std::string_view Api::name(Value value) const {
  size_t size = 0;
  const char* text = GetValueName2(value, &size);
  return {text, size};
}

std::vector<Value> Api::functions(Module module) const {
  return list(GetFirstFunction(module), GetNextFunction);
}

std::vector<Value> Api::globals(Module module) const {
  return list(GetFirstGlobal(module), GetNextGlobal);
}

std::vector<Block> Api::blocks(Value function) const {
  return list(GetFirstBasicBlock(function), GetNextBasicBlock);
}

std::vector<Value> Api::instructions(Block block) const {
  return list(GetFirstInstruction(block), GetNextInstruction);
}

std::vector<Value> Api::instructions(Value function) const {
  std::vector<Value> all;
  for (Block block : blocks(function)) {
    for (Value instruction : instructions(block)) all.push_back(instruction);
  }
  return all;
}

Value Api::callee(Value instruction) const {
  return GetInstructionOpcode(instruction) == kCall ? IsAFunction(GetCalledValue(instruction))
                                                    : nullptr;
}

}  // namespace keel::driver::llvm
