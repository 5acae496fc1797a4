// Writes images, and bundles of them as the page "Clang Offload Bundler" describes.
#include <algorithm>

#include "base/arithmetic.h"
#include "base/text.h"
#include "codeobj/annotations.h"
#include "compiler/ptx_workarounds.h"
#include "compiler/routes.h"

namespace keel::compiler {
namespace {

constexpr uint64_t kImageAlignment = 16;

void append_number(std::string& bytes, uint64_t number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

}  // namespace

// An id is an offload kind, a triple and a processor. Of clang's kinds, only OpenMP's takes any
// triple.
std::string entry_id(const Target& target, std::string_view kernel) {
  const char* start = target.is_amd()      ? "hipv4-amdgcn-amd-amdhsa--"
                      : target.is_nvidia() ? "openmp-nvptx64-nvidia-cuda--"
                                           : "openmp-spirv64-unknown-unknown--";
  return base::concat(start, target.name, kernel.empty() ? "" : ".", kernel);
}

std::string write_bundle(const std::vector<Entry>& entries) {
  std::vector<const Entry*> all;
  const Entry host{"host-x86_64-unknown-linux-gnu-"};  // Clang's tools expect one.
  all.push_back(&host);
  for (const Entry& entry : entries) all.push_back(&entry);

  std::string bundle = "__CLANG_OFFLOAD_BUNDLE__";
  append_number(bundle, all.size());
  uint64_t offset = bundle.size();
  for (const Entry* entry : all) offset += 3 * sizeof(uint64_t) + entry->id.size();
  for (const Entry* entry : all) {
    offset = base::round_up(offset, kImageAlignment);
    for (const uint64_t number : {offset, entry->bytes.size(), entry->id.size()})
      append_number(bundle, number);
    bundle += entry->id;
    offset += entry->bytes.size();
  }
  for (const Entry* entry : all) {
    bundle.resize(base::round_up(bundle.size(), kImageAlignment));
    bundle += entry->bytes;
  }
  return bundle;
}

std::string annotate_ptx(std::string ptx, const Signatures& kernels) {
  for (const codeobj::Kernel& kernel : kernels) {
    const size_t entry = ptx.find(".entry " + kernel.name + "(");
    if (entry == std::string::npos || !kernel.workgroup_size) continue;
    const size_t end = ptx.find(')', entry) + 1;
    if (ptx.find("ntid", end) > ptx.find('{', end))
      ptx.insert(end, "\n.reqntid " + base::join(*kernel.workgroup_size));
  }
  return codeobj::write_annotations(kernels) + avoid_assembler_bugs(ptx);
}

}  // namespace keel::compiler
