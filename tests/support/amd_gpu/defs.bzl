"""Rules for tests that run on the simulated AMD GPU."""

load("@rules_shell//shell:sh_test.bzl", "sh_test")

def amd_code_object(name, src, processor = "gfx90a", version = 4, flags = "", hdrs = [], **kwargs):
    """Compiles OpenCL C, with no device library, into NAME.hsaco."""
    native.genrule(
        name = name,
        srcs = [src] + hdrs,
        outs = [name + ".hsaco"],
        cmd = " ".join([
            "clang-19 -x cl -cl-std=CL2.0 -O2 -Werror -I. -nogpulib -target amdgcn-amd-amdhsa",
            "-mcpu=%s -mcode-object-version=%d %s $(location %s) -o $@" % (processor, version, flags, src),
        ]),
        testonly = True,
        **kwargs
    )

def simulated_tests(name, binary, args = [], data = [], **kwargs):
    """Runs a test program on the system's ROCr and on conda-forge's, as NAME_system and NAME_conda."""
    simulator = Label("//tests/support/amd_gpu:libhsakmt.so.1")
    for rocr in ["system", "conda"]:
        sh_test(
            name = "%s_%s" % (name, rocr),
            srcs = [Label("//tests/support/amd_gpu:simulate.sh")],
            args = [rocr, "$(rootpath %s)" % simulator, "$(rootpath %s)" % binary] + args,
            data = [simulator, binary, Label("//tests/support:skip.sh")] + data,
            env_inherit = ["KEEL_CONDA_ROCR"],
            **kwargs
        )
