"""What Keel compiles keeps its parameters' names, sizes and types, whatever the route."""

from typing import Any

from tests.compile.harness import CUDA, CompileTest
from tools.build.unittest_main import main

OPENCL = """
typedef float real;
typedef global double* Doubles;
typedef struct { float3 place; float power; } Lamp;
enum Mode { PLAIN };
#define VECTORS(name) global short4* name
kernel void k(real a, global const real* x, Doubles d, VECTORS(v), Lamp lamp, global Lamp* lamps,
              constant unsigned int* class, global void* any, enum Mode mode) {}
"""
OPENCL_SIGNATURE = [
    ("a", 4, "float"),
    ("x", 8, "float32*"),
    ("d", 8, "float64*"),
    ("v", 8, "int16*"),
    ("lamp", 32, "composite"),
    ("lamps", 8, "*"),
    ("class", 8, "uint32*"),
    ("any", 8, "*"),
    ("mode", 4, "integer"),
]
CUDA_SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <keel/kernel.h>
using real = float;
struct Pair { int a; double b; };
extern "C" __global__ void k(real a, const float4* __restrict__ x, __half h, __nv_bfloat16* b,
                             Pair pair, size_t count, int, void* any, float** rows,
                             KEEL_SERVICES) {}
namespace inner { template <class T> __global__ void t(T value, T (*tiles)[4]) {} }
template __global__ void inner::t<double>(double, double (*)[4]);
"""
GLSL = """#version 450
#extension GL_EXT_buffer_reference : require
struct Lamp { float power; int id; };
layout(binding = 0) buffer A { vec4 vectors[]; };
layout(binding = 1) buffer B { uint count; float mixed[]; };
layout(binding = 2) buffer C { Lamp lamps[]; };
layout(binding = 3) buffer D { uint words[]; };
layout(binding = 4) buffer E { float either[]; };
layout(binding = 4) buffer F { int other[]; };
layout(buffer_reference) buffer Integers { int values[]; };
layout(push_constant) uniform P { Integers integers; };
void main() {
  words[0] = count + lamps[0].id + other[0] + integers.values[0];
  vectors[0].x = either[0];
}
"""
AMD_IR = """target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out,
                             float %factor, i32 %count) {
  ret void
}
"""


def signature(kernel: dict[str, Any]) -> list[tuple[str, int, str]]:
    return [
        (
            it["name"],
            it["size"],
            f"{it['pointee'] or ''}*" if it["kind"] == "buffer" else it["type"],
        )
        for it in kernel["args"]
    ]


class Signatures(CompileTest):
    def test_opencl_c_through_clang(self) -> None:
        self.write("k.cl", OPENCL)
        self.compile("k.cl", "sm_75", "--target=gfx90a", "--target=vulkan", "--target=opencl")
        found = {it["format"]: signature(it["kernels"][0]) for it in self.images()}
        self.assertEqual(
            found, dict.fromkeys(["ptx", "amdgpu", "spirv", "opencl-c"], OPENCL_SIGNATURE)
        )

    def test_opencl_c_through_nvrtc(self) -> None:
        self.need_nvrtc()
        self.write("k.cl", OPENCL)
        self.compile("k.cl", "sm_90", KEEL_CLANG="none")
        self.assertEqual(signature(self.images()[0]["kernels"][0]), OPENCL_SIGNATURE)

    def test_cuda_in_ptx_and_in_a_cubin_that_nvidias_tools_still_take(self) -> None:
        self.need_nvrtc()
        self.write("k.cu", CUDA_SOURCE)
        self.compile("k.cu", "sm_90", "--options=-lineinfo -use_fast_math")
        ptx, cubin = self.images("--extract", "images")
        (self.folder / "out").write_bytes((self.folder / cubin["extracted_to"]).read_bytes())
        for image in ptx, cubin, self.images()[0]:
            plain, template = sorted(image["kernels"], key=lambda it: it["name"] != "k")
            unnamed = plain["args"][6]["name"]
            self.assertEqual(
                signature(plain),
                [
                    ("a", 4, "float"),
                    ("x", 8, "float32*"),
                    ("h", 2, "float"),
                    ("b", 8, "bfloat16*"),
                    ("pair", 16, "composite"),
                    ("count", 8, "unsigned"),
                    (unnamed, 4, "signed"),
                    ("any", 8, "*"),
                    ("rows", 8, "*"),
                    ("keel_services_v2", 8, "uint32*"),
                ],
            )
            self.assertEqual(signature(template), [("value", 8, "float"), ("tiles", 8, "float64*")])
        packing = [CUDA / "bin/fatbinary", "--create=f", "--image3=kind=elf,sm=90,file=out"]
        self.output(*packing)

    def test_glsl_tells_the_one_type_of_a_block(self) -> None:
        self.write("k.comp", GLSL)
        self.compile("k.comp", "vulkan")
        pointees = [it["pointee"] for it in self.images()[0]["kernels"][0]["args"]]
        self.assertEqual(pointees, ["float32", None, None, "uint32", None, "int32"])

    def test_llvm_ir_tells_names_and_the_types_of_values(self) -> None:
        self.write("k.ll", AMD_IR)
        self.compile("k.ll", "gfx90a")
        self.assertEqual(
            signature(self.images()[0]["kernels"][0]),
            [("out", 8, "*"), ("factor", 4, "float"), ("count", 4, "integer")],
        )


if __name__ == "__main__":
    main()
