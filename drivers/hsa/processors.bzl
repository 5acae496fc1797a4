"""Builds OpenCL C for the AMD processors that ROCr runs and Clang 19 knows."""

PROCESSORS = (
    "803 900 902 906 908 90a 90c 942 1010 1011 1012 1030 1031 1032 1034 1035 1036 " +
    "1100 1101 1102 1103 1150 1151 1152 1200 1201"
).split(" ")

def code_for_each_processor(name, src, hdrs = [], flags = "", processors = PROCESSORS, **kwargs):
    """Makes gfx803.hsaco and so on, with no device library. Every ROCr loads their version, v4."""
    native.genrule(
        name = name,
        srcs = [src] + hdrs,
        outs = ["gfx%s.hsaco" % processor for processor in processors],
        cmd = " ".join([
            "for out in $(OUTS); do",
            "clang-19 -x cl -cl-std=CL2.0 -O2 -Werror -nogpulib -target amdgcn-amd-amdhsa",
            "-I./" + Label("//:BUILD").workspace_root,
            "-mcode-object-version=4 -mcpu=$$(basename $$out .hsaco)",
            "%s $(location %s) -o $$out; done" % (flags, src),
        ]),
        **kwargs
    )

def relabelled_for_gfx950(name, src, out, **kwargs):
    """Copies code for gfx942 with gfx950 in its ELF header, since Clang 19 does not know that.

    A gfx950 has every instruction of gfx942 but those for 8-bit floats and XF32 matrices.
    """
    native.genrule(
        name = name,
        srcs = [src],
        outs = [out],
        cmd = "{ head -c 48 $<; printf '\\x4f'; tail -c +50 $<; } >$@",
        **kwargs
    )
