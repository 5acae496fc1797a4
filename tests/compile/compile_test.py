"""Each language reaches its targets, and what cannot is refused with its cause."""

import json

from tests.compile.harness import CUDA, KERNELS, SET, CompileTest
from tests.support.programs import KEEL
from tools.build.unittest_main import main

SIGNATURE = """
typedef struct __attribute__((aligned(16))) { char tag; double real[2]; } Wide;
kernel __attribute__((reqd_work_group_size(4, 2 * 3, 1)))
void mixed(constant float* in, ulong count, local int* scratch, short3 small, Wide wide) {}
"""
TYPES = """
typedef float int32;
typedef struct { float only; } Box;
kernel void types(char a, unsigned int b, ulong c, float d, double e, float2 f, global float* g,
                  int32 h, Box i) { *g = a + b + c + d + e + f.x + h + i.only; }
"""
NVPTX_IR = """target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @twice(ptr addrspace(1) %out) {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  store i32 %id, ptr addrspace(1) %out
  ret void
}
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
"""
MACROS = """
#if __OPENCL_C_VERSION__ != WANTED || __OPENCL_VERSION__ != WANTED
#error wrong version
#endif
#if !defined(cl_khr_fp16) || !defined(cl_khr_subgroups) || !defined(cl_khr_int64_base_atomics)
#error a feature is denied
#endif
#if defined(__IMAGE_SUPPORT__) || defined(__opencl_c_images) || defined(__opencl_c_pipes) || \\
    defined(__opencl_c_work_group_collective_functions) || defined(cl_khr_integer_dot_product)
#error a feature is claimed
#endif
#if defined(cl_ext_float_atomics) != (WANTED >= 200)
#error wrong for this version
#endif
kernel void k() {}
"""
OWN_NAMES = """
#define REDUCE(operation) sub_group_reduce_##operation
#ifndef cl_khr_subgroups
uint get_sub_group_id(void) { return 1; }
#endif
uint sub_group_elect(float tens) { return 10 * tens; }
kernel void k(global uint* out) {
  *out = sub_group_elect(7.0f) + REDUCE(add)(T) + get_sub_group_id();
}
"""
OUTSIDE_THE_SUBSET = {
    "goto": "goto end; end: ;",
    "the recursive call of k": "if (*out) k(out);",
    "the function elsewhere": "void elsewhere(int); elsewhere(1);",
    "a copy of more than 4096 bytes": "struct { int a[2000]; } a, b; a = b;",
    "an image, a sampler or a pipe": "const sampler_t s = 0; (void)s;",
    "a kernel with more than 262124 bytes": "constant int t[65536] = {1}; *out = t[*out];",
    "an alignment that a type gives": "struct { _Alignas(short) char c; } s; *out = sizeof(s);",
    "code that is nested more than": "*out = " + " + ".join(["*out"] * 400) + ";",
}


