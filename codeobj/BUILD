load("//codeobj/testdata:defs.bzl", "sample_test")
load("//tools/build:defs.bzl", "keel_library", "keel_test")

genrule(
    name = "spirv_grammar",
    srcs = ["spirv_grammar.py"],
    outs = ["spirv_grammar.cc"],
    cmd = "python3 $< >$@",
)

HEADERS = [
    "annotations.h",
    "bytes.h",
    "codeobj.h",
    "loading.h",
    "ptx_lexer.h",
    "spirv_editor.h",
    "spirv_grammar.h",
    "spirv_layout.h",
    "spirv_module.h",
    "value_types.h",
]

SOURCES = glob(
    [
        "*.cc",
        "*.h",
    ],
    exclude = ["*_test.cc"] + HEADERS,
) + ["spirv_grammar.cc"]

keel_library(
    name = "codeobj",
    srcs = SOURCES,
    hdrs = HEADERS,
    visibility = [
        "//compiler:__pkg__",
        "//drivers:__subpackages__",
        "//runtime:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base",
        "//third_party:compression",
    ],
)

# The fuzzer compiles these with Clang, whichever compiler builds the rest.
filegroup(
    name = "sources",
    srcs = SOURCES + HEADERS,
    visibility = ["//tests/fuzz:__pkg__"],
)

keel_test(
    name = "codeobj_test",
    srcs = ["codeobj_test.cc"],
    deps = [
        ":codeobj",
        "//base",
        "//codeobj/testdata:embedded",
    ],
)

[
    sample_test(
        name = file.removesuffix(".py"),
        deps = ["//codeobj/testdata:inspection"],
    )
    for file in glob(["*_test.py"])
]
