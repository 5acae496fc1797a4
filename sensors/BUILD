load("//tools/build:defs.bzl", "keel_library")

# What the system tells of a GPU, whichever driver uses it.
keel_library(
    name = "sensors",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/device:__pkg__"],
    deps = [
        "//base",
        "//hal",
    ],
)