class Routes(CompileTest):
    def test_one_source_gives_an_image_for_every_usual_target(self):
        self.write("set.cl", SET)
        output, notes = self.keel("compile", "set.cl", "-o", "out", "--json")
        report = json.loads(output)
        amd = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"]
        if "gfx950 needs clang 20" in notes + output:
            amd.remove("gfx950")
        expected = ["sm_75", *amd, "vulkan", "opencl"]
        self.assertEqual([image["target"] for image in report["images"]], expected)
        self.assertEqual(
            [image["kernels"] for image in report["images"]], [["set"]] * len(expected)
        )
        self.keel("compile", "set.cl", "-o", "again", KEEL_CACHE="0")
        self.assertEqual((self.folder / "again").read_bytes(), (self.folder / "out").read_bytes())
        for driver in "opencl", "vulkan":
            words = self.run_kernel("out", driver, 1, KEEL_CLANG="none", KEEL_GLSLANG="none")
            self.assertEqual(words, [77])

    def test_clangs_own_tool_unbundles_the_file(self):
        self.write("set.cl", SET)
        self.compile("set.cl", "gfx90a", "--target", "vulkan", "--target", "sm_80")
        extracted = self.images("--extract", "images")[0]["extracted_to"]
        words = (
            "--unbundle --type=o --input=out --output=amd --targets=hipv4-amdgcn-amd-amdhsa--gfx90a"
        )
        self.output("clang-offload-bundler-19", *words.split())
        self.assertEqual((self.folder / "amd").read_bytes(), (self.folder / extracted).read_bytes())

    def assert_signature(self, image):
        (kernel,) = image["kernels"]
        self.assertEqual(
            [(item["name"], item["kind"], item["size"]) for item in kernel["args"]],
            [
                ("in", "buffer", 8),
                ("count", "value", 8),
                ("scratch", "local", 8),
                ("small", "value", 8),
                ("wide", "value", 32),
            ],
        )
        self.assertEqual(
            [item["type"] for item in kernel["args"][:4]], [None, "unsigned", None, "composite"]
        )
        if image["format"] == "ptx":
            self.assertEqual(kernel["workgroup_size"], [4, 6, 1])

    def test_ptx_and_opencl_images_have_full_signatures(self):
        self.write("mixed.cl", SIGNATURE)
        self.compile("mixed.cl", "sm_75", "--target", "opencl")
        ptx, opencl = self.images()
        self.assert_signature(ptx)
        self.assert_signature(opencl)

    def test_replaced_built_ins_leave_the_sources_names_and_take_halves(self):
        names = ["atan", "erf", "erfc", "expm1", "ldexp", "sin", "tan"]
        named = "".join(f"kernel void {it}(global int* {it}) {{}}\n" for it in names)
        self.write("named.cl", named)
        calls = " + ".join("ldexp(*x, 2)" if it == "ldexp" else f"{it}(*x)" for it in names)
        self.write(
            "halves.cl",
            "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
            f"kernel void k(global half3* x) {{ *x = fma(*x, *x, {calls}); }}",
        )
        for target in "sm_75", "gfx90a":
            self.compile("named.cl", target)
            found = {(it["name"], it["args"][0]["name"]) for it in self.images()[0]["kernels"]}
            self.assertEqual(found, {(it, it) for it in names})
        self.compile("halves.cl", "gfx90a")
        self.assertEqual([it["name"] for it in self.images()[0]["kernels"]], ["k"])

    def test_native_rsqrt_is_one_instruction_on_nvidia(self):
        self.write("root.cl", "kernel void k(global float4* x) { *x = native_rsqrt(*x); }")
        ptx = self.compile("root.cl", "sm_75")
        self.assertEqual(ptx.count(b"rsqrt.approx.f32"), 4)
        self.assertNotIn(b"sqrt.rn", ptx)

    def test_every_target_tells_the_types_of_values(self):
        self.write("types.cl", TYPES)
        self.compile("types.cl", "sm_75", "--target=opencl", "--target=vulkan", "--target=gfx90a")
        told = ["signed", "unsigned", "unsigned", "float", "float", "composite", None]
        self.assertEqual(
            {it["format"]: [a["type"] for a in it["kernels"][0]["args"]] for it in self.images()},
            {
                "ptx": [*told, "float", "composite"],
                "opencl-c": [*told, "float", "composite"],
                "spirv": [*told, "float", "composite"],
                "amdgpu": [*told, "float", "composite"],
            },
        )

    def test_opencl_c_reaches_ptx_without_clang(self):
        self.need_nvrtc()
        self.write("mixed.cl", SIGNATURE)
        self.assertIn(b"NVIDIA NVVM", self.compile("mixed.cl", "sm_80", KEEL_CLANG="none"))
        self.assert_signature(self.images()[0])

    def test_ptxas_takes_the_conformance_kernels_from_both_compilers(self):
        self.need_nvrtc()
        for source in "kernels.cl", "language.cl", "maths.cl":
            for variables in {}, {"KEEL_CLANG": "none"}:
                self.compile(str(KERNELS / source), "sm_90", **variables)
                ptx = self.images("--extract", f"{source}{len(variables)}")[0]["extracted_to"]
                self.output(CUDA / "bin/ptxas", "-arch=sm_90", ptx)

    def test_ptxas_takes_the_newer_conformance_kernels_from_clang(self):
        self.need_nvrtc()
        for name in "c_rules", "constructs", "halves", "subgroups", "version2":
            self.compile(str(KERNELS / f"{name}.cl"), "sm_90", "--options=-cl-std=CL3.0")
            ptx = self.images("--extract", name)[0]["extracted_to"]
            self.output(CUDA / "bin/ptxas", "-O0", "-arch=sm_90", ptx)

    def test_services_add_no_load_that_would_keep_a_kernel_from_starting_early(self):
        self.need_nvrtc()
        body = '{ if (assert(*x)) printf("%d is a number\\n", *x); }'
        header = "#include <keel/kernel.h>\n"
        self.write("own.cl", 'kernel void k(global int* x) { printf("%s: %d\\n", "x", *x); }')
        self.write("keel.cl", f"{header}kernel void k(global int* x, KEEL_SERVICES) {body}")
        self.write("keel.cu", f"{header}__global__ void k(int* x, KEEL_SERVICES) {body}")
        for source in "own.cl", "keel.cl", "keel.cu":
            for variables in {}, {"KEEL_CLANG": "none"}:
                code = self.compile(source, "sm_90", **variables)
                self.assertIn(b"atom.", code)
                self.assertNotIn(b"ld.global.nc", code, (source, variables))

    def test_llvm_ir_is_taken_as_text_and_as_bitcode(self):
        self.write("twice.ll", NVPTX_IR)
        self.output("llvm-as-19", "twice.ll", "-o", "bitcode")
        for source in "twice.ll", "bitcode":
            self.assertIn(b"%tid.x", self.compile(source, "sm_120"))
            self.assertEqual(self.images()[0]["kernels"][0]["name"], "twice")
            self.assertIn("IR for NVIDIA GPUs", self.failure(source, "gfx90a"))
        self.write("twice.ll", NVPTX_IR.replace("store", "stoer"))
        self.assertIn("twice.ll:4:3", self.failure("twice.ll", "sm_80"))

    def test_macros_tell_the_truth_on_every_target(self):
        self.write("macros.cl", MACROS)
        for version in "1.2", "2.0", "3.0":
            options = f"--options=-cl-std=CL{version} -Werror -DWANTED={version[0]}{version[2]}0"
            self.compile("macros.cl", "sm_90", "--target=gfx90a", "--target=vulkan", options)

    def test_the_library_leaves_the_sources_names_and_macros_alone(self):
        self.write("own.cl", OWN_NAMES)
        options = "--options=-Dlanes=( -Dx=y -DT=7"
        for driver in "opencl", "vulkan":
            self.assertEqual(self.run_kernel("own.cl", driver, 1, options), [77])
        self.compile("own.cl", "sm_90", "--target=gfx90a", options)

    def test_deep_source_needs_none_of_the_callers_stack(self):
        def chain(count):
            calls = [f"int f{n + 1}(int x) {{ return f{n}(x) + 1; }}" for n in range(count)]
            return "\n".join(
                ["int f0(int x) { return x; }", *calls, SET.replace("77", f"f{count}(0)")]
            )

        # The limit does not reach clang, whose own stack would be too small.
        clang = self.write("clang", '#!/bin/sh\nulimit -s 8192\nexec clang-19 "$@"\n')
        clang.chmod(0o755)
        small_stack = ["sh", "-c", 'ulimit -S -s 256; exec "$@"', "sh", KEEL]
        command = [*small_stack, "compile", "deep.cl", "-o", "out", "--target", "vulkan"]
        self.write("deep.cl", chain(500))
        self.output(*command, KEEL_CLANG=clang)
        self.write("deep.cl", chain(2000))
        self.assertIn("with its callers, nested", self.attempt(*command, KEEL_CLANG=clang).stderr)

    def test_diagnostics_name_the_users_lines(self):
        self.write("inner.h", "\n\nint f(void) { return MISSING; }\n#warning mind this\n")
        self.write("a.cl", '#include <keel/kernel.h>\n#include "inner.h"\n' + SET)
        for target in "sm_75", "gfx90a", "vulkan", "opencl":
            self.assertIn("inner.h:3:22: error", self.failure("a.cl", target))
        for _ in "cold", "warm":
            log = self.keel("compile", "a.cl", "-o", "out", "--target", "sm_75", "-DMISSING")[1]
            self.assertIn("inner.h:4:2: warning: mind this", log)


