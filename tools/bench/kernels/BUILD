load("@keel_cuda//:toolkit.bzl", "NVCC")
load("//tools/build:defs.bzl", "embedded_files")
load("//tools/build:kernels.bzl", "kernel_bundle")

genrule(
    name = "ptx",
    srcs = [
        "kernels.cl",
        "//tests/conformance/kernels:builtins.cl",
    ],
    outs = ["kernels.ptx"],
    cmd = "clang-19 -x cl -cl-std=CL2.0 -O2 -Werror -target nvptx64-nvidia-cuda -nogpulib --cuda-path=/nonexistent -march=sm_75 " +
          "-Xclang -target-feature -Xclang +ptx70 -include $(location //tests/conformance/kernels:builtins.cl) " +
          "-S $(location kernels.cl) -o $@",
)

SHADERS = {
    "heat": "HEAT",
    "saxpy": "SAXPY",
    "step0": "FACTOR=3",
    "step1": "FACTOR=5",
    "step2": "FACTOR=7",
    "step3": "FACTOR=9",
}

[
    genrule(
        name = name,
        srcs = ["kernels.glsl"],
        outs = [name + ".spv"],
        cmd = "glslangValidator --quiet --target-env vulkan1.2 -S comp -D%s $< -o $@" % macro,
    )
    for name, macro in SHADERS.items()
]

kernel_bundle(
    name = "portable",
    src = "portable.cl",
    targets = [
        "opencl",
        "sm_75",
    ],
)

TWINS = ["twins.fatbin"] if NVCC else []

[
    genrule(
        name = "twins",
        srcs = ["twins.cu"],
        outs = [out],
        cmd = NVCC + " -fatbin -O3 -gencode arch=compute_90,code=sm_90 -gencode arch=compute_75,code=compute_75 $< -o $@",
    )
    for out in TWINS
]

embedded_files(
    name = "code",
    srcs = [
        "kernels.cl",
        "portable.cl",
        ":portable",
        ":ptx",
    ] + TWINS + SHADERS.keys(),
    function = "keel::bench::code",
    visibility = ["//tools/bench:__pkg__"],
)
