load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tests/support/amd_gpu:defs.bzl", "amd_code_object", "simulated_tests")
load("//tools/build:defs.bzl", "embedded_files", "keel_binary", "keel_test")

package(default_testonly = True)

simulated_tests(
    name = "conformance_test",
    binary = "//tests/conformance",
    env = {
        "KEEL_DRIVERS": "hsa",
        "KEEL_SIMULATOR": "gpus=2",
    },
)

# With Keel's optimisations off, as on a processor that it has no kernels for, and on one ring.
simulated_tests(
    name = "plain_test",
    binary = "//tests/conformance",
    env = {
        "KEEL_BATCHING": "0",
        "KEEL_DRIVERS": "hsa",
        "KEEL_HSA_QUEUES": "1",
        "KEEL_HSA_TRANSFER_KERNELS": "0",
        "KEEL_POOLING": "0",
    },
)

# The same suite on the AMD GPUs of this machine.
sh_test(
    name = "hardware_test",
    srcs = ["//tests/conformance:run.sh"],
    args = ["$(rootpath //tests/conformance)"],
    data = ["//tests/conformance"],
    env = {"KEEL_DRIVERS": "hsa"},
    env_inherit = [
        "HSA_OVERRIDE_GFX_VERSION",
        "KEEL_HSA_LIBRARY",
        "LD_LIBRARY_PATH",
        "ROCM_PATH",
        "ROCR_VISIBLE_DEVICES",
    ],
    tags = [
        "external",
        "local",
        "manual",
    ],
)

[
    amd_code_object(
        name = name,
        src = "//drivers/hsa:testdata/kernels.cl",
        processor = processor,
    )
    for name, processor in [
        ("gfx1100", "gfx1100"),
        ("no_xnack", "gfx90a:xnack-"),
        ("xnack", "gfx90a:xnack+"),
    ]
]

[
    genrule(
        name = name,
        srcs = [
            ":gfx1100",
            ":no_xnack",
            ":xnack",
        ],
        outs = [name + ".hsaco"],
        cmd = " ".join([
            "clang-offload-bundler-19 -type=o -output=$@",
            flags,
            "-targets=host-x86_64-unknown-linux-gnu," + ",".join([
                "hipv4-amdgcn-amd-amdhsa--" + target
                for target in ("gfx1100", "gfx90a:xnack+", "gfx90a:xnack-")
            ]),
            "-input=/dev/null -input=$(location :gfx1100) -input=$(location :xnack) -input=$(location :no_xnack)",
        ]),
    )
    for name, flags in [
        ("bundle", ""),
        ("compressed", "-compress"),
    ]
]

embedded_files(
    name = "other_code",
    testonly = True,
    srcs = [
        ":bundle",
        ":compressed",
        ":gfx1100",
        ":xnack",
    ],
    function = "keel::hsa::other_code",
)

keel_binary(
    name = "hsa_tests",
    srcs = ["hsa_test.cc"],
    deps = [
        ":other_code",
        "//:keel",
        "//base",
        "//drivers/hsa:test_code",
        "//tests/support:fails_with",
        "//tests/support/amd_gpu:testing",
        "//third_party:gtest_main",
    ],
)

simulated_tests(
    name = "hsa_test",
    size = "small",
    binary = ":hsa_tests",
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
