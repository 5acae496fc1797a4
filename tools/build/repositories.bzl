"""Finds the parts of the CUDA toolkit and of Python that the build uses."""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "headers",
    hdrs = glob(["include/*.h"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
"""

_CUBLAS = """
cc_library(
    name = "cublas",
    hdrs = glob(["toolkit/**/*.h", "toolkit/**/*.hpp", "toolkit/nv/**"]),
    includes = ["toolkit"],
    linkopts = ["-L{0}/lib64", "-Wl,-rpath,{0}/lib64:/usr/local/cuda/lib64", "-lcublas"],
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
    cublas = context.path(found[0] + "/lib64/libcublas.so").exists
    if cublas:
        context.symlink(found[0] + "/include", "toolkit")
    context.file("BUILD", _BUILD + (_CUBLAS.format(found[0]) if cublas else ""))
    context.file("toolkit.bzl", "CUDA_HOME = %r\nNVCC = %r\nCUBLAS = %r\n" % (
        found[0],
        str(nvcc) if nvcc.exists else None,
        cublas,
    ))

cuda_headers = repository_rule(
    doc = "`:headers` is the driver API. `toolkit.bzl` gives NVCC, which is None without a toolkit.",
    implementation = _cuda_headers,
    environ = ["CUDA_HOME", "KEEL_CUDA_HOME"],
    local = True,
)

def _python_headers(context):
    for python in ("python3", "/usr/bin/python3"):
        found = context.execute([python, "-Ic", "import sysconfig; print(sysconfig.get_path('include'))"])
        folder = found.stdout.strip()
        if found.return_code == 0 and context.path(folder + "/pybuffer.h").exists:
            context.symlink(folder, "include")
            context.file("BUILD", _BUILD.replace("include/*.h", "include/**/*.h"))
            return
    fail("the headers of Python 3.11 or later are missing. Build through ./dev, or install python3-dev.")

python_headers = repository_rule(
    doc = "`:headers` is Python's C API. Any version from 3.11 gives the same stable ABI.",
    implementation = _python_headers,
    local = True,
)

# buildifier: disable=unnamed-macro
def keel_repositories():
    """Declares the repositories that Keel's targets need."""
    cuda_headers(name = "keel_cuda")
    python_headers(name = "keel_python")
