// Reads code objects. Needs no GPU and no vendor tool.
//
// All input is untrusted: anything damaged or over a limit throws a base::Failure with
// KEEL_ERROR_BAD_CODE_OBJECT. A fact that a format does not tell is an empty optional.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keel/signature.h"

namespace keel::codeobj {

using Bytes = std::span<const uint8_t>;

enum class Format {
  kUnknown,
  // Images: code for one target.
  kPtx,
  kCubin,
  kAmdgpu,
  kSpirv,
  kOpenclC,  // Source, as `keel compile` leaves it. See annotations.h.
  kIr,  // LLVM bitcode or NVIDIA's LTO IR in a container. Listed, but only a linker can use it.
  // Containers of images.
  kFatbin,
  kOffloadBundle,
  kHost,  // A host object, executable, shared library or static library.
};

// "ptx", "cubin" and so on. A zero byte follows the text.
std::string_view format_name(Format format);

// Whether read_contents takes this format.
inline bool is_image(Format format) { return format >= Format::kPtx && format <= Format::kOpenclC; }

// Judges by content. Never throws.
Format recognize(Bytes bytes);

// A Vulkan descriptor.
struct Binding {
  uint32_t set = 0;
  uint32_t binding = 0;
  bool uniform = false;      // A uniform buffer, not a storage buffer.
  uint64_t least_bytes = 0;  // The block's size without a final array of open length.
};

struct Parameter {
  std::string name;
  keel_parameter_kind_t kind = KEEL_PARAMETER_UNKNOWN;
  keel_value_type_t type = KEEL_VALUE_UNKNOWN;
  keel_scalar_type_t pointee = KEEL_SCALAR_UNKNOWN;  // Of a buffer.
  // For hidden and opaque parameters, what it is: "hidden_block_count_x", "image".
  std::string detail;
  // In the packed argument block; on Vulkan, in the push constants.
  std::optional<uint32_t> size;
  std::optional<uint32_t> offset;
  // What the memory behind a buffer or local parameter must be aligned to.
  std::optional<uint32_t> pointee_alignment;
  std::optional<Binding> binding;
  // A local parameter that takes an offset into one block of memory, which the launch must provide.
  bool takes_local_offset = false;
  // A pointer of CUDA C++, which also takes an address as an 8-byte value, as CUDA's own launch
  // does.
  bool takes_address_value = false;
};

struct Kernel {
  std::string name;
  // On Vulkan: the bindings in (set, binding) order, then the push-constant members.
  std::vector<Parameter> parameters;
  // Each has its kind in `detail`. On AMD all parameters have a size and an offset.
  std::vector<Parameter> hidden_parameters;
  bool parameters_known = true;  // False only for AMD code objects without metadata.
  // Where the last of `parameters` ends. PTX does not tell this, or the offsets, from a parameter
  // aligned to more than 16 bytes on: its place differs between devices.
  std::optional<uint32_t> packed_size;
  std::optional<std::array<uint32_t, 3>> workgroup_size;
  // SPIR-V: the specialization constants that set a dimension. `workgroup_size` has the defaults.
  std::array<std::optional<uint32_t>, 3> workgroup_size_constants;
  bool workgroup_size_is_open = false;  // Those defaults are not the source's, which gave no size.
  // SPIR-V: the constant that sets the size of the block for `takes_local_offset`, in words.
  std::optional<uint32_t> local_words_constant;
  std::optional<uint32_t> max_workgroup_size;
  std::optional<uint32_t> subgroup_size;
  std::optional<uint64_t> local_bytes;
  std::optional<uint64_t> scratch_bytes;
  std::optional<uint32_t> registers;
  std::optional<uint32_t> scalar_registers;
  bool dynamic_stack = false;  // The stack's size is only known at run time.
  // AMD: the kernel descriptor's symbol, and the argument block, which holds every parameter and
  // hidden parameter.
  std::string descriptor_symbol;
  std::optional<uint32_t> argument_block_size;
  std::optional<uint32_t> argument_block_alignment;
  // AMD: the compiler could not see all that the kernel calls, so its hidden parameters do not tell
  // which services it uses.
  bool lists_every_service = false;
  bool synchronises_grid = false;  // AMD: it is known to need a cooperative launch.
};

struct Variable {
  std::string name;
  std::optional<uint64_t> size;
};

struct SpecializationConstant {
  uint32_t id = 0;
  std::string name;
  uint32_t size = 0;  // A boolean takes 4 bytes.
  uint64_t default_bits = 0;
};

struct Contents {
  std::vector<Kernel> kernels;
  std::vector<Variable> variables;
  std::vector<SpecializationConstant> constants;  // In order of id, each id once.
  std::vector<uint32_t> spirv_capabilities;
  bool needs_linking = false;  // Relocatable, or calls functions that it does not define.
};

// The version of an image's format: PTX ISA, cubin ELF ABI, AMD code object, or SPIR-V.
struct Version {
  uint32_t major = 0;
  uint32_t minor = 0;
  auto operator<=>(const Version&) const = default;
};

// One image, decompressed and fit to hand to a vendor. May point into its File's bytes.
class Code {
 public:
  explicit Code(Bytes borrowed) : borrowed_(borrowed) {}
  explicit Code(std::vector<uint8_t> owned) : owned_(std::move(owned)) {}

