load("//runtime:layers.bzl", "runtime_layer")

# Recorded graphs.
runtime_layer(
    name = "graph",
    deps = [
        "//hal",
        "//runtime/command",
        "//runtime/queue",
    ],
)
