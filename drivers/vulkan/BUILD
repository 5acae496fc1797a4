load("//drivers:defs.bzl", "keel_driver")
load("//tools/build:defs.bzl", "embedded_files", "keel_test")

SHADERS = [
    "check_grid",
    "transfer",
]

[
    genrule(
        name = name,
        srcs = [name + ".comp"],
        outs = [name + ".spv"],
        cmd = "glslangValidator --quiet --target-env vulkan1.2 $< -o $@",
    )
    for name in SHADERS
]

embedded_files(
    name = "own_code",
    srcs = SHADERS,
    function = "keel::vulkan::own_code",
)

keel_driver(
    name = "vulkan",
    deps = [
        ":own_code",
        "//drivers/support:llvm",
    ],
)

keel_test(
    name = "clock_test",
    size = "small",
    srcs = ["clock_test.cc"],
    deps = [":vulkan"],
)

keel_test(
    name = "engines_test",
    size = "small",
    srcs = ["engines_test.cc"],
    deps = [":vulkan"],
)
