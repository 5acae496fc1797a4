load("//tools/build:defs.bzl", "keel_library")

# Joins the runtime and the drivers.
keel_library(
    name = "builtin",
    srcs = ["builtin.cc"],
    visibility = ["//:__pkg__"],
    deps = [
        "//drivers/cuda",
        "//drivers/hsa",
        "//drivers/opencl",
        "//drivers/vulkan",
        "//runtime/api",
    ],
    alwayslink = True,
)
