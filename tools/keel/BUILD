load("//codeobj/testdata:defs.bzl", "sample_test")
load("//tools/build:defs.bzl", "keel_binary", "keel_library")

keel_binary(
    name = "keel",
    srcs = ["main.cc"],
    # The option parser is slow to optimise, and runs once.
    copts = ["-O1"],
    visibility = ["//visibility:public"],
    deps = [
        ":command",
        ":inspect",
        "//base",
        "//hal",
        "//runtime/code_object",
    ],
)

# What the commands share.
keel_library(
    name = "command",
    srcs = ["output.cc"],
    hdrs = [
        "command.h",
        "output.h",
    ],
    deps = ["//hal"],
)

keel_library(
    name = "inspect",
    srcs = glob([
        "inspect*.cc",
        "inspect*.h",
    ]),
    deps = [
        ":command",
        "//base",
        "//hal",
        "//third_party:demangler",
    ],
)

sample_test(
    name = "inspect_test",
    deps = ["//codeobj/testdata:inspection"],
)
