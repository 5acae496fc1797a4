// The C API's own rules, and the Bazel rule that embeds a bundle.
#include <gtest/gtest.h>

#include <csignal>

#include "keel/keel.hpp"
#include "tests/support/scoped_variable.h"

// As in the generated header, which the build includes and the linter cannot find.
extern "C" const char set_kernel[];
extern "C" const size_t set_kernel_size;

namespace keel {
namespace {

constexpr std::string_view kSource = "kernel void set(global uint* out) { *out = 1; }";

TEST(Compile, AnEmbeddedBundleRunsWithNoCompiler) {
  const ScopedVariable no_clang("KEEL_CLANG", "none");
  const Device device = Instance::create().device("vulkan:0");
  const Queue queue = device.create_queue();
  const Buffer out = device.allocate(4);
  queue.launch(device.load({set_kernel, set_kernel_size}).kernel(), 1, 1, {out});
  EXPECT_EQ(queue.read<uint32_t>(out)[0], 77);
}

TEST(Compile, BadDescriptorsAreRefused) {
  const char* const no_target = nullptr;
  const keel_compile_desc_t good{
      .struct_size = sizeof(good), .bytes = kSource.data(), .size = kSource.size()};
  std::vector<keel_compile_desc_t> bad(5, good);
  bad[0].flags = 1;
  bad[1].path = "both.cl";
  bad[2].target_count = bad[3].target_count = 1;
  bad[3].targets = &no_target;
  bad[4].struct_size = 4;
  for (const keel_compile_desc_t& desc : bad) {
    auto* bundle = reinterpret_cast<keel_bundle_t*>(1);
    EXPECT_EQ(keel_compile(&desc, &bundle), KEEL_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(bundle, nullptr);
  }
  EXPECT_EQ(keel_compile(&good, nullptr), KEEL_ERROR_INVALID_ARGUMENT);
  keel_bundle_info_t info{sizeof(info)};
  EXPECT_EQ(keel_bundle_info(nullptr, &info), KEEL_ERROR_INVALID_ARGUMENT);
}

TEST(Compile, ItWorksWhereChildrenAreReapedUnseen) {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  EXPECT_NE(compile(kSource, {"gfx90a"}).bytes().find("set.kd"), std::string_view::npos);
  EXPECT_THROW(compile(kSource, {"gfx90a"}, "-Dout=1"), Error);
  std::signal(SIGCHLD, before);
}

}  // namespace
}  // namespace keel
