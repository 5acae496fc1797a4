load("//drivers:defs.bzl", "keel_driver")
load("//tools/build:defs.bzl", "keel_test")

keel_driver(
    name = "opencl",
    deps = ["//drivers/support:llvm"],
)

keel_test(
    name = "pocl_binary_test",
    srcs = ["pocl_binary_test.cc"],
    deps = [":opencl"],
)
