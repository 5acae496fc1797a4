load("//tools/build:defs.bzl", "embedded_files", "keel_library")

embedded_files(
    name = "own_files",
    srcs = ["//hal:keel/kernel.h"] + glob([
        "**/*.cl",
        "**/*.cuh",
        "**/*.glsl",
    ]),
    function = "keel::compile::own_files",
)

# keel/compile.h, which needs no device.
keel_library(
    name = "compile",
    srcs = glob(
        [
            "**/*.cc",
            "**/*.h",
        ],
        exclude = [
            "compile.h",
            "source.h",
        ],
    ),
    hdrs = [
        "compile.h",
        "source.h",
    ],
    # The time goes to the compilers that this starts.
    copts = ["-Os"],
    visibility = [
        "//runtime:__pkg__",
        "//tools/build:__pkg__",
    ],
    deps = [
        ":own_files",
        "//base",
        "//codeobj",
        "//hal",
        "//runtime:boundary",
        "//runtime/code_object:support",
        "//third_party:compression",
    ],
    alwayslink = True,
)
