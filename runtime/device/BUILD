load("//runtime:layers.bzl", "runtime_layer")

# Drivers, devices and their properties.
runtime_layer(
    name = "device",
    deps = [
        "//base",
        "//base:process",
        "//codeobj",
        "//hal",
        "//hal:driver",
        "//runtime/object",
        "//sensors",
    ],
)
