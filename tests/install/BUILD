load("@rules_python//python:defs.bzl", "py_library", "py_test")
load("//bindings/julia:defs.bzl", "JULIA_ENV")

package(default_testonly = True)

py_library(
    name = "installed",
    srcs = ["installed.py"],
    data = [
        "//examples:row_norms.c",
        "//examples:saxpy.c",
        "//examples:saxpy.cc",
        "//examples:saxpy.cl",
        "//tools/build/install",
    ],
    visibility = ["//tests/docs:__pkg__"],
    deps = [
        "//tests/support:programs",
        "//tools/build:unittest_main",
    ],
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

py_test(
    name = "driver_test",
    srcs = ["driver_test.py"],
    data = [
        "driver_client.cc",
        "//examples:driver.c",
    ],
    deps = [":installed"],
)

# Only on request: it compiles Keel again, and since the paths differ, no cache can help.
py_test(
    name = "bazel_test",
    timeout = "long",
    srcs = ["bazel_test.py"],
    data = glob(["bazel/*"]),
    env_inherit = [
        "KEEL_BAZEL",
        "KEEL_CUDA_HOME",
    ],
    tags = [
        "external",
        "local",
        "manual",
    ],
    deps = [":installed"],
)

py_test(
    name = "mpi_test",
    srcs = ["mpi_test.py"],
    data = [
        "//examples:heat.cc",
        "//examples:heat.cl",
    ],
    deps = [":installed"],
)

py_test(
    name = "julia_test",
    srcs = ["julia_test.py"],
    data = [
        "//:docs/julia.md",
        "//bindings/julia",
    ],
    env = JULIA_ENV,
    env_inherit = ["KEEL_JULIA"],
    deps = [":installed"],
)
