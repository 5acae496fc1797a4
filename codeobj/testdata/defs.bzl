"""Tests that build their samples with the real compilers."""

load("@keel_cuda//:toolkit.bzl", "CUDA_HOME")
load("@rules_python//python:defs.bzl", "py_test")

def sample_test(name, deps = [], **kwargs):
    """The unittest cases of NAME.py. Those that need the CUDA toolkit skip without it."""
    py_test(
        name = name,
        srcs = [name + ".py"],
        env = {
            "KEEL_CUDA_HOME": CUDA_HOME,
            # Mesa warns on standard error if it cannot write its cache, as in the sandbox.
            "MESA_SHADER_CACHE_DISABLE": "true",
        },
        deps = deps + [
            Label("//codeobj/testdata:samples"),
            Label("//tools/build:unittest_main"),
        ],
        **kwargs
    )
