"""Finds the parts of the CUDA toolkit that the build uses."""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "headers",
    hdrs = glob(["include/*.h"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
"""

def _cuda_headers(context):
    roots = [context.os.environ.get(name) for name in ("KEEL_CUDA_HOME", "CUDA_HOME")]
    roots = [root for root in roots if root] + ["/usr/local/cuda", "/usr"]
    found = [root for root in roots if context.path(root + "/include/cudaTypedefs.h").exists]
    if not found:
        fail("cuda.h (CUDA 12 or later) is not under any of %s. " % ", ".join(roots) +
             "Build through ./dev, which installs it, or set KEEL_CUDA_HOME.")
    for header in ("cuda.h", "cudaTypedefs.h"):
        context.symlink(found[0] + "/include/" + header, "include/" + header)
    nvcc = context.path(found[0] + "/bin/nvcc")
    context.file("BUILD", _BUILD)
    context.file("toolkit.bzl", "CUDA_HOME = %r\nNVCC = %r\n" % (
        found[0],
        str(nvcc) if nvcc.exists else None,
    ))

cuda_headers = repository_rule(
    doc = "`:headers` is the driver API. `toolkit.bzl` gives NVCC, which is None without a toolkit.",
    implementation = _cuda_headers,
    environ = ["CUDA_HOME", "KEEL_CUDA_HOME"],
    local = True,
)

# buildifier: disable=unnamed-macro
def keel_repositories():
    """Declares the repositories that Keel's targets need."""
    cuda_headers(name = "keel_cuda")
