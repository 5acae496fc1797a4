// Writes images, and bundles of them as the page "Clang Offload Bundler" describes.
#include <algorithm>

#include "base/arithmetic.h"
#include "base/text.h"
#include "codeobj/annotations.h"
#include "compiler/routes.h"

namespace keel::compiler {
namespace {

constexpr uint64_t kImageAlignment = 16;

void append_number(std::string& bytes, uint64_t number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

// NVIDIA's driver 580 gets a comparison wrong that follows a 16-bit min and max with constants.
std::string widen_min_and_max(std::string_view ptx) {
  std::string widened;
  while (!ptx.empty()) {
    const std::string_view line = ptx.substr(0, ptx.find('\n'));
    ptx.remove_prefix(std::min(line.size() + 1, ptx.size()));
    if (!line.starts_with("\tmin.s16 ") && !line.starts_with("\tmax.s16 ")) {
      widened += base::concat(line, '\n');
      continue;
    }
    const size_t first = line.find(',');
    const size_t second = line.rfind(',');
    widened += base::concat(
        "\t{ .reg .b16 %half; .reg .b32 %wide<2>; mov.b16 %half",
        line.substr(first, second - first), "; cvt.s32.s16 %wide0, %half; mov.b16 %half",
        line.substr(second), " cvt.s32.s16 %wide1, %half;", line.substr(0, 4),
        ".s32 %wide0, %wide0, %wide1; cvt.u16.u32", line.substr(8, first - 8), ", %wide0; }\n");
  }
  return widened;
}

// When it stores a byte from a register that holds a half, NVIDIA's assembler 13.0 converts the
// number to an integer, where it should take the low bits. It does not if they are widened first.
std::string widen_stored_bytes(std::string_view ptx) {
  if (ptx.find(".f16") == std::string_view::npos) return std::string(ptx);
  std::string widened;
  while (!ptx.empty()) {
    std::string line(take_line(ptx));
    const std::string instruction = line.substr(0, line.find_first_of(" \t", 1));
    std::string before;
    if (instruction.starts_with("\tst.") &&
        (instruction.ends_with(".u8") || instruction.ends_with(".b8"))) {
      for (size_t at = 0, count = 0; (at = line.find("%rs", at)) != std::string::npos; ++count) {
        const size_t length = line.find_first_of(",};", at) - at;
        before += base::concat(" .reg .b32 %byte", count, "; cvt.u32.u16 %byte", count, ", ",
                               line.substr(at, length), ';');
        line.replace(at, length, base::concat("%byte", count));
      }
    }
    widened += before.empty() ? line + '\n' : base::concat("\t{", before, line, " }\n");
  }
  return widened;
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
  return codeobj::write_annotations(kernels) + widen_stored_bytes(widen_min_and_max(ptx));
}

}  // namespace keel::compiler
