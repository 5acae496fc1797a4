load("@keel_cuda//:toolkit.bzl", "CUBLAS")
load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/build:defs.bzl", "keel_binary")

package(default_visibility = ["//tests:__subpackages__"])

exports_files([
    "driver.c",
    "gpt2.py",
    "heat.cc",
    "heat.cl",
    "on_every_device.sh",
    "row_norms.c",
    "saxpy.c",
    "saxpy.cc",
    "saxpy.cl",
    "tinygrad_backend.py",
])

cc_binary(
    name = "saxpy",
    srcs = ["saxpy.c"],
    copts = [
        "-pedantic",
        "-Wall",
        "-Wextra",
    ],
    data = ["saxpy.cl"],
    deps = ["//:keel"],
)

cc_binary(
    name = "row_norms",
    srcs = ["row_norms.c"],
    deps = ["//primitives"],
)

keel_binary(
    name = "saxpy_cc",
    srcs = ["saxpy.cc"],
    data = ["saxpy.cl"],
    deps = ["//:keel"],
)

keel_binary(
    name = "sliding_window",
    srcs = ["sliding_window.cc"],
    copts = ["-O0"],
    deps = ["//:keel"],
)

NEEDS_TOOLKIT = ["cublas"] if CUBLAS else []

[
    keel_binary(
        name = name,
        srcs = [name + ".cc"],
        data = [name + ".cu"],
        deps = [
            "//:keel",
            "@keel_cuda//:cublas",
        ],
    )
    for name in NEEDS_TOOLKIT
]

# The programs that `./dev pack` takes to a GPU.
filegroup(
    name = "for_gpu",
    srcs = [
        "cublas.cu",
        ":saxpy",
    ] + NEEDS_TOOLKIT,
)
