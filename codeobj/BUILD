load("//tools/build:defs.bzl", "keel_library")

keel_library(
    name = "codeobj",
    hdrs = ["codeobj.h"],
    visibility = [
        "//drivers:__subpackages__",
        "//runtime:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//base"],
)
