load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "libnvidia-ml.so.1",
    testonly = True,
    srcs = ["stand_in.c"],
    linkshared = True,
    visibility = ["//tools/keel:__pkg__"],
)
