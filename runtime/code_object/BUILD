load("//tools/build:defs.bzl", "keel_library")

# What loading a module shares with inspecting a file.
keel_library(
    name = "support",
    srcs = ["mapped_file.cc"],
    hdrs = [
        "mapped_file.h",
        "signature.h",
    ],
    visibility = ["//runtime:__subpackages__"],
    deps = [
        "//base",
        "//codeobj",
        "//hal",
    ],
)