class Refusals(CompileTest):
    def test_vulkan_names_the_line_and_the_construct(self):
        for construct, code in OUTSIDE_THE_SUBSET.items():
            with self.subTest(construct):
                self.write(
                    "k.cl",
                    f"#include <keel/kernel.h>\n#undef printf\n{SET}"
                    f"kernel void k(global int* out) {{\n{code}\n}}",
                )
                self.assertIn(f"k.cl:5: error: {construct}", self.failure("k.cl", "vulkan"))

    def test_images_are_refused_as_such(self):
        head = "kernel void k(read_only image2d_t in, global float4* out)"
        self.write("k.cl", head + " { *out = read_imagef(in, (int2)0); }")
        for target in "sm_90", "gfx90a", "vulkan":
            self.assertRegex(
                self.failure("k.cl", target), "uses images|an image, a sampler or a pipe"
            )

    def test_a_call_of_a_kernel_compiles_whatever_its_attributes_and_the_options(self):
        for attribute, option in ("", "-O0"), ("noinline", "-g"), ("optnone", "-O3"):
            with self.subTest(attribute=attribute, option=option):
                self.write(
                    "k.cl",
                    f"__attribute__(({attribute})) kernel void a(local int* p) {{ *p = 1; }}"
                    "kernel void b(local int* p) { a(p); }",
                )
                self.compile("k.cl", "gfx90a", f"--options={option}")
                ptx = self.compile("k.cl", "sm_75", f"--options={option}")
                self.assertIn(b".entry a(", ptx)
                self.assertNotIn(b"call.uni", ptx)

    def test_a_generic_amd_target_gives_version_6_for_its_family(self):
        self.write("sine.cl", SET.replace("77", "sin(1.0f * *out)"))
        self.compile("sine.cl", "gfx11-generic")
        self.assertEqual(self.images("--for", "gfx1151")[0]["target"], "gfx11-generic")
        refusal = self.keel(
            "compile", "sine.cl", "--target", "gfx7-generic", "-o", "out", status=2
        )[1]
        self.assertIn("is not a device's target", refusal)

    def test_a_processor_that_clang_lacks_names_the_clang_that_has_it(self):
        self.write("set.cl", SET)
        message = self.failure("set.cl", "gfx950:xnack-", KEEL_CLANG="clang-19")
        self.assertIn("gfx950 needs clang 20 or later", message)

    def test_rocms_clang_wins_for_amd_unless_it_is_older(self):
        self.write("set.cl", SET)
        folder = self.folder / "rocm/llvm/bin"
        folder.mkdir(parents=True)
        rocm = {"ROCM_PATH": str(self.folder / "rocm")}
        (folder / "clang-17").symlink_to("/bin/false")
        self.compile("set.cl", "gfx90a", **rocm)
        (folder / "clang-24").symlink_to("/bin/false")
        self.assertIn("rocm/llvm/bin/clang-24 failed", self.failure("set.cl", "gfx90a", **rocm))
        self.compile("set.cl", "sm_75", **rocm)

    def test_a_missing_tool_says_what_to_install(self):
        self.write("set.cl", SET)
        self.write("sine.cl", SET.replace("77", "sin(1.0f * *out)"))
        self.write("set.cu", "__global__ void set() {}")
        self.assertIn("clang-19", self.failure("set.cl", "gfx90a", PATH="/absent"))
        self.assertIn("glslang-tools", self.failure("set.cl", "vulkan", KEEL_GLSLANG="absent"))
        self.assertIn("CUDA toolkit", self.failure("set.cu", "sm_90", KEEL_NVRTC="none"))
        both = self.failure("set.cl", "sm_90", KEEL_CLANG="none", KEEL_NVRTC="none")
        self.assertRegex(both, "clang-19.*CUDA toolkit")
        self.assertRegex(self.failure("sine.cl", "sm_90", KEEL_LIBCLC="none"), ": sin.*libclc-19")
        self.assertIn(b".entry set", self.compile("set.cl", "sm_90", KEEL_LIBCLC="none"))

    def test_a_libclc_of_another_version_is_named_as_the_cause(self):
        self.write("set.cl", SET)
        flag = '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"amdhsa_code_object_version", i32 300}'
        self.write("old.ll", 'target triple = "amdgcn-amd-amdhsa"\n' + flag)
        for name in "amdgcn--amdhsa.bc", "amdgcn-amd-amdhsa.bc":
            self.output("llvm-as-19", "old.ll", "-o", name)
            message = self.failure("set.cl", "gfx90a", KEEL_LIBCLC=str(self.folder))
            self.assertIn(f"{name} is for another version of clang", message)
            (self.folder / name).unlink()

    def test_a_failure_leaves_the_output_as_it_was(self):
        self.write("out", "old")
        self.write("set.cl", SET.encode("utf-16"))
        self.assertIn("UTF-16", self.failure("set.cl", "opencl"))
        self.write("set.cl", "int helper(void) { return 1; }")
        self.assertIn("has no kernel", self.failure("set.cl", "vulkan"))
        self.assertIn("absent.cl", self.failure("absent.cl", "opencl"))
        self.write("set.comp", "#version 450\nvoid main() {}\n")
        self.assertIn("GLSL cannot be compiled for sm_90", self.failure("set.comp", "sm_90"))
        self.assertEqual((self.folder / "out").read_text(), "old")

    def test_wrong_usage_exits_with_2(self):
        self.write("set.cl", SET)
        self.write("notes", "no language")
        for cause, words in {
            "not a device's target": "set.cl -o out --target metal",
            "replace the source": "set.cl -o ./set.cl",
            "cannot tell the language": "notes -o out",
            "-x takes": "set.cl -o out -x c",
            "unclosed": "set.cl -o out --options '",
        }.items():
            self.assertIn(cause, self.keel("compile", *words.split(), status=2)[1])
        self.assertEqual((self.folder / "set.cl").read_text(), SET)

    def test_no_shell_sees_the_options(self):
        self.write("$(touch a).cl", SET.replace("77", "sizeof(TEXT)"))
        options = ["--options", """'-DTEXT="`touch b`;"'"""]
        self.assertEqual(self.run_kernel("$(touch a).cl", "vulkan", 1, *options), [11])
        self.assertEqual(list(self.folder.glob("[ab]")), [])


if __name__ == "__main__":
    main()
