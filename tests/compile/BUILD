load("@keel_cuda//:toolkit.bzl", "CUDA_HOME")
load("@rules_python//python:defs.bzl", "py_library", "py_test")
load("//tools/build:defs.bzl", "keel_test")
load("//tools/build:kernels.bzl", "kernel_library")

package(default_testonly = True)

py_library(
    name = "harness",
    srcs = [
        "generator.py",
        "harness.py",
    ],
    data = ["//tests/conformance/kernels:portable_sources"],
    deps = ["//tests/support:programs"],
)

[
    py_test(
        name = file.removesuffix(".py"),
        srcs = [file],
        env = {"KEEL_CUDA_HOME": CUDA_HOME},
        env_inherit = ["KEEL_TEST_SEEDS"],
        tags = ["extended"] if file == "generated_test.py" else [],
        deps = [
            ":harness",
            "//tools/build:unittest_main",
        ],
    )
    for file in glob(["*_test.py"])
]

kernel_library(
    name = "set_kernel",
    src = "embedded.cl",
    hdrs = ["embedded.h"],
    options = "'-DFROM_OPTION=3 + 4'",
    targets = ["vulkan"],
)

keel_test(
    name = "api_test",
    srcs = ["api_test.cc"],
    copts = ["-include tests/compile/set_kernel.h"],
    env = {
        "KEEL_CACHE": "0",
        "KEEL_DRIVERS": "vulkan",
    },
    deps = [
        ":set_kernel",
        "//:keel",
        "//tests/support:scoped_variable",
    ],
)
