load("//tools/build:defs.bzl", "keel_library")

keel_library(
    name = "bench",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["bench.h"],
    ),
    hdrs = ["bench.h"],
    visibility = ["//tools/keel:__pkg__"],
    deps = [
        "//base",
        "//drivers/cuda:api",
        "//drivers/opencl:api",
        "//drivers/vulkan:api",
        "//hal",
        "//tools/bench/kernels:code",
    ],
)
