load("@rules_python//python:defs.bzl", "py_library")
load("//tools/build:defs.bzl", "embedded_files")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

py_library(
    name = "samples",
    srcs = ["samples.py"],
    data = glob(
        ["*"],
        exclude = [
            "BUILD",
            "*.bzl",
            "*.py",
        ],
    ),
)

py_library(
    name = "inspection",
    srcs = ["inspection.py"],
    deps = [
        ":samples",
        "//tests/support:programs",
    ],
)

genrule(
    name = "compile",
    srcs = [
        "bindings.comp",
        "kernels.cl",
    ],
    outs = [
        "bindings.spv",
        "kernels.hsaco",
        "kernels.bundle",
    ],
    cmd = """
        glslangValidator --quiet -V $(location bindings.comp) -o $(location bindings.spv)
        for processor in gfx1100 gfx90a; do
          clang-19 --target=amdgcn-amd-amdhsa -mcpu=$$processor -cl-std=CL2.0 -cl-kernel-arg-info \
            -O2 -nogpulib -c $(location kernels.cl) -o $(RULEDIR)/$$processor.o
        done
        ld.lld-19 -shared $(RULEDIR)/gfx90a.o -o $(location kernels.hsaco)
        id=hipv4-amdgcn-amd-amdhsa-
        clang-offload-bundler-19 --type=o --compress --output=$(location kernels.bundle) \
          --targets=host-x86_64-unknown-linux-gnu,$$id-gfx1100,$$id-gfx90a \
          --input=/dev/null --input=$(RULEDIR)/gfx1100.o --input=$(location kernels.hsaco)
    """,
)

# For the C++ tests.
embedded_files(
    name = "embedded",
    testonly = True,
    srcs = [
        "declarations.ptx",
        ":compile",
    ],
    function = "keel::codeobj::samples",
)
