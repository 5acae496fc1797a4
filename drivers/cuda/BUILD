load("//drivers:defs.bzl", "keel_driver")
load("//tools/build:defs.bzl", "keel_test")

keel_driver(
    name = "cuda",
    api_deps = ["@keel_cuda//:headers"],
)

keel_test(
    name = "driver_test",
    srcs = ["driver_test.cc"],
    data = ["//tests/support/cuda:libcuda.so.1"],
    deps = [
        "//:keel",
        "//base",
        "//tests/conformance/kernels:code",
        "//tests/support/cuda:state",
    ],
)
