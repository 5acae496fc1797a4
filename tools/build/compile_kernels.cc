// What the rules of kernels.bzl run: `keel compile` without the drivers and the other commands, so
// that those can use the rules too.
//
//   compile_kernels SOURCE OPTIONS TARGET... >BUNDLE
#include <cstdio>

#include "keel/compile.h"

int main(int count, char** arguments) {
  if (count < 3) return 2;
  const keel_compile_desc_t desc{.struct_size = sizeof(desc),
                                 .path = arguments[1],
                                 .options = arguments[2],
                                 .targets = arguments + 3,
                                 .target_count = static_cast<uint32_t>(count - 3)};
  keel_bundle_t* bundle = nullptr;
  keel_bundle_info_t info{sizeof(info)};
  if (keel_compile(&desc, &bundle) != KEEL_OK || keel_bundle_info(bundle, &info) != KEEL_OK) {
    std::fprintf(stderr, "%s\n", keel_error_message());
    return 1;
  }
  std::fputs(info.log, stderr);
  const bool written =
      std::fwrite(info.bytes, info.size, 1, stdout) == 1 && std::fflush(stdout) == 0;
  keel_bundle_release(bundle);
  return written ? 0 : 1;
}
