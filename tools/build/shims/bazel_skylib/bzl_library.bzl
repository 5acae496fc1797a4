"""Stands in for the one Skylib rule that Bazel's own tools load."""

def bzl_library(name, **_kwargs):
    native.filegroup(name = name)
