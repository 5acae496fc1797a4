load("//tools/build:defs.bzl", "keel_library")

exports_files(
    ["skip.sh"],
    visibility = ["//:__subpackages__"],
)

keel_library(
    name = "failing_allocator",
    testonly = True,
    srcs = ["failing_allocator.cc"],
    hdrs = ["failing_allocator.h"],
    visibility = ["//:__subpackages__"],
    alwayslink = True,
)
