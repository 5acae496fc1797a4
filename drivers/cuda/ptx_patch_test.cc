#include "drivers/cuda/ptx_patch.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "codeobj/bytes.h"

namespace keel::cuda {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::StartsWith;
using enum ReadOnlyLoads;

constexpr std::string_view kHeader = ".version 8.0\n.target sm_90\n.address_size 64\n";

PatchedPtx patched(const std::string& ptx, bool early = true) {
  return patch_ptx(ptx, codeobj::read_contents(codeobj::as_bytes(ptx)), early);
}

std::string kernel(std::string_view name, std::string_view body) {
  return base::concat(".visible .entry ", name, "(.param .u64 p)\n{\n", body, "\nret;\n}\n");
}

TEST(PtxPatch, CopyWaitsBeforeItsOwnCodeAndHasOnlyOrdinaryLoads) {
  const std::string ptx = base::concat(
      kHeader, kernel("a", "ld.global.nc.L2::128B.u32 %r, [%p]; ldu.global.u32 %r, [%p];"),
      kernel("b", "// ld.global.nc; griddepcontrol.wait; }"));
  const PatchedPtx patch = patched(ptx);
  EXPECT_THAT(patch.kernels, ElementsAre(Pair("a", kChanged), Pair("b", kNone)));
  ASSERT_THAT(patch.text, StartsWith(ptx));
  const std::string copies = patch.text.substr(ptx.size());
  const size_t load = copies.find("ld.global.L2::128B.u32 %r, [%p]; ld.global.u32 %r, [%p];");
  ASSERT_NE(load, copies.npos);
  EXPECT_LT(copies.find("griddepcontrol.wait"), load);
}

TEST(PtxPatch, CopyHasOneMoreParameterHoweverItsKernelIsWritten) {
  const PatchedPtx patch = patched(
      base::concat(kHeader, ".entry bare { ret; }\r\n.extern .entry elsewhere(.param .u32 n);\r\n",
                   ".weak .entry empty() .maxntid 64 .pragma \"nounroll\"; { { ret; } }\r\n",
                   kernel("one", "")));
  std::map<std::string, size_t> counts;
  for (const auto& read : codeobj::read_contents(codeobj::as_bytes(patch.text)).kernels)
    counts[read.name] = read.parameters.size();
  EXPECT_THAT(counts, ElementsAre(Pair("bare", 0), Pair("bare$keel", 1), Pair("empty", 0),
                                  Pair("empty$keel", 1), Pair("one", 1), Pair("one$keel", 2)));
}

TEST(PtxPatch, LeavesAloneWhatItCannotMakeSafe) {
  for (const char* body :
       {"griddepcontrol.wait;", "tex.1d.v4.f32.s32 {%a, %b, %c, %d}, [%t, {%x}];",
        "suld.b.1d.b32.trap {%a}, [%s, {%x}];", "prefetch.tensormap [%p];",
        "cp.async.bulk.tensor.1d.shared::cluster.global [%a], [%p, {%x}], [%b];",
        ".global .u32 counter;"}) {
    EXPECT_THAT(patched(base::concat(kHeader, kernel("a", body), kernel("b", ""))).kernels,
                ElementsAre(Pair("b", kNone)))
        << body;
  }
  EXPECT_THAT(patched(base::concat(kHeader, ".func f { griddepcontrol.wait; ret; }\n",
                                   kernel("a", "call f;"), kernel("b", "")))
                  .kernels,
              ElementsAre(Pair("b", kNone)));
  for (const std::string& ptx :
       {base::concat(kHeader, ".entry full(.param .b8 bytes[4090]) { ret; }"),
        ".version 8.0\n.target sm_90, debug\n.address_size 64\n" + kernel("a", ""),
        ".version 8.0\n.target sm_90\n" + kernel("a", "")})
    EXPECT_THAT(patched(ptx).kernels, IsEmpty()) << ptx;
}

TEST(PtxPatch, KeepsReadOnlyLoadsThatTheCompilerCouldMoveAboveAWrite) {
  const std::string load = "ld.global.nc.u32 %r, [%p]; ";
  const std::string store = "st.global.u32 [%q], %r; ";
  const std::map<std::string, ReadOnlyLoads> cases = {
      {load + store, kChanged},
      {"again: " + load + "@%if bra again; " + store, kChanged},
      {load + "again: " + store + "@%if bra again;", kChanged},
      {"st.shared.u32 [%s], %r; " + load, kChanged},
      {store + load, kKept},
      {"bar.sync 0; " + load, kKept},
      {"again: " + load + store + "@%if bra.uni again;", kKept},
      {"again: " + load + "atom.add.u32 %r, [%q], 1; bra again;", kKept}};
  for (const auto& [body, expected] : cases) {
    const std::string ptx = base::concat(kHeader, kernel("a", body));
    const PatchedPtx patch = patched(ptx);
    EXPECT_THAT(patch.kernels, ElementsAre(Pair("a", expected))) << body;
    EXPECT_EQ(patch.text.find(".nc", ptx.size()) != ptx.npos, expected == kKept) << body;
  }
}

TEST(PtxPatch, LeavesTheReadOnlyLoadsOfFunctions) {
  const std::string ptx = base::concat(kHeader, kernel("a", "call f;"), kernel("b", ""),
                                       ".func f { ld.global.nc.u32 %r, [%p]; ret; }\n");
  const PatchedPtx patch = patched(ptx);
  EXPECT_THAT(patch.text, StartsWith(ptx));
  EXPECT_THAT(patch.kernels, ElementsAre(Pair("a", kKept), Pair("b", kNone)));
}

TEST(PtxPatch, RaisesTheTargetOnlyWhereThatChangesNoMeaning) {
  const std::string rest = "\n.address_size 64\n" + kernel("a", "ld.global.nc.u32 %r, [%p];");
  EXPECT_THAT(patched(".version 6.3\n.target sm_75" + rest).text,
              StartsWith(".version 7.8\n.target sm_90\n"));
  EXPECT_THAT(patched(".version 8.8\n.target sm_100a" + rest).text,
              StartsWith(".version 8.8\n.target sm_100a\n"));
  for (const auto& [target, early] : {std::pair("sm_61", true), {"sm_75", false}}) {
    const std::string ptx = base::concat(".version 6.3\n.target ", target, rest);
    const PatchedPtx patch = patched(ptx, early);
    EXPECT_FALSE(patch.launches_early);
    EXPECT_THAT(patch.text, StartsWith(ptx));
    EXPECT_THAT(patch.text, Not(HasSubstr("griddepcontrol")));
    EXPECT_THAT(patch.kernels, ElementsAre(Pair("a", kNone)));
  }
}

TEST(PtxPatch, NoticesConstants) {
  EXPECT_FALSE(
      patched(base::concat(kHeader, ".global .u32 g = 1;\n", kernel("a", ""))).has_constants);
  EXPECT_TRUE(
      patched(base::concat(kHeader, ".const .u32 c[1] = {1};\n", kernel("a", ""))).has_constants);
}

}  // namespace
}  // namespace keel::cuda