  Bytes bytes() const { return owned_.empty() ? borrowed_ : Bytes(owned_); }

 private:
  Bytes borrowed_;
  std::vector<uint8_t> owned_;
};

struct Image {
  Format format = Format::kUnknown;
  // "sm_90a", "gfx90a:xnack-", and for SPIR-V "vulkan" or "opencl".
  std::string target;
  std::optional<Version> version;
  uint64_t size = 0;                      // Decompressed, with any padding.
  std::string_view compression = "none";  // Or "lz4", "zlib", "zstd" or "unknown". Static.
  std::string section;                    // In a host file.
  // Counts the file's containers. The images of one hold the same code for different targets.
  uint32_t group = 0;
};

// What a device runs.
struct Target {
  std::string name;  // "sm_90", "gfx90a:sramecc+:xnack-", "vulkan" or "opencl".
  // The newest PTX, AMD code object or SPIR-V that its driver takes.
  std::optional<Version> newest;
};

// For a name that a person gave. Throws KEEL_ERROR_INVALID_ARGUMENT unless it has a target's form.
void check_target_name(std::string_view name);

// The images of a file. Opening one decompresses no more than it must. Thread-safe.
class File {
 public:
  // `bytes` must outlive the File. `evict` is called after every few MiB that are read, so that
  // the owner of a mapped file can drop the pages that were touched.
  explicit File(Bytes bytes, std::function<void()> evict = {});
  ~File();

  Format format() const;
  std::span<const Image> images() const;
  // Binary images come aligned to 8 bytes. PTX has no byte-order mark and no final zero byte.
  Code extract(size_t image) const;

  // The best image for `target`. Throws KEEL_ERROR_WRONG_TARGET with the reason for each image.
  // A host file has a group for each source file: this gives the largest of the groups' best.
  size_t choose(const Target& target) const;
  // `image` and those that belong with it: a bundle has one Vulkan shader for each kernel.
  std::vector<size_t> parts_of(size_t image) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Reads and checks one image.
Contents read_contents(Bytes image);

struct SpecializationValue {
  uint32_t id = 0;
  uint64_t bits = 0;
};

// A kernel of a SPIR-V image, with `values` in place of its constants' defaults. They change
// `local_bytes`, `workgroup_size` and the bindings' `least_bytes`. To give a workgroup size, give
// the values of `workgroup_size_constants`. Ids that the image lacks are ignored. A size too large
// to count is UINT64_MAX. Reads the whole image again. Throws KEEL_ERROR_NOT_FOUND for a wrong
// name.
Kernel read_specialized(Bytes image, std::string_view kernel,
                        std::span<const SpecializationValue> values);

}  // namespace keel::codeobj
