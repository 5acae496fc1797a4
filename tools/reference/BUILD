load("@rules_python//python:defs.bzl", "py_library")

py_library(
    name = "reference",
    srcs = ["reference.py"],
    visibility = ["//tests/docs:__pkg__"],
)
