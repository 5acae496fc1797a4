#include "compiler/ptx_workarounds.h"

#include <gtest/gtest.h>

namespace keel::compiler {
namespace {

TEST(PtxWorkarounds, PartOfARegisterIsCopiedBeforeItIsStored) {
  EXPECT_EQ(avoid_assembler_bugs("\tst.global.b32 \t[%rd1+4], %rd2;\n"),
            "\t{ .reg .b32 %low0; cvt.u32.u64 %low0, %rd2;\tst.global.b32 \t[%rd1+4], %low0; }\n");
  EXPECT_EQ(avoid_assembler_bugs("\tst.local.v2.u8 [%rd1], {%r2, %rs3};\n"),
            "\t{ .reg .b32 %low0; mov.b32 %low0, %r2; .reg .b32 %low1; cvt.u32.u16 %low1, %rs3;"
            "\tst.local.v2.u8 [%rd1], {%low0, %low1}; }\n");
}

TEST(PtxWorkarounds, OtherOperandsAndStatementsStay) {
  EXPECT_EQ(
      avoid_assembler_bugs("\tst.L2::cache_hint.u16 [%rd1], %r2, %rd3; mov.b32 %r4, 0; // %r5\n"),
      "\t{ .reg .b32 %low0; mov.b32 %low0, %r2;\tst.L2::cache_hint.u16 [%rd1], %low0, %rd3; }"
      " mov.b32 %r4, 0; // %r5\n");
  for (const char* line : {"\tst.global.u32 [%rd1], %r2;\n", "\tst.global.u8 [%rd1], %result;\n",
                           "\tst.global.u8 [%rd1], 7;\n", "\tst.bulk [%rd1], %rd2, 0;\n",
                           "\tst.global.u8 [%rd1],\n", "\tst.;\n"})
    EXPECT_EQ(avoid_assembler_bugs(line), line);
}

}  // namespace
}  // namespace keel::compiler
