"""Keel's C++ rules: the standard ones with the project's flags, and a check of their includes."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load(":includes.bzl", "declared_includes")

# Vendor structs are meant to be initialised in part, hence the one disabled warning.
COPTS = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    "-fvisibility=hidden",
    "-fvisibility-inlines-hidden",
]

def _joined(name, srcs, apart, testonly):
    """With `--define=unity=1`, replaces the C++ files among `srcs` by one that holds them all.

    Most of a file's compile time goes into the standard headers and their templates. Joined, a
    target pays for those once. So a name that is private to a file must be unique in its target,
    unless the file is listed in `apart`.
    """
    files = [it for it in srcs if it.endswith(".cc") and it not in apart]
    if len(files) < 2:
        return srcs
    native.genrule(
        name = name + "_joined",
        srcs = files,
        outs = ["joined_%s.cc" % name],
        cmd = """awk 'FNR == 1 { printf "#line 1 \\"%s\\"\\n", FILENAME } 1' $(SRCS) >$@""",
        testonly = testonly,
        tags = ["manual"],
        visibility = ["//visibility:private"],
    )
    return [it for it in srcs if it not in files] + select({
        Label("//tools/build:unity"): [name + "_joined"],
        "//conditions:default": files,
    })

def _with_checked_includes(rule, name, srcs = [], apart = [], copts = [], data = [], **kwargs):
    declared_includes(
        name = name + "_includes",
        checked = "//%s:%s" % (native.package_name(), name),
        srcs = srcs + kwargs.get("hdrs", []),
        deps = kwargs.get("deps", []),
        testonly = kwargs.get("testonly"),
        tags = ["manual"],
        visibility = ["//visibility:private"],
    )
    rule(
        name = name,
        srcs = _joined(name, srcs, apart, kwargs.get("testonly")),
        copts = COPTS + copts,
        data = data + [name + "_includes"],
        **kwargs
    )

def keel_library(name, **kwargs):
    _with_checked_includes(cc_library, name, **kwargs)

def keel_binary(name, **kwargs):
    _with_checked_includes(cc_binary, name, **kwargs)

def library_beside(name, libraries, linkopts = [], additional_linker_inputs = [], **kwargs):
    """A shared library that finds other shared libraries in its own folder.

    As `deps`, they would leave the paths of Bazel's output in it.

    Args:
      name: the library's file.
      libraries: those that it needs.
      linkopts: as for cc_binary.
      additional_linker_inputs: as for cc_binary.
      **kwargs: passed to cc_binary.
    """
    keel_binary(
        name = name,
        additional_linker_inputs = additional_linker_inputs + libraries,
        linkopts = linkopts + ["$(location %s)" % it for it in libraries] + [
            "-Wl,-rpath,$$ORIGIN",
            # Without a soname, gold names the library by its path in Bazel's output.
            "-Wl,-soname," + name,
        ],
        linkshared = True,
        **kwargs
    )

def keel_test(name, deps = [], main = "//third_party:gtest_main", **kwargs):
    _with_checked_includes(cc_test, name, deps = deps + [main], testonly = True, **kwargs)

def embedded_files(name, function, srcs, **kwargs):
    """Builds files into a program.

    Args:
      name: the library to depend on.
      function: the qualified name of the `base::EmbeddedFiles function()` that it defines.
      srcs: the files. Each is found by its base name.
      **kwargs: passed to the library.
    """
    script = Label("//tools/build:embed.sh")
    native.genrule(
        name = name + "_source",
        srcs = srcs,
        outs = [name + "_embedded.cc"],
        tools = [script],
        cmd = "$(location %s) %s $(SRCS) >$@" % (script, function),
        testonly = kwargs.get("testonly", False),
    )
    keel_library(name = name, srcs = [name + "_embedded.cc"], deps = [Label("//base")], **kwargs)
