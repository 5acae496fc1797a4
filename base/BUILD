load("//tools/build:defs.bzl", "keel_library")

# Small utilities that know nothing of devices.
keel_library(
    name = "base",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    visibility = ["//:__subpackages__"],
    deps = ["//hal"],
)

# The fuzzer compiles these with Clang, whichever compiler builds the rest.
filegroup(
    name = "sources",
    srcs = [
        "failure.cc",
        "text.cc",
    ] + glob(["*.h"]),
    visibility = ["//tests/fuzz:__pkg__"],
)
