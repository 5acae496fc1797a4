"""The targets that every driver has."""

load("//tools/build:defs.bzl", "keel_library")

def keel_driver(name, api_deps = [], deps = []):
    """Builds a package into `api`, the vendor's functions, and NAME, the driver.

    Args:
      name: the driver. It takes every source but those named *_test.cc and test_*.
      api_deps: for the vendor's headers.
      deps: what else the driver needs.
    """

    # Tests and the benchmarks' baselines call the vendor through this too.
    keel_library(
        name = "api",
        srcs = ["api.cc"],
        hdrs = ["api.h"],
        visibility = ["//tests:__subpackages__", "//tools/bench:__pkg__"],
        deps = ["//base", "//hal:driver"] + api_deps,
    )
    others = ["*_test.cc", "api.*", "test_*"]
    keel_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = others),
        hdrs = native.glob(["*.h"], exclude = others),
        visibility = ["//drivers:__pkg__"],
        deps = [":api", "//base", "//codeobj", "//drivers/support", "//hal:driver"] + deps,
    )
