load("//tools/build:defs.bzl", "embedded_files")

genrule(
    name = "ptx",
    srcs = [
        "kernels.cl",
        "//tests/conformance/kernels:builtins.cl",
    ],
    outs = ["kernels.ptx"],
    cmd = "clang-19 -x cl -cl-std=CL2.0 -O2 -Werror -target nvptx64-nvidia-cuda -nogpulib -march=sm_75 " +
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

embedded_files(
    name = "code",
    srcs = [
        "kernels.cl",
        ":ptx",
    ] + SHADERS.keys(),
    function = "keel::bench::code",
    visibility = ["//tools/bench:__pkg__"],
)
