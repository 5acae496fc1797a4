"""Forwards to Bazel's built-in shell rule."""

sh_test = native.sh_test
