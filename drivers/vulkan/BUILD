load("//tools/build:defs.bzl", "keel_library")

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
    ],
)

keel_library(
    name = "vulkan",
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
