"""OpenCL C through NVRTC, as far as the PTX can show it. The conformance suite runs it on a GPU."""

import re
import resource
import subprocess

from tests.compile.harness import CUDA, KERNELS, SET, CompileTest
from tests.support.programs import KEEL
from tools.build.unittest_main import main

# Each is a text, and what it expands to. The first ones follow the examples in C99's 6.10.3.5.
EXPANSIONS = [
    (
        "#define x 2\n#define f(a) f(x * (a))\n#define g f\n#define z z[0]\n#define t(a) a",
        "f(y+1) + f(f(z)) % t(t(g)(0) + t)(1)",
        "f(2 * (y+1)) + f(2 * (f(2 * (z[0])))) % f(2 * (0)) + t(1)",
    ),
    ("#define t(x,y,z) x ## y ## z", "t(1,2,3) t(,4,5) t(6,,7) t(,,) t(,,9)", "123 45 67 9"),
    ("#define s(x) #x", r"""s( a  "b\n"  'c' )""", r""""a \"b\\n\" 'c'" """.strip()),
    ("#define hh # ## #\n#define in(a) a\n#define j(c, d) in(c hh d)", "j(x, y)", "x ## y"),
    ("#define\u00a0A\u00a01\u00a0x", "A", "1 x"),
    ("#define a b\n#define b a\n#define f(x) x f", "a b f(1)(2) f", "a b 1 f(2) f"),
    ("#define p(f, ...) g(f, ## __VA_ARGS__)", "p(1) p(1, 2,3)", "g(1) g(1, 2,3)"),
    (
        "#define p(f, ...) f __VA_OPT__(+ __VA_ARGS__)\n#define q(all...) all",
        "p(1) q(p(1, 2))",
        "1 1 + 2",
    ),
    ("%:define jo\\\nined <: ??) /* \n */ 1 // \\\n 2", "joined", "[ ] 1"),
    ('#define A 1\n#pragma push_macro("A")\n#undef A\n#pragma pop_macro("A")', "A", "1"),
    ('#line 70 "other.cl"', "__FILE__ __LINE__ __COUNTER__ __COUNTER__", '"other.cl" 71 0 1'),
    ("#if 0\ndon't\n#bad\n#elif -1 < 0u || 1 ? 0 : 1 / 0\n#else\n#define R 1\n#endif", "R", "1"),
    (
        "#define D defined(D)\n#if D && 'a' == 97 && (1 || 1 % 0) && !U\n#define R 1\n#endif",
        "R",
        "1",
    ),
    ("", "__OPENCL_VERSION__ __OPENCL_C_VERSION__ __IMAGE_SUPPORT__", "300 120 __IMAGE_SUPPORT__"),
]

REFUSALS = {
    "a.cl:2:12: error: image2d_t is for images": "void f(int n,\n           image2d_t image) {}",
    "read_imagef is for images": "void f(void) { read_imagef(0, 0); }",
    "a.cl:1:22: error: use of undeclared identifier 'x'": "int f(void) { return x; }",
    "a.cl:3:2: error: stop here": "#if 1\n\n#error stop here\n#endif",
    "'absent.h' file not found": '#include "absent.h"',
    "this has no #endif": "#ifdef A",
    "the macro F takes 2 arguments": "#define F(a, b)\nF(1)",
    "the comment has no end": "/*",
    "the call of max with (int, uint) is ambiguous": "int f(void) { return max(1, 1u); }",
    "cannot convert int4 to float4": "float4 f(int4 x) { return (float4)x; }",
    "float4 has 4 lanes, and is given 3": "float4 f(float2 x) { return (float4)(x, 1); }",
    "float2 has no lanes named z": "float f(float2 x) { return x.z; }",
    "this cannot be assigned to": "void f(float2 x) { x.xx = 1; }",
    "changes the address space": "void f(local int* p) { global int* q = p; }",
    "elsewhere is declared, but not defined": "void elsewhere(); kernel void k() { elsewhere(); }",
    "no bit-fields": "struct S { int a : 3; };",
    "no attribute vector_size": "typedef int V __attribute__((vector_size(8)));",
    "cannot lower an alignment": "typedef float4 V __attribute__((aligned(4)));",
    "cannot return": "int f(void) { return ({ return 1; 2; }); }",
    "may nest only": "int x = " + "(" * 100_000,
    "operations deep": "int f(int x) { return " + "x + " * 100_000 + "x; }",
    "may come to only": "".join(f"#define A{n} A{n + 1} A{n + 1}\n" for n in range(40))
    + "#define A40\nA0",
    "includes nest more than": '#include "a.cl"',
}


