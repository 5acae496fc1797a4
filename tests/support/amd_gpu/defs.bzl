"""Rules for tests that run on the simulated AMD GPU."""

load("@rules_shell//shell:sh_test.bzl", "sh_test")

def amd_code_objects(name, src, targets = ["gfx90a", "gfx942"], version = 4, flags = "", **kwargs):
    """Compiles OpenCL C, with no device library, into NAME.PROCESSOR.hsaco for each target."""
    outs = {target: "%s.%s.hsaco" % (name, target.split(":")[0]) for target in targets}
    native.genrule(
        name = name,
        srcs = [src],
        outs = outs.values(),
        cmd = " && ".join([
            "clang-19 -x cl -cl-std=CL2.0 -O2 -Werror -I. -nogpulib -target amdgcn-amd-amdhsa " +
            "-mcpu=%s -mcode-object-version=%d %s $< -o $(location %s)" % (target, version, flags, out)
            for target, out in outs.items()
        ]),
        testonly = True,
        **kwargs
    )

# Each test's suffix, with its ROCr and its chip. The oldest ROCr does not know gfx942.
_MACHINES = {
    "conda": ("conda", "gfx942"),
    "conda_gfx90a": ("conda", "gfx90a"),
    "system": ("system", "gfx90a"),
}

def simulated_tests(name, binary, automatic = ["system", "conda"], args = [], data = [], env = {}, tags = [], **kwargs):
    """Runs a test program on real ROCr with a simulated GPU.

    Args:
      name: NAME_system has the system's ROCr and a gfx90a. NAME_conda has conda-forge's and a
        gfx942, and NAME_conda_gfx90a the same with a gfx90a.
      binary: the program.
      automatic: the suffixes of the tests that are not manual.
      args: as for sh_test.
      data: likewise.
      env: likewise.
      tags: likewise.
      **kwargs: passed to sh_test.
    """
    simulator = Label("//tests/support/amd_gpu:libhsakmt.so.1")
    for suffix, (rocr, chip) in _MACHINES.items():
        sh_test(
            name = "%s_%s" % (name, suffix),
            srcs = [Label("//tests/support/amd_gpu:simulate.sh")],
            args = [rocr, "$(rootpath %s)" % simulator, "$(rootpath %s)" % binary] + args,
            data = [simulator, binary, Label("//tests/support:skip.sh")] + data,
            env = {"KEEL_SIMULATOR_CHIP": chip} | env,
            env_inherit = ["KEEL_CONDA_ROCR"],
            tags = tags if suffix in automatic or "manual" in tags else tags + ["manual"],
            **kwargs
        )
