load("@keel_cuda//:toolkit.bzl", "CUDA_HOME")
load("//runtime:layers.bzl", "runtime_layer")
load("//tools/build:defs.bzl", "keel_test")

# Modules, kernels and code objects.
runtime_layer(
    name = "code",
    deps = [
        "//base",
        "//base:process",
        "//codeobj",
        "//compiler",
        "//hal",
        "//runtime/device",
        "//runtime/memory",
        "//runtime/object",
    ],
)

keel_test(
    name = "mangled_name_test",
    srcs = ["mangled_name_test.cc"],
    deps = [
        ":code",
    ],
)

keel_test(
    name = "instances_test",
    srcs = ["instances_test.cc"],
    data = ["//tests/support/cuda:libcuda.so.1"],
    env = {
        "CUDA_HOME": CUDA_HOME,
        "KEEL_DRIVERS": "cuda",
        "LD_LIBRARY_PATH": "tests/support/cuda",
    },
    deps = [
        "//:keel",
        "//tests/support:fails_with",
        "//tests/support:scoped_variable",
    ],
)
