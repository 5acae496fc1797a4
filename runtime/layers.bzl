"""The runtime's layers. Each is one target, and only the layers after it can see it."""

load("//tools/build:defs.bzl", "keel_library")

LAYERS = ["object", "sync", "device", "memory", "code", "command", "queue", "graph", "api"]

def runtime_layer(name, deps, visibility = [], **kwargs):
    """Builds every source of the package but its tests.

    Args:
      name: the layer, which is also its folder.
      deps: every target whose headers it includes.
      visibility: who may use it, besides the later layers.
      **kwargs: passed to the library.
    """
    later = LAYERS[LAYERS.index(name) + 1:]
    sources = native.glob(["*.cc"], exclude = ["*_test.cc"])
    headers = native.glob(["*.h"])
    keel_library(
        name = name,
        srcs = sources,
        hdrs = headers,
        visibility = ["//runtime/%s:__pkg__" % layer for layer in later] + visibility,
        deps = deps,
        **kwargs
    )
    native.filegroup(
        name = "sources",
        srcs = sources + headers,
        visibility = ["//runtime:__pkg__"],
    )
