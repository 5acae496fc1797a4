// The C API of the LLVM that a vendor has loaded.
//
// PoCL and lavapipe compile kernels with LLVM, and some of their faults can only be mended in its
// IR. Keel links no LLVM, so it borrows the vendor's. The C API is stable between versions, and the
// part that the drivers use is declared here so that building Keel needs no LLVM headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/loaded_library.h"

namespace keel::driver::llvm_api {

using Attribute = struct OpaqueAttribute*;
using Block = struct OpaqueBlock*;
using Buffer = struct OpaqueBuffer*;
using Builder = struct OpaqueBuilder*;
using Context = struct OpaqueContext*;
using Error = struct OpaqueError*;
using Layout = struct OpaqueLayout*;
using Module = struct OpaqueModule*;
using PassOptions = struct OpaquePassOptions*;
using Type = struct OpaqueType*;
using Value = struct OpaqueValue*;

enum Opcode {
  kUnsignedDivide = 14,
  kSignedDivide = 15,
  kUnsignedRemainder = 17,
  kSignedRemainder = 18,
  kAlloca = 26,
  kCall = 45,
};
enum Linkage { kInternal = 8 };
enum Ordering { kMonotonic = 2 };
enum Predicate { kEqual = 32, kNotEqual = 33, kUnsignedAtLeast = 35 };
enum TypeKind { kHalfType = 1, kFloatType = 2, kDoubleType = 3, kVectorType = 13 };
constexpr unsigned kFunctionAttributes = ~0U;  // In place of a parameter's index.

#define KEEL_LLVM_FUNCTIONS(X)                                                               \
  X(AddAttributeAtIndex, void, Value, unsigned, Attribute)                                   \
  X(AddCase, void, Value, Value, Block)                                                      \
  X(AddGlobal, Value, Module, Type, const char*)                                             \
  X(AppendBasicBlockInContext, Block, Context, Value, const char*)                           \
  X(BuildAdd, Value, Builder, Value, Value, const char*)                                     \
  X(BuildAlloca, Value, Builder, Type, const char*)                                          \
  X(BuildAnd, Value, Builder, Value, Value, const char*)                                     \
  X(BuildBitCast, Value, Builder, Value, Type, const char*)                                  \
  X(BuildBr, Value, Builder, Block)                                                          \
  X(BuildCondBr, Value, Builder, Value, Block, Block)                                        \
  X(BuildFreeze, Value, Builder, Value, const char*)                                         \
  X(BuildICmp, Value, Builder, Predicate, Value, Value, const char*)                         \
  X(BuildLoad2, Value, Builder, Type, Value, const char*)                                    \
  X(BuildNeg, Value, Builder, Value, const char*)                                            \
  X(BuildOr, Value, Builder, Value, Value, const char*)                                      \
  X(BuildRetVoid, Value, Builder)                                                            \
  X(BuildSelect, Value, Builder, Value, Value, Value, const char*)                           \
  X(BuildStore, Value, Builder, Value, Value)                                                \
  X(BuildSwitch, Value, Builder, Value, Block, unsigned)                                     \
  X(ABISizeOfType, unsigned long long, Layout, Type)                                         \
  X(ConstAllOnes, Value, Type)                                                               \
  X(ConstInt, Value, Type, unsigned long long, int)                                          \
  X(ConstIntGetZExtValue, unsigned long long, Value)                                         \
  X(ConstNull, Value, Type)                                                                  \
  X(ConsumeError, void, Error)                                                               \
  X(ContextCreate, Context)                                                                  \
  X(ContextDispose, void, Context)                                                           \
  X(ContextSetDiagnosticHandler, void, Context, void (*)(void*, void*), void*)               \
  X(CreateBuilderInContext, Builder, Context)                                                \
  X(CreateEnumAttribute, Attribute, Context, unsigned, uint64_t)                             \
  X(CreateMemoryBufferWithMemoryRange, Buffer, const char*, size_t, const char*, int)        \
  X(CreateStringAttribute, Attribute, Context, const char*, unsigned, const char*, unsigned) \
  X(DisposeBuilder, void, Builder)                                                           \
  X(DisposeMemoryBuffer, void, Buffer)                                                       \
  X(GetAllocatedType, Type, Value)                                                           \
  X(GetBasicBlockParent, Value, Block)                                                       \
  X(GetBasicBlockTerminator, Value, Block)                                                   \
  X(GetBufferSize, size_t, Buffer)                                                           \
  X(GetBufferStart, const char*, Buffer)                                                     \
  X(GetCalledValue, Value, Value)                                                            \
  X(GetElementType, Type, Type)                                                              \
  X(GetEnumAttributeKindForName, unsigned, const char*, size_t)                              \
  X(GetFirstBasicBlock, Block, Value)                                                        \
  X(GetFirstFunction, Value, Module)                                                         \
  X(GetFirstGlobal, Value, Module)                                                           \
  X(GetFirstInstruction, Value, Block)                                                       \
  X(GetInsertBlock, Block, Builder)                                                          \
  X(GetInstructionOpcode, Opcode, Value)                                                     \
  X(GetInstructionParent, Block, Value)                                                      \
  X(GetIntTypeWidth, unsigned, Type)                                                         \
  X(GetModuleDataLayout, Layout, Module)                                                     \
  X(GetNamedFunction, Value, Module, const char*)                                            \
  X(GetNextBasicBlock, Block, Block)                                                         \
  X(GetNextFunction, Value, Value)                                                           \
  X(GetNextGlobal, Value, Value)                                                             \
  X(GetNextInstruction, Value, Value)                                                        \
  X(GetNumSuccessors, unsigned, Value)                                                       \
  X(GetOperand, Value, Value, unsigned)                                                      \
  X(GetStringAttributeAtIndex, Attribute, Value, unsigned, const char*, unsigned)            \
  X(GetStringAttributeValue, const char*, Attribute, unsigned*)                              \
  X(GetSuccessor, Block, Value, unsigned)                                                    \
  X(GetTypeKind, TypeKind, Type)                                                             \
  X(GetUndef, Value, Type)                                                                   \
  X(GetValueName2, const char*, Value, size_t*)                                              \
  X(GetVectorSize, unsigned, Type)                                                           \
  X(GlobalGetValueType, Type, Value)                                                         \
  X(Int64TypeInContext, Type, Context)                                                       \
  X(InsertBasicBlockInContext, Block, Context, Block, const char*)                           \
  X(InsertIntoBuilder, void, Builder, Value)                                                 \
  X(InstructionClone, Value, Value)                                                          \
  X(InstructionEraseFromParent, void, Value)                                                 \
  X(InstructionRemoveFromParent, void, Value)                                                \
  X(IsAConstantInt, Value, Value)                                                            \
  X(IsAFunction, Value, Value)                                                               \
  X(IsGlobalConstant, int, Value)                                                            \
  X(ParseBitcodeInContext2, int, Context, Buffer, Module*)                                   \
  X(PositionBuilderAtEnd, void, Builder, Block)                                              \
  X(PositionBuilderBefore, void, Builder, Value)                                             \
  X(RemoveEnumAttributeAtIndex, void, Value, unsigned, unsigned)                             \
  X(SetCurrentDebugLocation2, void, Builder, void*)                                          \
  X(SetInitializer, void, Value, Value)                                                      \
  X(SetLinkage, void, Value, Linkage)                                                        \
  X(SetOperand, void, Value, unsigned, Value)                                                \
  X(SetOrdering, void, Value, Ordering)                                                      \
  X(SetValueName2, void, Value, const char*, size_t)                                         \
  X(SetVolatile, void, Value, int)                                                           \
  X(TypeOf, Type, Value)                                                                     \
  X(VerifyModule, int, Module, int, char**)                                                  \
  X(WriteBitcodeToMemoryBuffer, Buffer, Module)

// Those of LLVM 13 are null where it is older.
#define KEEL_LLVM_NEWER_FUNCTIONS(X)              \
  X(CreatePassBuilderOptions, PassOptions)        \
  X(DisposePassBuilderOptions, void, PassOptions) \
  X(RunPasses, Error, Module, const char*, void*, PassOptions)

// One of LLVM's linked lists, for a range-based loop. That may move or erase its current item.
template <typename Item, typename Next>
class List {
 public:
  List(Item first, Next next)
      : item_(first), next_(next), following_(first ? next(first) : nullptr) {}

