load(":link_inputs.bzl", "link_inputs")

link_inputs(
    name = "static_inputs",
    library = "//:keel_static",
)

# The files of `./dev install`, with names relative to the prefix.
genrule(
    name = "install",
    srcs = glob(["*.in"]) + [
        ":static_inputs",
        "//:LICENSE",
        "//:libkeel.so.1",
        "//hal:headers",
        "//tools/keel",
    ],
    outs = ["keel.tar"],
    cmd = "$(location archive.sh) $@ $(SRCS)",
    tools = ["archive.sh"],
    visibility = ["//tests:__subpackages__"],
)
