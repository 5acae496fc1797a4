load("@keel_cuda//:toolkit.bzl", "NVCC")
load("@rules_cc//cc:defs.bzl", "cc_library")
load("//drivers/hsa:processors.bzl", "code_for_each_processor")
load("//tools/build:defs.bzl", "embedded_files")
load("//tools/build:kernels.bzl", "kernel_bundle", "spirv_shaders")

package(default_visibility = ["//:__subpackages__"])

exports_files([
    "builtins.cl",
    "kernels.cl",
])

# clang leaves reqd_work_group_size out of PTX.
REQUIRE_SIZE = "sed '/entry reduce(/,/^)/s/^)/) .reqntid 64, 1, 1/'"

[
    genrule(
        name = name,
        srcs = [
            "builtins.cl",
            "kernels.cl",
        ],
        outs = [name + ".ptx"],
        cmd = "clang-19 -x cl -cl-std=CL2.0 -O2 -Werror -target nvptx64-nvidia-cuda -nogpulib --cuda-path=/nonexistent " + flags +
              " -include $(location builtins.cl) -S $(location kernels.cl) -o - | " + REQUIRE_SIZE + " >$@",
    )
    for name, flags in [
        ("kernels", "-march=sm_75 -Xclang -target-feature -Xclang +ptx70"),
        ("clusters", "-march=sm_90 -Xclang -target-feature -Xclang +ptx80 -DCLUSTERS"),
    ]
]

# Machine code needs the CUDA toolkit. Without it, the tests of these two formats skip.
ASSEMBLED = {
    "sm_90.cubin": "-cubin -arch=sm_90",
    "kernels.fatbin": "-fatbin -gencode arch=compute_75,code=[sm_80,sm_90,compute_75]",
} if NVCC else {}

[
    genrule(
        name = "assemble_" + out,
        srcs = [":kernels"],
        outs = [out],
        cmd = "%s %s $< -o $@" % (NVCC, flags),
    )
    for out, flags in ASSEMBLED.items()
]

[
    genrule(
        name = "cuda_only",
        srcs = [
            "cuda_only.cu",
            "//hal:keel/kernel.h",
        ],
        outs = ["cuda_only.ptx"],
        cmd = NVCC + " -ptx -rdc=true -arch=sm_75 -Ihal $(location cuda_only.cu) -o $@",
    )
    for _ in ([NVCC] if NVCC else [])
]

# The second has kernels that need sm_90.
CHAINS = {
    "chains.ptx": "sm_75",
    "chains_sm_90.ptx": "sm_90",
} if NVCC else {}

[
    genrule(
        name = "chains_for_" + processor,
        srcs = [
            "chains.cu",
            "chains.h",
        ],
        outs = [out],
        cmd = "%s -ptx -arch=%s $(location chains.cu) -o $@" % (NVCC, processor),
    )
    for out, processor in CHAINS.items()
]

[
    kernel_bundle(
        name = name,
        src = name + ".cl",
        hdrs = hdrs,
        targets = [
            "gfx90a",
            "opencl",
            "sm_75",
            "vulkan",
        ],
    )
    for name, hdrs in {
        "chains": ["chains.h"],
        "steps": [],
    }.items()
]

kernel_bundle(
    name = "services",
    src = "services.cl",
    targets = [
        "gfx90a",
        "opencl",
        "sm_75",
        "vulkan",
    ],
)

kernel_bundle(
    name = "pitfalls",
    src = "pitfalls.cl",
    targets = [
        "opencl",
        "vulkan",
    ],
)

kernel_bundle(
    name = "vulkan_edits",
    src = "vulkan_edits.cl",
    targets = ["vulkan"],
)

genrule(
    name = "opencl_spirv",
    srcs = ["opencl.spvasm"],
    outs = ["opencl.spv"],
    cmd = "spirv-as --target-env spv1.0 $< -o $@",
)

code_for_each_processor(
    name = "amd",
    src = "kernels.cl",
    hdrs = ["builtins.cl"],
    flags = "-include $(location builtins.cl)",
    processors = [
        "90a",
        "942",
    ],
)

spirv_shaders(
    name = "shaders",
    srcs = glob(["*.comp"]),
)

PORTABLE = [
    "constructs",
    "halves",
    "kernels",
    "language",
    "maths",
    "subgroups",
    "version2",
]

[
    kernel_bundle(
        name = "bundle_" + name,
        src = name + ".cl",
        out = name + ".bundle",
        hdrs = ["maths.h"],
        options = "-Werror" + (" -cl-std=CL2.0" if name == "version2" else ""),
        targets = [
            "sm_75",
            "gfx90a",
            "vulkan",
            "opencl",
        ],
    )
    for name in PORTABLE
]

kernel_bundle(
    name = "more_maths",
    src = "maths.cl",
    hdrs = ["maths.h"],
    options = "-Werror -DMORE -cl-single-precision-constant",  # Which must not reach the functions.
    targets = [
        "gfx90a",
        "opencl",
        "sm_75",
        "vulkan",
    ],
)

filegroup(
    name = "portable_sources",
    srcs = [name + ".cl" for name in PORTABLE] + [
        "c_rules.cl",
        "maths.h",
    ],
)

cc_library(
    name = "maths",
    hdrs = ["maths.h"],
)

embedded_files(
    name = "code",
    testonly = True,
    srcs = [
        "c_rules.cl",
        "chains.cl",
        "chains.h",
        "maths.h",
        "services.cl",
        "steps.cl",
        ":amd",
        ":chains",
        ":clusters",
        ":kernels",
        ":more_maths",
        ":opencl_spirv",
        ":pitfalls",
        ":services",
        ":shaders",
        ":steps",
        ":vulkan_edits",
    ] + [name + ".cl" for name in PORTABLE] + [name + ".bundle" for name in PORTABLE] + ([":cuda_only"] if NVCC else []) + ASSEMBLED.keys() + CHAINS.keys(),
    function = "keel::conformance::code",
)
