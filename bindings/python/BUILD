load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_python//python:defs.bzl", "py_test")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools/build:defs.bzl", "keel_binary")

keel_binary(
    name = "_keel.abi3.so",
    srcs = glob(["extension/*"]),
    copts = ["-fno-exceptions"],
    # It names libkeel.so.1, so a process that has one already shares it.
    linkopts = ["-Wl,-rpath,$$ORIGIN"],
    linkshared = True,
    deps = [
        "//:keel",
        "@keel_python//:headers",
    ],
)

# A wheel can count on zlib, but not on these.
SELF_CONTAINED = [
    "-Wl,--as-needed",
    "-l:liblz4.a",
    "-l:libzstd.a",
    "-s",
]

cc_binary(
    name = "linked/libkeel.so.1",
    additional_linker_inputs = ["//tools/build:exports.lds"],
    linkopts = SELF_CONTAINED + [
        "-Wl,-soname,libkeel.so.1,--no-undefined,-z,nodelete",
        "-Wl,--version-script=$(location //tools/build:exports.lds)",
    ],
    linkshared = True,
    deps = ["//:keel_static"],
)

cc_binary(
    name = "linked/keel",
    linkopts = SELF_CONTAINED,
    deps = ["//tools/keel:program"],
)

# A wheel's name depends on the machine, so this is a tar file that holds it.
genrule(
    name = "wheel",
    srcs = glob([
        "keel/**/*.py",
        "keel/*.pyi",
    ]) + [
        "keel/py.typed",
        ":_keel.abi3.so",
        ":linked/keel",
        ":linked/libkeel.so.1",
        "//:LICENSE",
        "//:pyproject.toml",
        "//hal:headers",
    ],
    outs = ["wheel.tar"],
    cmd = "python3 $(location packaging/make_wheel.py) $@ $(SRCS)",
    tools = ["packaging/make_wheel.py"],
)

py_test(
    name = "imports_test",
    srcs = ["tests/imports_test.py"],
    data = glob(["keel/**/*.py"]),
    deps = ["//tools/build:unittest_main"],
)

TEST_DATA = [
    "tests/conftest.py",
    "tests/polling.py",
    ":wheel",
    "//:docs/python.md",
]

HSA_TESTS = [
    "tests/api_test.py",
    "tests/array_test.py",
    "tests/capture_test.py",
    "tests/guide_test.py",
]

[
    sh_test(
        name = name,
        srcs = ["tests/run.sh"],
        args = ["bindings/python/tests/%s.py" % name],
        data = TEST_DATA + ["tests/%s.py" % name],
        env_inherit = ["KEEL_PYTHON"],
    )
    for name in [
        "api_test",
        "argument_types_test",
        "array_test",
        "capture_test",
        "exchange_test",
        "guide_test",
        "trace_test",
        "waiting_test",
        "wheel_test",
    ]
]

sh_test(
    name = "cuda_stand_in_test",
    srcs = ["tests/run.sh"],
    args = ["bindings/python/tests/cuda_stand_in_test.py"],
    data = TEST_DATA + [
        "tests/cuda_stand_in_test.py",
        "//tests/support/cuda:libcuda.so.1",
    ],
    env = {
        "KEEL_DRIVERS": "cuda",
        "LD_LIBRARY_PATH": "tests/support/cuda",
    },
    env_inherit = ["KEEL_PYTHON"],
)

sh_test(
    name = "simulated_hsa_test",
    srcs = ["//tests/support/amd_gpu:simulate.sh"],
    args = [
        "system",
        "$(rootpath //tests/support/amd_gpu:libhsakmt.so.1)",
        "$(rootpath tests/run.sh)",
        "-k hsa",
    ] + ["$(rootpath %s)" % test for test in HSA_TESTS],
    data = HSA_TESTS + TEST_DATA + [
        "tests/run.sh",
        "//tests/support:skip.sh",
        "//tests/support/amd_gpu:libhsakmt.so.1",
    ],
    env = {"KEEL_DRIVERS": "hsa"},
    env_inherit = ["KEEL_PYTHON"],
)

# Builds all of Keel again, so it runs only on request.
sh_test(
    name = "git_install_test",
    timeout = "eternal",
    srcs = ["tests/git_install_test.sh"],
    data = ["//:pyproject.toml"],
    env_inherit = [
        "HOME",
        "KEEL_CUDA_HOME",
        "KEEL_TOOLS",
        "PATH",
        "XDG_CACHE_HOME",
    ],
    tags = [
        "external",
        "local",
        "manual",
    ],
)
