#include "drivers/support/llvm.h"

#include "base/shared_library.h"

namespace keel::driver::llvm_api {

// A search of the vendor's library goes on through those that it needs.
std::optional<Api> Api::of(const base::LoadedLibrary& vendor) {
  const base::SharedLibrary library(std::string(vendor.path()), "");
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

Value Api::first_instruction_from(Block block) const {
  while (block && !GetFirstInstruction(block)) block = GetNextBasicBlock(block);
  return block ? GetFirstInstruction(block) : nullptr;
}

Value Api::callee(Value instruction) const {
  return GetInstructionOpcode(instruction) == kCall ? IsAFunction(GetCalledValue(instruction))
                                                    : nullptr;
}

}  // namespace keel::driver::llvm_api
