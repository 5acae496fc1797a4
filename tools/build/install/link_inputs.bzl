"""Gives what a C++ library is linked from."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _link_inputs(context):
    inputs = context.attr.library[CcInfo].linking_context.linker_inputs.to_list()
    libraries = [library for input in inputs for library in input.libraries]
    objects = [file for library in libraries for file in library.pic_objects or library.objects]
    flags = context.actions.declare_file(context.label.name + ".flags")
    unique = {flag: None for input in inputs for flag in input.user_link_flags}
    context.actions.write(flags, " ".join(unique.keys()))
    return [DefaultInfo(files = depset([flags] + objects))]

link_inputs = rule(
    doc = "A file of the library's linker flags, and then all its objects and its dependencies'.",
    implementation = _link_inputs,
    attrs = {"library": attr.label(mandatory = True, providers = [CcInfo])},
)
