load("//tools/build:defs.bzl", "keel_library", "keel_test")

keel_library(
    name = "support",
    srcs = [
        "batch_content.cc",
        "driver.cc",
        "held_addresses.cc",
        "table.cc",
    ],
    hdrs = [
        "batch_content.h",
        "driver.h",
        "held_addresses.h",
        "host_mappings.h",
        "mapped_pages.h",
        "regions.h",
        "remembered.h",
        "ring.h",
        "stack.h",
    ],
    visibility = [
        "//drivers:__subpackages__",
        "//tests:__subpackages__",
        "//tools/bench:__subpackages__",
    ],
    deps = [
        "//base",
        "//hal:driver",
    ],
)

keel_library(
    name = "llvm",
    srcs = ["llvm.cc"],
    hdrs = ["llvm.h"],
    visibility = ["//drivers:__subpackages__"],
    deps = ["//base"],
)

keel_test(
    name = "remembered_test",
    size = "small",
    srcs = ["remembered_test.cc"],
    deps = [":support"],
)
