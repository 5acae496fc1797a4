load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//visibility:public"])

exports_files([
    "LICENSE",
    "docs/julia.md",
    "docs/julia-kernels.md",
    "docs/python.md",
    "docs/python-arrays.md",
    "pyproject.toml",
])

filegroup(
    name = "manual",
    srcs = glob(["docs/*.md"]),
)

# Keel, linked into whatever depends on it.
cc_library(
    name = "keel_static",
    deps = [
        "//drivers:builtin",
        "//hal",
    ],
)

cc_binary(
    name = "libkeel.so.1",
    additional_linker_inputs = ["//tools/build:exports.lds"],
    linkopts = [
        "-Wl,-soname,libkeel.so.1",
        "-Wl,--version-script=$(location //tools/build:exports.lds)",
        "-Wl,--no-undefined",
        # Its threads and its exit handler outlive a dlclose.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    deps = [":keel_static"],
)

# Keel as the shared library, which several libraries in one process can share.
cc_library(
    name = "keel",
    srcs = [":libkeel.so.1"],
    deps = ["//hal"],
)
