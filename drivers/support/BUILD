load("//tools/build:defs.bzl", "keel_binary", "keel_library", "keel_test", "library_beside")

keel_library(
    name = "support",
    srcs = [
        "batch_content.cc",
        "driver.cc",
        "forked_exit.cc",
        "held_addresses.cc",
        "table.cc",
        "vendor_libraries.cc",
    ],
    hdrs = [
        "batch_content.h",
        "driver.h",
        "forked_exit.h",
        "held_addresses.h",
        "host_mappings.h",
        "mapped_pages.h",
        "regions.h",
        "remembered.h",
        "ring.h",
        "stack.h",
        "vendor_libraries.h",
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

keel_test(
    name = "forked_exit_test",
    size = "small",
    srcs = ["forked_exit_test.cc"],
    data = [
        ":libLLVM_test.so",
        ":libtest_second.so",
        ":libtest_vendor.so",
    ],
    deps = [
        ":support",
        "//tests/support:child",
    ],
)

keel_binary(
    name = "libLLVM_test.so",
    testonly = True,
    srcs = ["test_compiler.cc"],
    linkopts = ["-Wl,-soname,libLLVM_test.so"],
    linkshared = True,
)

# The second stands for another vendor, or for a library of the program that needs the compiler.
[
    library_beside(
        name = name,
        testonly = True,
        srcs = ["test_vendor.cc"],
        libraries = [":libLLVM_test.so"],
    )
    for name in [
        "libtest_vendor.so",
        "libtest_second.so",
    ]
]
