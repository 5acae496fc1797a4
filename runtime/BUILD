load("//tools/build:defs.bzl", "keel_library")

keel_library(
    name = "boundary",
    srcs = ["boundary.cc"],
    hdrs = ["boundary.h"],
    visibility = ["//runtime:__subpackages__"],
    deps = ["//base"],
    alwayslink = True,
)
