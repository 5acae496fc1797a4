"""CUDA C++ compiles as people have it."""

from tests.compile.harness import CUDA, CompileTest
from tools.build.unittest_main import main

HOST_CODE = r"""
#include <string>
#include <keel/kernel.h>
#include <word.h>
namespace { template <class T> __global__ void fill(T* out, KEEL_SERVICES) { *out = WORD; } }
extern "C" __global__ void text(int* size) { *size = sizeof(TEXT) * 1000; }
int main() { fill<int><<<1, std::string("a").size()>>>(nullptr, nullptr); }
"""
C_HEADERS = """
#include <assert.h>
#include <stdio.h>
#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>
static_assert(sizeof(std::int64_t) == 8);
static_assert(uint8_t(-1) == UINT8_MAX && INT32_MIN == -0x7fffffff - 1);
static_assert(FLT_MAX == 0x1.fffffep127f && DBL_EPSILON == 0x1p-52 && INFINITY > DBL_MAX);
static_assert(offsetof(float4, z) == 8);
extern "C" __global__ void say(float* x) { assert(x); printf("%f", std::sqrt(*x) * M_PI); }
int blocks_for(int count) { return (count + 127) / 128; }
"""


class Cuda(CompileTest):
    def setUp(self):
        super().setUp()
        self.need_nvrtc()

    def kernels(self):
        """Those of the PTX, which must be those of the cubin, with their parameters' names."""
        ptx, cubin = (
            {it["name"]: [arg["name"] for arg in it["args"]] for it in image["kernels"]}
            for image in self.images()
        )
        self.assertEqual(ptx, cubin)
        return ptx

    def test_cuda_gives_ptx_and_a_cubin(self):
        self.write("inner/name.h", "#define NAME(stem) stem##_kernel\n")
        head = "#include <name.h>\n#include <keel/kernel.h>\n"
        self.write("a.cu", head + 'extern "C" __global__ void NAME(a)(int* p) { *p = WORD; }')
        self.compile("a.cu", "sm_90", "-Iinner", "-DWORD=1")
        found = [(image["format"], image["kernels"][0]["name"]) for image in self.images()]
        self.assertEqual(found, [("ptx", "a_kernel"), ("cubin", "a_kernel")])
        self.assertIn('a.cu(3): error: identifier "WORD"', self.failure("a.cu", "sm_90", "-Iinner"))

    def test_nvrtc_alone_takes_c_headers_and_plain_host_functions(self):
        self.write("a.cu", C_HEADERS)
        self.compile("a.cu", "sm_90", "--options=-O3 --extended-lambda")
        self.assertEqual(self.kernels(), {"say": ["x"]})
        self.write("a.cu", HOST_CODE)
        self.assertRegex(self.failure("a.cu", "sm_90"), '(?s)"string".*nvcc is needed.*install')

    def test_a_header_of_the_users_comes_before_keels_stand_in_for_it(self):
        source = "#include <stdint.h>\n__global__ void k(int* x) { *x = sizeof(int32_t) * 1000; }"
        self.write("a.cu", source)
        self.assertIn(b" 4000;", self.compile("a.cu", "sm_90"))
        for size in 5, 6:
            self.write("stdint.h", f"typedef char int32_t[{size}];\n")
            self.assertIn(b" %d000;" % size, self.compile("a.cu", "sm_90"))

    def test_nvcc_takes_host_code_and_no_shell_sees_the_users_text(self):
        if not (CUDA / "bin/nvcc").exists():
            self.skipTest("nvcc is not installed")
        temporary = self.folder / "$(touch c)"
        temporary.mkdir()
        self.environment |= {"KEEL_NVCC": CUDA / "bin/nvcc", "TMPDIR": temporary}
        self.write("$(touch a) x/word.h", "#define WORD 12345\n")
        self.write("a.cu", HOST_CODE)
        options = ["-I", "$(touch a) x", '-DTEXT="`touch b`,"', "--kernel", "fill<short>"]
        bundle = self.compile("a.cu", "sm_90", *options)
        for expected in b" 12345;", b" 11000;", b" fill<short>\n":
            self.assertIn(expected, bundle)
        self.assertNotIn(b"keel_kernel_", bundle)
        fill = ["out", "keel_services_v2"]
        self.assertEqual(sorted(self.kernels().values()), [fill, fill, ["size"]])
        # A symbol in an anonymous namespace differs each time that nvcc runs.
        self.assertEqual(self.compile("a.cu", "sm_90", *options), bundle)
        self.write("$(touch a) x/word.h", "#error edited\n")
        self.assertIn("word.h:1:2: error: #error edited", self.failure("a.cu", "sm_90", *options))
        self.assertIn("to a shell", self.failure("a.cu", "sm_90", "--options=-Xptxas `touch`"))
        self.assertEqual(list(self.folder.glob("[abc]")), [])

    def test_a_template_must_be_named_to_be_in_a_bundle(self):
        self.write("a.cu", "template <class T> __global__ void scale(T* x, T by) { *x *= by; }")
        self.assertIn("--kernel 'scale<float>'", self.failure("a.cu", "sm_90"))
        self.compile("a.cu", "sm_90", "--kernel", "scale<float>", "--kernel", "scale<long long>")
        symbols = ["_Z5scaleIfEvPT_S0_", "_Z5scaleIxEvPT_S0_"]
        self.assertEqual(self.kernels(), {symbol: ["x", "by"] for symbol in symbols})


if __name__ == "__main__":
    main()
