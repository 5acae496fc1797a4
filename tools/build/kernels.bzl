"""Rules that compile device code."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def kernel_bundle(name, src, targets = [], hdrs = [], options = "", out = None, **kwargs):
    """Compiles one source into a bundle, as `keel compile` does.

    Args:
      name: the rule.
      src: OpenCL C, CUDA C++, GLSL or LLVM IR.
      targets: such as "sm_90", "gfx90a", "vulkan" and "opencl". By default all usual ones.
      hdrs: the files that it includes, from its own folder or from the workspace's root.
      options: for the compiler.
      out: the file. By default NAME.bundle.
      **kwargs: passed to the rule.
    """
    compiler = Label("//tools/build:compile_kernels")
    native.genrule(
        name = name,
        # As one of the `tools`, the compiler and all that it links would be built a second time.
        srcs = [src, compiler] + hdrs,
        outs = [out or name + ".bundle"],
        cmd = "KEEL_CACHE=0 $(location %s) $(location %s) '-I. -I$(BINDIR) %s' %s >$@" % (
            compiler,
            src,
            options.replace("'", "'\\''"),
            " ".join(targets),
        ),
        **kwargs
    )

def kernel_library(name, src, targets = [], hdrs = [], options = "", **kwargs):
    """Builds a kernel_bundle into a C library, whose NAME.h declares `NAME` and `NAME_size`.

    Args:
      name: the library, and the C identifier of its bytes.
      src: as for kernel_bundle.
      targets: likewise.
      hdrs: likewise.
      options: likewise.
      **kwargs: passed to the library.
    """
    testonly = kwargs.get("testonly")
    kernel_bundle(name + "_code", src, targets, hdrs, options, testonly = testonly)
    native.genrule(
        name = name + "_source",
        srcs = [name + "_code"],
        outs = [name + ".c", name + ".h"],
        cmd = """
            printf '%s\\n' '#pragma once' '#include <stddef.h>' '#ifdef __cplusplus' 'extern "C" {{' \
              '#endif' 'extern const char {name}[];' 'extern const size_t {name}_size;' \
              '#ifdef __cplusplus' '}}' '#endif' >$(location {name}.h)
            {{
              echo '#include <stddef.h>'
              echo 'const char {name}[] = ""'
              od -An -v -to1 -w64 $< | sed 's/ /\\\\/g; s/.*/"&"/'
              echo '; const size_t {name}_size = sizeof {name} - 1;'
            }} >$(location {name}.c)""".format(name = name),
        testonly = testonly,
    )
    cc_library(name = name, srcs = [name + ".c"], hdrs = [name + ".h"], **kwargs)

def spirv_shaders(name, srcs, **kwargs):
    """Compiles each GLSL file X.comp into X.spv, whose entry point is named X."""
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [src.replace(".comp", ".spv") for src in srcs],
        cmd = """
            for src in $(SRCS); do
              stem=$$(basename $$src .comp)
              glslangValidator --quiet --target-env vulkan1.2 -e $$stem --source-entrypoint main \
                $$src -o $(RULEDIR)/$$stem.spv
            done""",
        **kwargs
    )
