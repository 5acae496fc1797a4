load("//runtime:layers.bzl", "runtime_layer")
load("//tools/build:defs.bzl", "keel_test")

# Order, batching and completion.
runtime_layer(
    name = "queue",
    deps = [
        "//base",
        "//hal",
        "//hal:driver",
        "//runtime/code",
        "//runtime/command",
        "//runtime/device",
        "//runtime/memory",
        "//runtime/object",
        "//runtime/sync",
    ],
)

keel_test(
    name = "batch_planner_test",
    srcs = ["batch_planner_test.cc"],
    deps = [":queue"],
)

keel_test(
    name = "pacing_test",
    srcs = ["pacing_test.cc"],
    deps = [
        ":queue",
    ],
)
