load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests/support/amd_gpu:defs.bzl", "simulated_tests")
load("//tools/build:defs.bzl", "embedded_files", "keel_library", "keel_test", "library_beside")

exports_files(["keel/primitives.h"])

cc_library(
    name = "header",
    hdrs = ["keel/primitives.h"],
    strip_include_prefix = "/primitives",
    visibility = ["//visibility:public"],
    deps = ["//hal"],
)

embedded_files(
    name = "kernels",
    srcs = glob(["kernels/*.cl"]),
    function = "keel::primitives::kernel_files",
)

# The primitives, linked into whatever depends on them. That also needs //:keel or //:keel_static.
keel_library(
    name = "static",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        ":header",
        ":kernels",
        "//base",
    ],
    alwayslink = True,
)

library_beside(
    name = "libkeel_primitives.so.1",
    additional_linker_inputs = ["exports.lds"],
    libraries = ["//:libkeel.so.1"],
    linkopts = [
        "-Wl,--no-undefined,-z,nodelete",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    visibility = ["//visibility:public"],
    deps = [":static"],
)

# The primitives as the shared library.
cc_library(
    name = "primitives",
    srcs = [":libkeel_primitives.so.1"],
    visibility = ["//visibility:public"],
    deps = [
        ":header",
        "//:keel",
    ],
)

keel_test(
    name = "primitives_test",
    srcs = ["primitives_test.cc"],
    visibility = ["//tests/sanitizers:__pkg__"],
    deps = [
        ":header",
        ":static",
        "//:keel",
        "//third_party:gtest",
    ],
)

# The Python tests take the other primitives to the simulator, with arrays too short for this one.
simulated_tests(
    name = "radix_sort_test",
    automatic = ["system"],
    binary = ":primitives_test",
    env = {
        "GTEST_FILTER": "*LongRowsOfNumbers*",
        "KEEL_DRIVERS": "hsa",
    },
)
