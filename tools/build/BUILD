load("@rules_python//python:defs.bzl", "py_library", "py_test")
load(":defs.bzl", "keel_binary")

exports_files([
    "exports.lds",
    "embed.sh",
    "check_includes.sh",
])

py_library(
    name = "unittest_main",
    testonly = True,
    srcs = ["unittest_main.py"],
    visibility = ["//:__subpackages__"],
)

py_test(
    name = "setup_test",
    srcs = ["setup_test.py"],
    data = ["setup.sh"],
    deps = [":unittest_main"],
)

py_test(
    name = "check_includes_test",
    srcs = ["check_includes_test.py"],
    data = ["check_includes.sh"],
    deps = [":unittest_main"],
)

keel_binary(
    name = "compile_kernels",
    srcs = ["compile_kernels.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//compiler",
    ],
)

config_setting(
    name = "unity",
    define_values = {"unity": "1"},
    visibility = ["//visibility:public"],
)
