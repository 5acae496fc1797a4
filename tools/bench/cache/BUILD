load("//tools/build:defs.bzl", "keel_binary")

keel_binary(
    name = "cache",
    srcs = ["cache.cc"],
    deps = ["//:keel"],
)
