load("@rules_python//python:defs.bzl", "py_test")
load(":layers.bzl", "LAYERS")

py_test(
    name = "layout_test",
    srcs = ["layout_test.py"],
    data = ["//runtime/%s:sources" % layer for layer in LAYERS],
    deps = ["//tools/build:unittest_main"],
)
