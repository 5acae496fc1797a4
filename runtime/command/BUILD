load("//runtime:layers.bzl", "runtime_layer")

# Checks a launch, copy or fill and describes it, for queues and graphs alike.
runtime_layer(
    name = "command",
    deps = [
        "//base",
        "//hal",
        "//hal:driver",
        "//runtime/code",
        "//runtime/device",
        "//runtime/memory",
        "//runtime/object",
    ],
)
