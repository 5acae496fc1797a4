#include "drivers/vulkan/lavapipe_llvm.h"

#include <mutex>

#include "drivers/support/llvm.h"

namespace keel::vulkan {
namespace {

using namespace driver::llvm_api;

Api llvm;  // Set once, before lavapipe can call the functions below.

// Null unless a compute shader is being written.
Value compute_shader_of(Builder builder) {
  Block block = llvm.GetInsertBlock(builder);
  Value function = block ? llvm.GetBasicBlockParent(block) : nullptr;
  return function && llvm.name(function).starts_with("cs_") ? function : nullptr;
}

// The variable that says which lanes are work-items. Null unless a compute shader is being written.
Value find_real_lanes(Builder builder) {
  Value function = compute_shader_of(builder);
  if (!function) return nullptr;
  Value variable = llvm.GetFirstInstruction(llvm.GetFirstBasicBlock(function));
  while (variable && llvm.name(variable) != "execution_mask")
    variable = llvm.GetNextInstruction(variable);
  return variable;
}

// A loop goes on while two comparisons hold, which lavapipe names: that some lane is still in it,
// and that rounds are left.
Value build_comparison(Builder builder, Predicate predicate, Value left, Value right,
                       const char* name) {
  const bool is_of_lanes = std::string_view(name) == "i1cond";
  const bool is_of_rounds = std::string_view(name) == "i2cond";
  Value real_lanes = is_of_lanes || is_of_rounds ? find_real_lanes(builder) : nullptr;
  if (real_lanes && is_of_rounds) return llvm.BuildICmp(builder, kEqual, right, right, "");
  if (real_lanes) {
    // Lanes past the workgroup's end read zeros, so only the limit may have ended their loop.
    // Versions that leave them out themselves compare one bit for each lane, and not a word.
    Type lanes = llvm.GetAllocatedType(real_lanes);
    if (llvm.GetIntTypeWidth(llvm.TypeOf(left)) == 32 * llvm.GetVectorSize(lanes)) {
      Value mask = llvm.BuildLoad2(builder, lanes, real_lanes, "");
      left =
          llvm.BuildAnd(builder, left, llvm.BuildBitCast(builder, mask, llvm.TypeOf(left), ""), "");
    }
  }
  return llvm.BuildICmp(builder, predicate, left, right, name);
}

// Lavapipe holds constants as integers, and casts them to floating point for each operation. A
// `freeze` of the result is the same number, but is not the constant that lavapipe looks for.
Value build_cast(Builder builder, Value value, Type type, const char* name) {
  Value cast = llvm.BuildBitCast(builder, value, type, name);
  if (llvm.GetTypeKind(type) != kVectorType || cast != llvm.ConstNull(type)) return cast;
  const TypeKind lane = llvm.GetTypeKind(llvm.GetElementType(type));
  const bool is_real = lane == kHalfType || lane == kFloatType || lane == kDoubleType;
  return is_real && compute_shader_of(builder) ? llvm.BuildFreeze(builder, cast, "") : cast;
}

// The key of lavapipe's cache on disk has the build ID of the library that holds this function.
// With Keel's in it, no code is found there that was compiled with the faults.
void link_in_jit() {}

void mend() {
  const auto library = base::LoadedLibrary::find([](const base::LoadedLibrary& candidate) {
    return candidate.file_name().starts_with("libvulkan_lvp") &&
           candidate.contains_text("looplimiter");
  });
  const std::optional<Api> found = library ? Api::of(*library) : std::nullopt;
  if (!found) return;
  llvm = *found;
  library->redirect("LLVMBuildICmp", reinterpret_cast<void*>(build_comparison));
  library->redirect("LLVMBuildBitCast", reinterpret_cast<void*>(build_cast));
  library->redirect("LLVMLinkInMCJIT", reinterpret_cast<void*>(link_in_jit));
}

}  // namespace

void mend_lavapipe_code() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!llvm.BuildICmp) mend();
}

}  // namespace keel::vulkan
