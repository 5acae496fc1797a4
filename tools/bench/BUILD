load("//tools/build:defs.bzl", "keel_library")

keel_library(
    name = "hip_api",
    hdrs = ["hip_api.h"],
    visibility = ["//tests/conformance/hsa:__pkg__"],
    deps = ["//base"],
)

keel_library(
    name = "bench",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "bench.h",
            "hip_api.h",
        ],
    ),
    hdrs = ["bench.h"],
    visibility = ["//tools/keel:__pkg__"],
    deps = [
        ":hip_api",
        "//base",
        "//drivers/cuda:api",
        "//drivers/opencl:api",
        "//drivers/vulkan:api",
        "//hal",
        "//tools/bench/kernels:code",
    ],
)
