load("@rules_python//python:defs.bzl", "py_test")
load("//tests/support/amd_gpu:defs.bzl", "simulated_tests")

py_test(
    name = "saxpy_test",
    srcs = ["saxpy_test.py"],
    data = [
        "//examples:on_every_device.sh",
        "//examples:saxpy",
        "//examples:saxpy.c",
        "//examples:saxpy_cc",
    ],
    deps = [
        "//tests/support:programs",
        "//tools/build:unittest_main",
    ],
)

simulated_tests(
    name = "simulated_saxpy_test",
    binary = ":saxpy_test",
    env = {"KEEL_DRIVERS": "hsa"},
)

py_test(
    name = "cublas_test",
    srcs = ["cublas_test.py"],
    data = ["//examples:for_gpu"],
    deps = [
        "//tests/support:programs",
        "//tools/build:unittest_main",
    ],
)

py_test(
    name = "sliding_window_test",
    srcs = ["sliding_window_test.py"],
    data = [
        "//examples:sliding_window",
        "//tests/support/cuda:libcuda.so.1",
    ],
    deps = [
        "//tests/support:programs",
        "//tools/build:unittest_main",
    ],
)
