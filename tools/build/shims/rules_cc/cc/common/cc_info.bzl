"""Forwards to Bazel's built-in C++ provider."""

load(":native.bzl", "NATIVE")

CcInfo = NATIVE
