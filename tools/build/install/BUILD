load(":link_inputs.bzl", "link_inputs")

link_inputs(
    name = "static_inputs",
    library = "//:keel_static",
)

link_inputs(
    name = "primitives_inputs",
    library = "//primitives:static",
)

# The files of `./dev install`, with names relative to the prefix.
genrule(
    name = "install",
    srcs = glob(["*.in"]) + [
        ":primitives_inputs",
        ":static_inputs",
        "//:LICENSE",
        "//:libkeel.so.1",
        "//hal:headers",
        "//primitives:keel/primitives.h",
        "//primitives:libkeel_primitives.so.1",
        "//tools/keel",
    ],
    outs = ["keel.tar"],
    cmd = """$(location archive.sh) $@ $(SRCS) \\
        --static keel $(locations :static_inputs) \\
        --static keel_primitives $(locations :primitives_inputs)""",
    tools = ["archive.sh"],
    visibility = ["//tests:__subpackages__"],
)
