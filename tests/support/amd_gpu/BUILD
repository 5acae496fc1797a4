"""Simulated AMD GPUs under the real ROCr. For tests only: see docs/hsa.md."""

load("//tools/build:defs.bzl", "embedded_files", "keel_binary", "keel_library")
load(":defs.bzl", "amd_code_objects", "simulated_tests")

package(default_testonly = True)

USERS = [
    "//bindings/julia:__pkg__",
    "//bindings/python:__pkg__",
    "//drivers/hsa:__subpackages__",
    "//primitives:__pkg__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
]

exports_files(
    ["simulate.sh"],
    visibility = USERS,
)

keel_library(
    name = "testing",
    hdrs = [
        "chip.h",
        "own_process.h",
        "statistics.h",
    ],
    linkopts = ["-ldl"],
    visibility = USERS,
    deps = ["//third_party:gtest"],
)

keel_binary(
    name = "libhsakmt.so.1",
    srcs = glob(
        [
            "*.cc",
            "*.h",
            "cdna/*",
        ],
        exclude = [
            "*_test.cc",
            "own_process.h",
            "test_client.*",
        ],
    ),
    additional_linker_inputs = ["exports.lds"],
    apart = ["thunk_absent.cc"],  # It defines functions that the others know by other types.
    copts = ["-ffp-contract=off"],
    linkopts = [
        "-ldl",
        "-pthread",
        "-Wl,-soname,libhsakmt.so.1",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    visibility = USERS,
    deps = ["//base"],
)

amd_code_objects(
    name = "kernels",
    src = "testdata/kernels.cl",
    version = 5,
)

amd_code_objects(
    name = "expressions",
    src = "testdata/expressions.cl",
    flags = "-cl-no-stdinc -ffp-contract=off -cl-fp32-correctly-rounded-divide-sqrt",
)

genrule(
    name = "host_expressions",
    srcs = ["testdata/expressions.cl"],
    outs = ["host_expressions.o"],
    cmd = "clang-19 -x c -O1 -Werror -fPIC -ffp-contract=off -c $< -o $@",
)

embedded_files(
    name = "test_code",
    testonly = True,
    srcs = [
        ":expressions",
        ":kernels",
    ],
    function = "keel::amd_gpu::test_code",
)

keel_binary(
    name = "simulator_tests",
    srcs = glob([
        "*_test.cc",
        "test_client.*",
    ]) + [":host_expressions"],
    linkopts = ["-lhsa-runtime64"],
    deps = [
        ":test_code",
        ":testing",
        "//base",
        "//third_party:gtest_main",
    ],
)

simulated_tests(
    name = "simulator_test",
    size = "small",
    binary = ":simulator_tests",
)
