load("@rules_cc//cc:defs.bzl", "cc_library")

PUBLIC_HEADERS = glob(
    [
        "keel/*.h",
        "keel/*.hpp",
    ],
    exclude = ["keel/driver.h"],
)

exports_files(["keel/kernel.h"])

filegroup(
    name = "headers",
    srcs = PUBLIC_HEADERS + ["keel/driver.h"],
    visibility = ["//visibility:public"],
)

# The public API. Link //:keel for its implementation.
cc_library(
    name = "hal",
    hdrs = PUBLIC_HEADERS,
    strip_include_prefix = "/hal",
    visibility = ["//visibility:public"],
)

# The table that a driver hands to the runtime.
cc_library(
    name = "driver",
    hdrs = ["keel/driver.h"],
    strip_include_prefix = "/hal",
    visibility = ["//visibility:public"],
    deps = [":hal"],
)
