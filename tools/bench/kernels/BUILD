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

# The source of each shader, and the macro that picks it.
SHADERS = {
    "add": ("decoder.glsl", "ADD"),
    "gemv": ("decoder.glsl", "GEMV"),
    "heat": ("kernels.glsl", "HEAT"),
    "normalise": ("decoder.glsl", "NORMALISE"),
    "saxpy": ("kernels.glsl", "SAXPY"),
    "squash": ("decoder.glsl", "SQUASH"),
    "step0": ("kernels.glsl", "FACTOR=3"),
    "step1": ("kernels.glsl", "FACTOR=5"),
    "step2": ("kernels.glsl", "FACTOR=7"),
    "step3": ("kernels.glsl", "FACTOR=9"),
    "turn": ("decoder.glsl", "TURN"),
}

[
    genrule(
        name = name,
        srcs = [source],
        outs = [name + ".spv"],
        cmd = "glslangValidator --quiet --target-env vulkan1.2 -S comp -D%s $< -o $@" % macro,
    )
    for name, (source, macro) in SHADERS.items()
]

kernel_bundle(
    name = "features",
    src = "features.cl",
    targets = [
        "opencl",
        "sm_75",
        "vulkan",
    ],
)

kernel_bundle(
    name = "portable",
    src = "portable.cl",
    targets = [
        "opencl",
        "sm_75",
    ],
)

# What nvcc builds, if there is one: the source and the options of each file.
FROM_NVCC = {
    "decoder.ptx": ("decoder.cu", "-ptx -arch=compute_75"),
    "twins.fatbin": ("twins.cu", "-fatbin -gencode arch=compute_90,code=sm_90 -gencode arch=compute_75,code=compute_75"),
} if NVCC else {}

[
    genrule(
        name = out.replace(".", "_"),
        srcs = [source],
        outs = [out],
        cmd = "%s -O3 %s $< -o $@" % (NVCC, options),
    )
    for out, (source, options) in FROM_NVCC.items()
]

embedded_files(
    name = "code",
    srcs = [
        "decoder.cl",
        "features.cl",
        "kernels.cl",
        "portable.cl",
        ":features",
        ":portable",
        ":ptx",
    ] + FROM_NVCC.keys() + SHADERS.keys(),
    function = "keel::bench::code",
    visibility = ["//tools/bench:__pkg__"],
)
