load("//tools/build:defs.bzl", "keel_library", "keel_test")

# What loading a module shares with inspecting a file.
keel_library(
    name = "support",
    srcs = [
        "mangled_name.cc",
        "mapped_file.cc",
    ],
    hdrs = [
        "mangled_name.h",
        "mapped_file.h",
        "signature.h",
    ],
    visibility = ["//runtime:__subpackages__"],
    deps = [
        "//base",
        "//codeobj",
        "//hal",
    ],
)

# keel/code_object.h, apart from the one call that needs a device.
keel_library(
    name = "code_object",
    srcs = ["code_object.cc"],
    hdrs = ["code_object.h"],
    visibility = [
        "//:__pkg__",
        "//runtime:__subpackages__",
    ],
    deps = [
        ":support",
        "//base",
        "//codeobj",
        "//hal",
        "//runtime:boundary",
    ],
    alwayslink = True,
)

keel_test(
    name = "code_object_test",
    srcs = ["code_object_test.cc"],
    deps = [
        ":code_object",
        "//base",
        "//codeobj/testdata:embedded",
        "//hal",
    ],
)

keel_test(
    name = "mangled_name_test",
    srcs = ["mangled_name_test.cc"],
    deps = [":support"],
)
