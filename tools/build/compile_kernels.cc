// What the rules of kernels.bzl run: `keel compile` without the drivers and the other commands, so
// that those can use the rules too.
//
//   compile_kernels SOURCE OPTIONS TARGET... >BUNDLE
#include <cstdio>
#include <exception>

#include "base/mapped_file.h"
#include "compiler/compile.h"

int main(int count, char** arguments) try {
  using namespace keel;
  if (count < 3) return 2;
  const base::MappedFile file(arguments[1]);
  const compiler::Bundle bundle =
      compiler::compile_bundle(compiler::read_source(file.bytes(), arguments[1], arguments[2]),
                               compiler::Strings(arguments + 3, arguments + count));
  std::fputs(bundle.log.c_str(), stderr);
  const bool written = std::fwrite(bundle.bytes.data(), bundle.bytes.size(), 1, stdout) == 1 &&
                       std::fflush(stdout) == 0;
  return written ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
