load("@rules_shell//shell:sh_test.bzl", "sh_test")
load(":defs.bzl", "JULIA_ENV")

filegroup(
    name = "julia",
    srcs = ["Project.toml"] + glob(["src/*.jl"]),
    visibility = ["//tests/install:__pkg__"],
)

sh_test(
    name = "julia_test",
    timeout = "long",
    srcs = ["test/run.sh"],
    args = ["$(rootpath //:libkeel.so.1)"],
    data = glob(["test/*.jl"]) + [
        ":julia",
        "//:libkeel.so.1",
        "//hal:headers",
        "//tests/support:skip.sh",
    ],
    env = JULIA_ENV,
    env_inherit = ["KEEL_JULIA"],
)
