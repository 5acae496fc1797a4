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

genrule(
    name = "grid_barriers",
    srcs = ["grid_barrier.cl"],
    outs = [
        "barrier.gfx1030.hsaco",
        "barrier.gfx90a.hsaco",
        "barrier.optimised.hsaco",
        "barrier.stripped.hsaco",
    ],
    cmd = """
        build() {
          clang-19 --target=amdgcn-amd-amdhsa -cl-std=CL2.0 -cl-no-stdinc -nogpulib $< \
            -o $(RULEDIR)/barrier.$$1.hsaco "$${@:2}"
        }
        build gfx1030 -mcpu=gfx1030 -O0
        build gfx90a -mcpu=gfx90a -O0
        build optimised -mcpu=gfx90a -O2
        build stripped -mcpu=gfx90a -O0 -Wl,--strip-all
    """,
)

# For the C++ tests.
embedded_files(
    name = "embedded",
    testonly = True,
    srcs = [
        "declarations.ptx",
        ":compile",
        ":grid_barriers",
    ],
    function = "keel::codeobj::samples",
)
