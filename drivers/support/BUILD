load("//tools/build:defs.bzl", "keel_library")

keel_library(
    name = "support",
    srcs = [
        "driver.cc",
        "table.cc",
    ],
    hdrs = [
        "driver.h",
        "regions.h",
        "ring.h",
        "stack.h",
    ],
    visibility = [
        "//drivers:__subpackages__",
        "//tests:__subpackages__",
        "//tools/bench:__subpackages__",
    ],
    deps = [
        "//base",
        "//hal:driver",
    ],
)

keel_library(
    name = "llvm",
    srcs = ["llvm.cc"],
    hdrs = ["llvm.h"],
    visibility = ["//drivers:__subpackages__"],
    deps = ["//base"],
)
