load("//drivers:defs.bzl", "keel_driver")
load("//tools/build:defs.bzl", "embedded_files", "keel_test")

embedded_files(
    name = "own_code",
    srcs = [
        "set_grid.ptx",
        "transfers.ptx",
    ],
    function = "keel::cuda::own_code",
)

keel_driver(
    name = "cuda",
    api_deps = ["@keel_cuda//:headers"],
    deps = [":own_code"],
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

keel_test(
    name = "ptx_patch_test",
    size = "small",
    srcs = ["ptx_patch_test.cc"],
    deps = [
        ":cuda",
        "//base",
        "//codeobj",
    ],
)
