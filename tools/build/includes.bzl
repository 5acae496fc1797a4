"""Fails the build if a target includes a header that it has not declared.

Bazel already hides the headers of targets that are not dependencies at all. This also refuses those
of indirect dependencies, as its own layering check does, which works only with Clang.
"""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _declared_includes(ctx):
    headers = [
        header
        for dep in ctx.attr.deps + [ctx.attr._public_api]
        for header in dep[CcInfo].compilation_context.direct_public_headers
    ]
    sources = [file for file in ctx.files.srcs if file.extension in ["c", "cc", "h", "hpp"]]
    declared = ctx.actions.declare_file(ctx.label.name + ".declared")
    ctx.actions.write(declared, "".join([file.path + "\n" for file in headers + sources]))
    passed = ctx.actions.declare_file(ctx.label.name + ".passed")
    ctx.actions.run_shell(
        command = '"$@" && touch ' + passed.path,
        arguments = [ctx.file._script.path, ctx.attr.checked, declared.path] +
                    [file.path for file in sources],
        inputs = sources + [declared, ctx.file._script],
        outputs = [passed],
        mnemonic = "CheckIncludes",
        use_default_shell_env = True,
    )
    return [OutputGroupInfo(_validation = depset([passed]))]

declared_includes = rule(
    implementation = _declared_includes,
    doc = "Runs whenever a target that depends on it is built.",
    attrs = {
        "checked": attr.string(doc = "The target's name, for messages."),
        "deps": attr.label_list(providers = [CcInfo]),
        "srcs": attr.label_list(allow_files = True),
        "_public_api": attr.label(default = "//hal"),
        "_script": attr.label(default = "//tools/build:check_includes.sh", allow_single_file = True),
    },
)
