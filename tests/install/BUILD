load("@rules_python//python:defs.bzl", "py_library", "py_test")

package(default_testonly = True)

py_library(
    name = "installed",
    srcs = ["installed.py"],
    data = [
        "//examples:saxpy.c",
        "//examples:saxpy.cc",
        "//examples:saxpy.cl",
        "//tools/build/install",
    ],
    deps = ["//tools/build:unittest_main"],
)

py_test(
    name = "library_test",
    srcs = ["library_test.py"],
    deps = [":installed"],
)

py_test(
    name = "consumer_test",
    srcs = ["consumer_test.py"],
    data = ["cmake/CMakeLists.txt"],
    deps = [":installed"],
)
