load("//tools/build:defs.bzl", "embedded_files", "keel_library", "keel_test")

embedded_files(
    name = "own_files",
    srcs = ["//hal:keel/kernel.h"] + glob([
        "**/*.cl",
        "**/*.cuh",
        "**/*.glsl",
    ]),
    function = "keel::compiler::own_files",
)

HEADERS = [
    "compile.h",
    "dependencies.h",
    "glsl/program.h",
    "ptx_workarounds.h",
    "source.h",
    "target.h",
]

# Source code to code objects. It is given a target, and knows no device.
keel_library(
    name = "compiler",
    srcs = glob(
        [
            "**/*.cc",
            "**/*.h",
        ],
        exclude = ["*_test.cc"] + HEADERS,
    ),
    hdrs = HEADERS,
    # The time goes to the compilers that this starts.
    copts = ["-Os"],
    visibility = [
        "//runtime/api:__pkg__",
        "//runtime/code:__pkg__",
        "//tools/build:__pkg__",
    ],
    deps = [
        ":own_files",
        "//base",
        "//codeobj",
        "//hal",
        "//third_party:compression",
    ],
)

keel_test(
    name = "compile_test",
    srcs = glob(["*_test.cc"]),
    deps = [":compiler"],
)
