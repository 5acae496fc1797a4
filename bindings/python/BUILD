load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_python//python:defs.bzl", "py_test")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools/build:defs.bzl", "keel_library", "library_beside")

# It names its libraries, so a process that has them already shares them.
library_beside(
    name = "_keel.abi3.so",
    srcs = glob(["extension/*"]),
    copts = ["-fno-exceptions"],
    libraries = [
        "//:libkeel.so.1",
        "//primitives:libkeel_primitives.so.1",
    ],
    deps = [
        "//hal",
        "//primitives:header",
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

keel_library(
    name = "older_libstdcxx",
    srcs = ["packaging/older_libstdcxx.cc"],
    linkopts = ["-Wl,--wrap=_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"],
    alwayslink = True,
)

cc_binary(
    name = "linked/libkeel.so.1",
    additional_linker_inputs = ["//tools/build:exports.lds"],
    linkopts = SELF_CONTAINED + [
        "-Wl,-soname,libkeel.so.1,--no-undefined,-z,nodelete",
        "-Wl,--version-script=$(location //tools/build:exports.lds)",
    ],
    linkshared = True,
    deps = [
        ":older_libstdcxx",
        "//:keel_static",
    ],
)

cc_binary(
    name = "linked/keel",
    linkopts = SELF_CONTAINED,
    deps = [
        ":older_libstdcxx",
        "//tools/keel:program",
    ],
)

# A wheel's name depends on the machine, so this is a tar file that holds it.
genrule(
    name = "wheel",
    srcs = glob([
        "keel/**/*.cl",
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
        "//primitives:keel/primitives.h",
        "//primitives:libkeel_primitives.so.1",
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
    "tests/comparing.py",
    "tests/conftest.py",
    "tests/polling.py",
    ":wheel",
    "//:docs/python.md",
    "//:docs/python-arrays.md",
]

WHEEL_TEST_DATA = glob(["packaging/*.py"]) + [
    "tests/install_line.sh",
    "//:pyproject.toml",
]

ARRAY_TESTS = [
    "tests/array_selection_test.py",
    "tests/array_test.py",
    "tests/capture_test.py",
    "tests/guide_test.py",
]

HSA_TESTS = ARRAY_TESTS + ["tests/api_test.py"]

DEVICE_TESTS = ARRAY_TESTS + [
    "tests/examples_test.py",
    "tests/exchange_test.py",
]

# Compiling takes most of their time, and in one process they share their kernels.
[
    sh_test(
        name = name,
        timeout = "long",
        srcs = ["tests/run.sh"],
        args = ["-k '%s'" % devices] + ["$(rootpath %s)" % test for test in DEVICE_TESTS],
        data = TEST_DATA + DEVICE_TESTS + [
            "//examples:gpt2.py",
            "//examples:tinygrad_backend.py",
        ],
        env_inherit = ["KEEL_PYTHON"],
    )
    for name, devices in {
        "arrays_on_opencl_test": "opencl",
        "arrays_on_others_test": "not opencl",
    }.items()
]

[
    sh_test(
        name = name,
        srcs = ["tests/run.sh"],
        args = ["bindings/python/tests/%s.py" % name],
        data = TEST_DATA + ["tests/%s.py" % name] + (WHEEL_TEST_DATA if name == "wheel_test" else []),
        env_inherit = ["KEEL_PYTHON"],
    )
    for name in [
        "api_test",
        "argument_types_test",
        "trace_test",
        "waiting_test",
        "wheel_test",
    ]
]

cc_binary(
    name = "libcublas_stand_in.so",
    testonly = True,
    srcs = ["tests/cublas_stand_in.c"],
    linkshared = True,
)

sh_test(
    name = "cuda_stand_in_test",
    srcs = ["tests/run.sh"],
    args = [
        "bindings/python/tests/cuda_stand_in_test.py",
        "bindings/python/tests/cublas_test.py",
    ],
    data = TEST_DATA + [
        "tests/cublas_test.py",
        "tests/cuda_stand_in_test.py",
        ":libcublas_stand_in.so",
        "//tests/support/cuda:libcuda.so.1",
    ],
    env = {
        "KEEL_CUBLAS": "$(rootpath :libcublas_stand_in.so)",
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

sh_test(
    name = "hip_test",
    srcs = ["//tests/support/amd_gpu:simulate.sh"],
    args = [
        "conda",
        "$(rootpath //tests/support/amd_gpu:libhsakmt.so.1)",
        "$(rootpath tests/run.sh)",
        "$(rootpath tests/hip_test.py)",
    ],
    data = TEST_DATA + [
        "tests/hip_test.py",
        "tests/run.sh",
        "//tests/support:skip.sh",
        "//tests/support/amd_gpu:libhsakmt.so.1",
    ],
    env = {
        "HIP_VISIBLE_DEVICES": "1",
        "KEEL_DRIVERS": "hsa",
        "KEEL_SIMULATOR": "gpus=2,executable_arguments=0",
        "KEEL_SIMULATOR_CHIP": "gfx942",
    },
    env_inherit = [
        "KEEL_CONDA_ROCR",
        "KEEL_PYTHON",
    ],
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
        "KEEL_PYTHON",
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
