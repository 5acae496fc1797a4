load("@rules_python//python:defs.bzl", "py_library")

exports_files([
    "exports.lds",
    "embed.sh",
])

py_library(
    name = "unittest_main",
    testonly = True,
    srcs = ["unittest_main.py"],
    visibility = ["//:__subpackages__"],
)
