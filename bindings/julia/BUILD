load("@rules_shell//shell:sh_test.bzl", "sh_test")
load(":defs.bzl", "JULIA_ENV")

filegroup(
    name = "julia",
    srcs = ["Project.toml"] + glob([
        "ext/*.jl",
        "src/**/*.jl",
    ]),
    visibility = ["//tests/install:__pkg__"],
)

sh_test(
    name = "julia_test",
    timeout = "long",
    srcs = ["//tests/support/amd_gpu:simulate.sh"],
    args = [
        "system",
        "$(rootpath //tests/support/amd_gpu:libhsakmt.so.1)",
        "$(rootpath test/run.sh)",
        "$(rootpath //:libkeel.so.1)",
    ],
    data = glob([
        "examples/*.jl",
        "test/*.jl",
    ]) + [
        "test/run.sh",
        ":julia",
        "//:docs/julia.md",
        "//:docs/julia-kernels.md",
        "//:libkeel.so.1",
        "//hal:headers",
        "//primitives:keel/primitives.h",
        "//primitives:libkeel_primitives.so.1",
        "//tests/support:skip.sh",
        "//tests/support/amd_gpu:libhsakmt.so.1",
    ],
    env = JULIA_ENV | {"KEEL_SIMULATOR": "gpus=1"},
    env_inherit = [
        "KEEL_JULIA",
        "KEEL_TEST_SEEDS",
    ],
)