class WithoutClang(CompileTest):
    def setUp(self):
        super().setUp()
        self.need_nvrtc()
        self.environment["KEEL_CLANG"] = "none"

    def ptx(self, source, options=""):
        bundle = self.compile(str(source), "sm_90", f"--options={options}")
        return bundle[bundle.index(b"// keel.kernel") :].decode()

    def ptx_of(self, text, options=""):
        return self.ptx(self.write("a.cl", text), options)

    def test_an_optimiser_finds_that_the_rules_of_c_hold(self):
        self.assertNotIn("fails", self.ptx(KERNELS / "c_rules.cl", "-DFOLDED=0"))
        self.assertIn("fails", self.ptx(KERNELS / "c_rules.cl", "-DFOLDED=1"))

    def test_ptxas_takes_the_newer_conformance_kernels(self):
        for name in "c_rules", "constructs", "halves", "subgroups", "version2":
            self.write("k.ptx", self.ptx(KERNELS / f"{name}.cl", "-cl-std=CL3.0"))
            self.output(CUDA / "bin/ptxas", "-O0", "-arch=sm_90", "k.ptx")

    def test_macros_expand_as_c_says(self):
        show = "#define SHOW(...) #__VA_ARGS__\n#define EXPANDED(...) SHOW(__VA_ARGS__)\n"
        for definitions, text, expected in EXPANSIONS:
            with self.subTest(text):
                self.write("a.cl", f"{show}{definitions}\n\n_Static_assert(0, EXPANDED({text}));")
                self.assertIn(f"failed: {expected}\n", self.failure("a.cl", "sm_90"))

    def test_includes_are_found_in_order_and_the_cache_follows_them(self):
        self.write("sub/first.h", '#pragma once\n#include "second.h"\nconstant int once = 1;\n')
        self.write("sub/second.h", "#define A 100\n")
        self.write("other/second.h", "#define B 20\n")
        source = """
            #define FIRST "sub/first.h"
            #include FIRST
            #include "sub/../sub/first.h"
            #include <second.h>
            #if __has_include("third.h")
            #include "third.h"
            #endif
            kernel void k(global int* out) { *out = A + B + C; }"""
        self.assertRegex(self.ptx_of(source, "-Iother -DC=3"), r"\b123;")
        self.write("other/second.h", "#define B 40\n")
        self.assertRegex(self.ptx("a.cl", "-Iother -DC=3"), r"\b143;")
        self.write("third.h", "#undef C\n#define C 5\n")
        self.assertRegex(self.ptx("a.cl", "-Iother -DC=3"), r"\b145;")

    def test_kernels_have_their_names_sizes_and_parameters(self):
        self.ptx_of("""
            #define HEAD(size) kernel __attribute__((reqd_work_group_size(size * 2, 1, 1))) void
            typedef local float4* Tile;
            void say(int x) { printf("%d", x); }
            HEAD(16) memset(Tile tile, half scale) { say(1); }
            kernel void norm(global int* out) {}""")
        first, second = self.images()[0]["kernels"]
        self.assertEqual((first["name"], second["name"]), ("memset", "norm"))
        self.assertEqual(
            [(item["name"], item["kind"], item["size"]) for item in first["args"] + second["args"]],
            [
                ("tile", "local", 8),
                ("scale", "value", 2),
                ("keel_services_v2", "buffer", 8),
                ("out", "buffer", 8),
            ],
        )
        self.assertIn(b".reqntid 32, 1, 1", (self.folder / "out").read_bytes())

    def test_only_a_local_variable_is_shared_and_not_a_pointer_to_it(self):
        ptx = self.ptx_of("""
            #define NEAR __local
            kernel void k(global int* out) {
              NEAR int tile[64], *mine;
              mine = tile + get_local_id(0);
              *mine = 1;
              barrier(CLK_LOCAL_MEM_FENCE);
              *out = *mine;
            }""")
        self.assertEqual(re.findall(r"^\s*\.shared .*?(\[\d+\])?;", ptx, re.M), ["[256]"])

    def test_a_product_is_fused_only_within_an_expression(self):
        source = "kernel void k(global float* x) { %s }"
        fused = "x[0] += x[1] * x[2];"
        self.assertIn("fma.rn.f32", self.ptx_of(source % fused))
        for body in (
            "float p = x[1] * x[2]; x[0] += p;",
            f'_Pragma("OPENCL FP_CONTRACT OFF") {fused}',
        ):
            self.assertIn("mul.rn.f32", self.ptx_of(source % body))

    def test_a_sum_of_64_bits_is_not_made_a_dot_product_of_32(self):
        self.write(
            "a.cl",
            "kernel void k(global char* a, global uint* b, global ulong* sum) {"
            "  *sum = a[0] * 3ul + a[1] * 5ul + *b; }",
        )
        # Two targets, so that one process sets the switch twice.
        bundle = self.compile("a.cl", "sm_80", "--target=sm_90")
        self.assertNotIn(b"dp2a", bundle)
        self.assertEqual(bundle.count(b"add.s64"), 4)
        # In 32 bits, this could never hold.
        test = "*out = (char)(n - 1) * 3ul + (char)(n + 2) * 5ul + (UINT_MAX - n) == 0x100000006;"
        self.assertIn("setp", self.ptx_of(f"kernel void k(global int* out, int n) {{ {test} }}"))

    def test_no_byte_is_stored_straight_from_a_half(self):
        source = """
            #pragma OPENCL EXTENSION cl_khr_fp16 : enable
            kernel void k(global uchar* out, global half* x) { *out = as_ushort(x[0] - x[1]); }"""
        ptx = self.ptx_of(source)
        (half,) = re.findall(r"sub.rn.f16 (%\w+)", ptx)
        self.assertRegex(ptx, rf"cvt.u32.u16 (%\w+), {half};\s*st.global.u8\s+\S+ \1;")

    def test_options_and_pragmas_take_effect(self):
        scale = "kernel void k(global float* x) { *x *= 0.1; }"
        self.assertIn(".f64", self.ptx_of(scale))
        self.assertNotIn(".f64", self.ptx_of(scale, "-cl-single-precision-constant"))
        loop = "kernel void k(global int* x, int n) {\n#pragma unroll N\nwhile (n--) x[n] = n; }"
        self.assertEqual(self.ptx_of(loop, "-DN=1").count("st.global"), 1)
        self.assertGreaterEqual(self.ptx_of(loop, "-DN=4*4").count("st.global"), 16)
        version = "kernel void k(global int* x) { *x = __OPENCL_C_VERSION__; }"
        self.assertRegex(self.ptx_of(version, "-cl-std=CL2.0"), r"\b200;")
        self.assertIn("CL1.0 to CL3.0", self.failure("a.cl", "sm_90", "--options=-cl-std=CLC++"))

    def test_what_is_not_understood_is_refused_with_its_place(self):
        for message, source in REFUSALS.items():
            with self.subTest(message):
                self.write("a.cl", f"{source}\n{SET}")
                self.assertIn(message, self.failure("a.cl", "sm_90"))

    def test_deep_code_compiles_on_a_small_stack(self):
        chain = "".join(f"#define M{n} M{n + 1}\n" for n in range(20_000)) + "#define M20000 *x\n"
        value = "(" * 900 + " ^ ".join(["M0", *["*x"] * 2000]) + ")" * 900
        self.write("a.cl", f"{chain}kernel void k(global int* x) {{ x[1] = {value}; }}")
        subprocess.run(
            [KEEL, "compile", "a.cl", "-o", "out", "--target", "sm_90"],
            cwd=self.folder,
            env=self.environment,
            check=True,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10)),
        )
        self.assertEqual(self.images()[0]["kernels"][0]["name"], "k")


if __name__ == "__main__":
    main()
