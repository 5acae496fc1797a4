load("//drivers:defs.bzl", "keel_driver")
load("//tools/build:defs.bzl", "keel_test")

keel_driver(name = "vulkan")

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

keel_test(
    name = "forked_exit_test",
    size = "small",
    srcs = ["forked_exit_test.cc"],
    deps = [":vulkan"],
)
