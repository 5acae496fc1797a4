load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/build:defs.bzl", "keel_binary")

package(default_visibility = ["//tests:__subpackages__"])

exports_files([
    "on_every_device.sh",
    "saxpy.c",
    "saxpy.cc",
    "saxpy.cl",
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

keel_binary(
    name = "saxpy_cc",
    srcs = ["saxpy.cc"],
    data = ["saxpy.cl"],
    deps = ["//:keel"],
)