  List begin() const { return *this; }
  std::nullptr_t end() const { return nullptr; }
  bool operator==(std::nullptr_t) const { return !item_; }
  Item operator*() const { return item_; }
  void operator++() {
    item_ = following_;
    following_ = item_ ? next_(item_) : nullptr;
  }

 private:
  Item item_;
  Next next_;
  Item following_;
};

struct Api {
  // Nothing if `vendor` has its LLVM linked in, and so hides it.
  static std::optional<Api> of(const base::LoadedLibrary& vendor);

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration.
#define KEEL_DECLARE(name, result, ...) result (*name)(__VA_ARGS__);
  KEEL_LLVM_FUNCTIONS(KEEL_DECLARE)
  KEEL_LLVM_NEWER_FUNCTIONS(KEEL_DECLARE)
#undef KEEL_DECLARE

  std::string_view name(Value value) const;
  auto functions(Module module) const { return List{GetFirstFunction(module), GetNextFunction}; }
  auto globals(Module module) const { return List{GetFirstGlobal(module), GetNextGlobal}; }
  auto blocks(Value function) const {
    return List{GetFirstBasicBlock(function), GetNextBasicBlock};
  }
  auto instructions(Value function) const {
    return List{first_instruction_from(GetFirstBasicBlock(function)), [this](Value instruction) {
                  Value next = GetNextInstruction(instruction);
                  return next ? next
                              : first_instruction_from(
                                    GetNextBasicBlock(GetInstructionParent(instruction)));
                }};
  }
  Value first_instruction_from(Block block) const;
  // Null unless the instruction calls a function by name.
  Value callee(Value instruction) const;
};

}  // namespace keel::driver::llvm_api
