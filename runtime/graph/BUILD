load("//runtime:layers.bzl", "runtime_layer")

# Recorded graphs, and captures.
runtime_layer(
    name = "graph",
    deps = [
        "//hal",
        "//runtime/command",
        "//runtime/memory",
        "//runtime/queue",
        "//runtime/sync",
    ],
)
