load("@rules_python//python:defs.bzl", "py_library")
load("//tools/build:defs.bzl", "keel_library", "keel_test")

exports_files(
    ["skip.sh"],
    visibility = ["//:__subpackages__"],
)

keel_library(
    name = "child",
    testonly = True,
    hdrs = ["child.h"],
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

keel_library(
    name = "fails_with",
    testonly = True,
    hdrs = ["fails_with.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//hal",
        "//third_party:gtest",
    ],
)

keel_library(
    name = "scoped_variable",
    testonly = True,
    hdrs = ["scoped_variable.h"],
    visibility = ["//:__subpackages__"],
)

keel_test(
    name = "scoped_variable_test",
    size = "small",
    srcs = ["scoped_variable_test.cc"],
    deps = [":scoped_variable"],
)

py_library(
    name = "programs",
    testonly = True,
    srcs = [
        "npy.py",
        "programs.py",
    ],
    data = ["//tools/keel"],
    visibility = ["//:__subpackages__"],
)
