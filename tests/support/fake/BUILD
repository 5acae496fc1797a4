load("//tools/build:defs.bzl", "keel_binary", "keel_library")

package(default_visibility = ["//:__subpackages__"])

keel_library(
    name = "controls",
    hdrs = ["fake.h"],
    deps = ["//hal"],
)

keel_binary(
    name = "libkeel_fake.so",
    srcs = ["fake.cc"],
    linkshared = True,
    deps = [
        ":controls",
        "//drivers/support",
    ],
)
