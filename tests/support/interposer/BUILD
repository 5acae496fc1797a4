load("//tools/build:defs.bzl", "keel_binary", "keel_library")

package(default_testonly = True)

# The objects of libkeel as they are shipped, linked so that `interposer` answers their dlsym.
keel_binary(
    name = "libkeel_interposed.so",
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,--wrap=dlsym",
        "-Wl,-soname,libkeel_interposed.so",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    deps = ["//:keel_static"],
)

# Stands in for //:keel.
keel_library(
    name = "interposer",
    srcs = glob(["*.cc"]) + [
        "wrap.h",
        ":libkeel_interposed.so",
    ],
    hdrs = ["interposer.h"],
    apart = glob(["*.cc"]),  # Each defines the same macro for its vendor.
    copts = ["-O0"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//drivers/cuda:api",
        "//drivers/hsa:api",
        "//drivers/opencl:api",
        "//drivers/vulkan:api",
        "//hal",
    ],
    alwayslink = True,
)
