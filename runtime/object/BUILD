load("//runtime:layers.bzl", "runtime_layer")

# Handles, the C boundary, labels, tracing and clean-ups.
runtime_layer(
    name = "object",
    deps = [
        "//base",
        "//base:process",
        "//hal",
    ],
)
