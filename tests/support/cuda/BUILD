load("@rules_python//python:defs.bzl", "py_test")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools/build:defs.bzl", "keel_binary", "keel_library")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

keel_library(
    name = "state",
    hdrs = ["stand_in.h"],
    deps = ["@keel_cuda//:headers"],
)

keel_binary(
    name = "libcuda.so.1",
    srcs = [
        "stand_in.cc",
        "stand_in_kernels.cc",
        "stand_in_kernels.h",
    ],
    copts = ["-O0"],
    linkopts = ["-Wl,-soname,libcuda.so.1"],
    linkshared = True,
    deps = [":state"],
)

sh_test(
    name = "rules_test",
    srcs = ["//tests/conformance:run.sh"],
    args = [
        "$(rootpath //tests/conformance)",
        "--gtest_filter=*CudaRules*:Growable.*",
    ],
    data = [
        ":libcuda.so.1",
        "//tests/conformance",
    ],
    env = {
        "KEEL_DRIVERS": "cuda",
        "LD_LIBRARY_PATH": "tests/support/cuda",
    },
)

py_test(
    name = "missing_functions_test",
    srcs = ["missing_functions_test.py"],
    data = [
        ":libcuda.so.1",
        "//tests/conformance",
    ],
    deps = [
        "//tests/support:programs",
        "//tools/build:unittest_main",
    ],
)
