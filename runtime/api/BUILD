load("//runtime:layers.bzl", "runtime_layer")
load("//tools/build:defs.bzl", "keel_test")

# Instances, and the public functions. Whatever links it defines `builtin_drivers`.
runtime_layer(
    name = "api",
    visibility = ["//drivers:__pkg__"],
    deps = [
        "//base",
        "//compiler",
        "//hal",
        "//runtime/code",
        "//runtime/device",
        "//runtime/graph",
        "//runtime/memory",
        "//runtime/object",
        "//runtime/queue",
        "//runtime/sync",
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
    name = "code_object_test",
    srcs = ["code_object_test.cc"],
    deps = [
        "//:keel",
        "//base",
        "//codeobj/testdata:embedded",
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
