load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//drivers/hsa:processors.bzl", "relabelled_for_gfx950")
load("//tests/support/amd_gpu:defs.bzl", "amd_code_objects", "simulated_tests")
load("//tools/build:defs.bzl", "embedded_files", "keel_binary", "keel_library", "keel_test")
load("//tools/build:kernels.bzl", "kernel_bundle")

package(default_testonly = True)

simulated_tests(
    name = "conformance_test",
    binary = "//tests/conformance",
    env = {
        "GTEST_FILTER": "-Exit.*",  # These take seconds, and do not depend on the driver.
        "KEEL_DRIVERS": "hsa",
        "KEEL_SIMULATOR": "gpus=2",
    },
)

# With Keel's optimisations off, as on a processor that it has no kernels for, and on one ring.
simulated_tests(
    name = "plain_test",
    binary = "//tests/conformance",
    env = {
        "GTEST_FILTER": "-Exit.*",
        "KEEL_BATCHING": "0",
        "KEEL_DRIVERS": "hsa",
        "KEEL_HSA_QUEUES": "1",
        "KEEL_HSA_TRANSFER_KERNELS": "0",
        "KEEL_POOLING": "0",
    },
)

# The same suite on the AMD GPUs of this machine, for which it compiles its kernels when it runs.
sh_test(
    name = "hardware_test",
    srcs = ["//tests/conformance:run.sh"],
    args = ["$(rootpath //tests/conformance)"],
    data = ["//tests/conformance"],
    env = {"KEEL_DRIVERS": "hsa"},
    env_inherit = [
        "HSA_OVERRIDE_GFX_VERSION",
        "KEEL_CLANG",
        "KEEL_HSA_LIBRARY",
        "LD_LIBRARY_PATH",
        "PATH",
        "ROCM_PATH",
        "ROCR_VISIBLE_DEVICES",
    ],
    tags = [
        "external",
        "local",
        "manual",
    ],
)

RADEONS = [
    "gfx1100",
    "gfx1151",
    "gfx1201",
]

[
    amd_code_objects(
        name = name,
        src = "small.cl",
        flags = flags,
        targets = targets,
    )
    for name, targets, flags in [
        (
            "other",
            RADEONS + ["gfx942"],
            "",
        ),
        ("wave64", RADEONS, "-mwavefrontsize64"),
        (
            "no_xnack",
            [
                "gfx90a:xnack-",
                "gfx942:xnack-",
            ],
            "",
        ),
        (
            "xnack",
            [
                "gfx90a:xnack+",
                "gfx942:xnack+",
            ],
            "",
        ),
    ]
]

relabelled_for_gfx950(
    name = "other_gfx950",
    src = "other.gfx942.hsaco",
    out = "other.gfx950.hsaco",
)

BUNDLED = {
    "gfx1100": "other.gfx1100.hsaco",
    "gfx90a:xnack+": "xnack.gfx90a.hsaco",
    "gfx90a:xnack-": "no_xnack.gfx90a.hsaco",
    "gfx942:xnack+": "xnack.gfx942.hsaco",
    "gfx942:xnack-": "no_xnack.gfx942.hsaco",
}

[
    genrule(
        name = name,
        srcs = BUNDLED.values(),
        outs = [name + ".hsaco"],
        cmd = " ".join([
            "clang-offload-bundler-19 -type=o -output=$@",
            flags,
            "-targets=host-x86_64-unknown-linux-gnu," +
            ",".join(["hipv4-amdgcn-amd-amdhsa--" + target for target in BUNDLED]),
            "-input=/dev/null",
        ] + ["-input=$(location %s)" % file for file in BUNDLED.values()]),
    )
    for name, flags in [
        ("bundle", ""),
        ("compressed", "-compress"),
    ]
]

# For the targets that `keel compile` has by default.
kernel_bundle(
    name = "usual",
    src = "set.cl",
)

embedded_files(
    name = "other_code",
    testonly = True,
    srcs = [
        ":bundle",
        ":compressed",
        ":other",
        ":other_gfx950",
        ":usual",
        ":wave64",
        ":xnack",
    ],
    function = "keel::hsa::other_code",
)

keel_binary(
    name = "librocr_7_stand_in.so",
    srcs = ["rocr_7_stand_in.cc"],
    linkopts = [
        "-ldl",
        "-Wl,--no-as-needed",
        "-lhsa-runtime64",
    ],
    linkshared = True,
)

keel_binary(
    name = "libincomplete_rocr.so",
    srcs = ["incomplete_rocr.cc"],
    linkopts = [
        "-ldl",
        "-Wl,--no-as-needed",
        "-lhsa-runtime64",
    ],
    linkshared = True,
)

keel_library(
    name = "gpu",
    hdrs = ["gpu.h"],
    deps = [
        "//:keel",
        "//base",
        "//drivers/hsa:test_code",
        "//tests/support:fails_with",
        "//tests/support/amd_gpu:testing",
    ],
)

keel_binary(
    name = "hsa_tests",
    srcs = [
        "chips_test.cc",
        "hsa_test.cc",
        "optional_functions_test.cc",
        "services_test.cc",
    ],
    deps = [
        ":gpu",
        ":other_code",
        "//third_party:gtest_main",
    ],
)

simulated_tests(
    name = "hsa_test",
    binary = ":hsa_tests",
    data = [
        ":libincomplete_rocr.so",
        ":librocr_7_stand_in.so",
    ],
)

embedded_files(
    name = "hip_source",
    testonly = True,
    srcs = ["kernels.hip"],
    function = "keel::hsa::hip_source",
)

keel_binary(
    name = "hip_tests",
    srcs = [
        "hip.cc",
        "hip.h",
        "hip_test.cc",
    ],
    copts = ["-O0"],
    deps = [
        ":gpu",
        ":hip_source",
        "//:keel",
        "//codeobj",
        "//third_party:gtest_main",
        "//tools/bench:hip_api",
    ],
)

# The system's ROCr comes with no HIP. HIP 6.3 does not yet ask for executable argument memory.
simulated_tests(
    name = "hip_test",
    automatic = [
        "conda",
        "conda_gfx90a",
    ],
    binary = ":hip_tests",
    env = {"KEEL_SIMULATOR": "record=1,executable_arguments=0"},
)

# Between them, these cases make every call of the benchmark's baseline on HIP.
simulated_tests(
    name = "bench_test",
    args = ["bench --device hsa:0 --shrink 1000 --rounds 1"] + ["--case " + case for case in [
        "alloc_free",
        "copy_pinned",
        "download_64",
        "fill_launch",
        "launch_chain",
        "two_queues",
        "upload_64",
        "upload_launch",
    ]],
    automatic = ["conda"],
    binary = "//tools/keel",
    env = {
        "KEEL_DRIVERS": "hsa",
        "KEEL_SIMULATOR": "executable_arguments=0,keep_arguments=1",
    },
)

keel_test(
    name = "unavailable_test",
    size = "small",
    srcs = ["unavailable_test.cc"],
    deps = [
        "//:keel",
        "//tests/support/amd_gpu:testing",
    ],
)
