load("//tools/build:defs.bzl", "keel_library", "keel_test")

# The benchmarks' baselines call the vendor through this too.
keel_library(
    name = "api",
    srcs = ["api.cc"],
    hdrs = ["api.h"],
    visibility = [
        "//tests:__subpackages__",
        "//tools/bench:__pkg__",
    ],
    deps = [
        "//base",
        "@keel_cuda//:headers",
    ],
)

keel_library(
    name = "cuda",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "api.*",
            "driver.h",
        ],
    ),
    hdrs = ["driver.h"],
    visibility = ["//drivers:__pkg__"],
    deps = [
        ":api",
        "//base",
        "//codeobj",
        "//drivers/support",
        "//hal:driver",
    ],
)

keel_test(
    name = "driver_test",
    srcs = ["driver_test.cc"],
    data = ["//tests/support/cuda:libcuda.so.1"],
    deps = [
        "//:keel",
        "//base",
        "//tests/conformance/kernels:code",
        "//tests/support:failing_allocator",
        "//tests/support/cuda:state",
    ],
)
