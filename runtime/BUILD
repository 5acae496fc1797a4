load("//tools/build:defs.bzl", "keel_library", "keel_test")

keel_library(
    name = "boundary",
    srcs = [
        "boundary.cc",
        "trace.cc",
    ],
    hdrs = [
        "boundary.h",
        "plain_handle.h",
        "trace.h",
    ],
    visibility = ["//runtime:__subpackages__"],
    deps = ["//base"],
    alwayslink = True,
)

# All that is the same for every vendor. Whatever links it defines `builtin_drivers`.
keel_library(
    name = "runtime",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "boundary.*",
            "plain_handle.h",
            "trace.*",
            "builtin_drivers.h",
        ],
    ),
    hdrs = ["builtin_drivers.h"],
    linkopts = ["-pthread"],
    visibility = [
        "//:__pkg__",
        "//drivers:__pkg__",
    ],
    deps = [
        ":boundary",
        "//base",
        "//codeobj",
        "//hal",
        "//hal:driver",
        "//runtime/code_object",
        "//runtime/code_object:support",
        "//runtime/compile",
    ],
    alwayslink = True,
)

keel_test(
    name = "bounds_test",
    srcs = ["bounds_test.cc"],
    data = ["//tests/support/fake:libkeel_fake.so"],
    visibility = ["//tests/sanitizers:__pkg__"],
    deps = [
        "//:keel",
        "//tests/support/fake:controls",
    ],
)

keel_test(
    name = "runtime_test",
    srcs = ["runtime_test.cc"],
    data = ["//tests/support/fake:libkeel_fake.so"],
    visibility = ["//tests/sanitizers:__pkg__"],
    deps = [
        "//:keel",
        "//tests/support:failing_allocator",
        "//tests/support/fake:controls",
    ],
)
