load("@rules_python//python:defs.bzl", "py_test")

py_test(
    name = "docs_test",
    srcs = ["docs_test.py"],
    data = ["//:manual"],
    deps = [
        "//tests/install:installed",
        "//tools/reference",
    ],
)
