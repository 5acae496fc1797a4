load("//runtime:layers.bzl", "runtime_layer")
load("//tools/build:defs.bzl", "keel_test")

# Modules, kernels and code objects.
runtime_layer(
    name = "code",
    deps = [
        "//base",
        "//base:process",
        "//codeobj",
        "//compiler",
        "//hal",
        "//runtime/device",
        "//runtime/memory",
        "//runtime/object",
    ],
)

keel_test(
    name = "mangled_name_test",
    srcs = ["mangled_name_test.cc"],
    deps = [
        ":code",
    ],
)
