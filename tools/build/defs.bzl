"""Keel's C++ rules: the standard ones with the project's flags."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# Vendor structs are meant to be initialised in part, hence the one disabled warning.
COPTS = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    "-fvisibility=hidden",
    "-fvisibility-inlines-hidden",
]

def keel_library(name, copts = [], **kwargs):
    cc_library(name = name, copts = COPTS + copts, **kwargs)

def keel_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = COPTS + copts, **kwargs)

def keel_test(name, copts = [], deps = [], main = "//third_party:gtest_main", **kwargs):
    cc_test(name = name, copts = COPTS + copts, deps = deps + [main], **kwargs)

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
