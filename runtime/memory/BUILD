load("//runtime:layers.bzl", "runtime_layer")
load("//tools/build:defs.bzl", "keel_test")

# Buffers, pools and staging.
runtime_layer(
    name = "memory",
    deps = [
        "//base",
        "//hal",
        "//hal:driver",
        "//runtime/device",
        "//runtime/object",
        "//runtime/sync",
    ],
)

keel_test(
    name = "pool_test",
    srcs = ["pool_test.cc"],
    visibility = ["//tests/sanitizers:__pkg__"],
    deps = [
        ":memory",
        "//base",
    ],
)

keel_test(
    name = "bounce_ring_test",
    srcs = ["bounce_ring_test.cc"],
    deps = [":memory"],
)
