load("@rules_python//python:defs.bzl", "py_test")
load("//codeobj/testdata:defs.bzl", "sample_test")
load("//tools/build:defs.bzl", "embedded_files", "keel_binary", "keel_library")
load("//tools/build:kernels.bzl", "kernel_bundle")

keel_binary(
    name = "keel",
    visibility = ["//visibility:public"],
    deps = [":program"],
)

# Apart from the binary, because the Python wheel links it in another way.
keel_library(
    name = "program",
    srcs = [
        "bench.cc",
        "compile.cc",
        "completion.cc",
        "devices.cc",
        "doctor.cc",
        "main.cc",
        "npy.cc",
        "npy.h",
        "probe.cc",
        "probe.h",
        "run.cc",
        "run_argument.cc",
        "run_argument.h",
        "run_guards.cc",
        "run_guards.h",
        "vendor_files.cc",
        "vendor_files.h",
    ],
    # The option parser is slow to optimise, and runs once.
    copts = ["-O1"],
    visibility = ["//bindings/python:__pkg__"],
    deps = [
        ":command",
        ":doctor_code",
        ":inspect",
        ":top",
        "//:keel_static",
        "//base",
        "//hal",
        "//tools/bench",
    ],
    alwayslink = True,
)

# What the commands share.
keel_library(
    name = "command",
    srcs = [
        "output.cc",
        "pending_file.cc",
    ],
    hdrs = [
        "command.h",
        "open_device.h",
        "output.h",
        "pending_file.h",
    ],
    deps = [
        "//base",
        "//hal",
    ],
)

keel_library(
    name = "inspect",
    srcs = glob(["inspect*.cc"]),
    hdrs = glob(["inspect*.h"]),
    deps = [
        ":command",
        "//base",
        "//hal",
        "//third_party:demangler",
    ],
)

keel_library(
    name = "top",
    srcs = glob(["top*.cc"]),
    hdrs = glob(["top*.h"]),
    deps = [
        ":command",
        "//base",
        "//hal",
    ],
)

py_test(
    name = "top_test",
    srcs = ["top_test.py"],
    data = [
        "//tests/support/fake:libkeel_fake.so",
        "//tests/support/nvml:libnvidia-ml.so.1",
    ],
    deps = [
        "//tests/support:programs",
        "//tools/build:unittest_main",
    ],
)

sample_test(
    name = "inspect_test",
    deps = ["//codeobj/testdata:inspection"],
)

py_test(
    name = "commands_test",
    srcs = ["commands_test.py"],
    data = ["//tests/support/fake:libkeel_fake.so"],
    deps = [
        "//tests/support:programs",
        "//tools/build:unittest_main",
    ],
)

py_test(
    name = "doctor_test",
    srcs = ["doctor_test.py"],
    deps = [
        "//tests/support:programs",
        "//tools/build:unittest_main",
    ],
)

kernel_bundle(
    name = "doctor_kernel",
    src = "doctor.cl",
)

kernel_bundle(
    name = "known_answers",
    src = "known_answers.cl",
    targets = [
        "opencl",
        "vulkan",
    ],
)

embedded_files(
    name = "doctor_code",
    srcs = [
        "doctor.cl",
        ":doctor_kernel",
        ":known_answers",
    ],
    function = "keel::tool::doctor_code",
)
