// What loading a module must know of particular formats, so that the runtime need know none.
#pragma once

#include "codeobj/codeobj.h"

namespace keel::codeobj {

// As File::choose, but PTX, alone or in a bundle, that seems too new is still chosen, since the
// vendor's compiler has the last word and gives a log. `objection` then says why it may not load.
size_t choose_for_loading(const File& file, const Target& target, std::string& objection);

// NVRTC gives its PTX its own version, whether or not the code needs that. If `ptx` is from Keel's
// compiler and too new for the driver, this gives it with the driver's version. The driver still
// refuses any instruction that it does not know.
std::optional<std::string> with_older_version(Bytes ptx, const Target& target);

// Whether the image is source code, which the vendor compiles and whose kernels only it can list.
bool is_source(const Image& image);

// Whether a kernel has an image or a sampler among its parameters.
bool uses_images(const Contents& contents);

// Adds to `contents`, which were read from `code`, what other images of the file tell of the same
// kernels. A fatbin from nvcc has the parameters' types only in its PTX.
void add_types_from_other_images(Contents& contents, Bytes code, const File& file, size_t image);

// Whether `binary`, which a vendor compiled from `code`, has lost the parameters' types. They then
// follow it as annotations.
bool needs_annotations(Bytes binary, Bytes code);

// The name under which a C++ kernel was asked for when it was compiled, such as scale<real>.
// Aliases follow an image's annotations, as lines of the form "// keel.alias SYMBOL NAME".
struct KernelAlias {
  std::string symbol;
  std::string name;
};

std::string write_aliases(std::span<const KernelAlias> aliases);
std::vector<KernelAlias> read_aliases(Bytes image);

// The start of the names of the variables by which Keel has nvcc instantiate templates.
inline constexpr std::string_view kKernelVariable = "keel_kernel_";

// False for what the compiler made, such as a table of the maths library's, or an empty object.
bool holds_state(const Variable& variable);

}  // namespace keel::codeobj
