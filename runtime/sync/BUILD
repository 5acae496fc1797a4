load("//runtime:layers.bzl", "runtime_layer")
load("//tools/build:defs.bzl", "keel_test")

# Signals and waiting.
runtime_layer(
    name = "sync",
    deps = [
        "//base",
        "//hal",
        "//runtime/object",
    ],
)

keel_test(
    name = "signal_test",
    srcs = ["signal_test.cc"],
    visibility = ["//tests/sanitizers:__pkg__"],
    deps = [
        ":sync",
    ],
)
