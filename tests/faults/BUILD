load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tests/support/amd_gpu:defs.bzl", "simulated_tests")
load("//tools/build:defs.bzl", "keel_binary")

package(default_testonly = True)

# Tests the driver that KEEL_DRIVERS names.
keel_binary(
    name = "faults",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = ["-O0"],
    deps = [
        "//base",
        "//tests/conformance:foreigner",
        "//tests/conformance/kernels:code",
        "//tests/support:failing_allocator",
        "//tests/support/interposer",
        "//third_party:gtest_main",
    ],
)

[
    sh_test(
        name = name,
        srcs = ["//tests/conformance:run.sh"],
        args = ["$(rootpath :faults)"],
        data = [":faults"] + data,
        env = env,
        tags = ["extended"] if "KEEL_OPENCL_SVM" in env else [],
    )
    for name, data, env in [
        (
            "cuda_test",
            ["//tests/support/cuda:libcuda.so.1"],
            {
                "KEEL_DRIVERS": "cuda",
                "LD_LIBRARY_PATH": "tests/support/cuda",
            },
        ),
        (
            "opencl_test",
            [],
            {
                "KEEL_DRIVERS": "opencl",
                "OCL_ICD_VENDORS": "pocl.icd",
            },
        ),
        (
            "opencl_without_svm_test",
            [],
            {
                "KEEL_DRIVERS": "opencl",
                "KEEL_OPENCL_SVM": "0",
                "OCL_ICD_VENDORS": "pocl.icd",
            },
        ),
        (
            "vulkan_test",
            ["vk_layer_settings.txt"],
            {
                "KEEL_DRIVERS": "vulkan",
                "VK_LAYER_SETTINGS_PATH": "tests/faults",
            },
        ),
    ]
]

simulated_tests(
    name = "hsa_test",
    binary = ":faults",
    env = {
        "KEEL_DRIVERS": "hsa",
        "KEEL_HSA_QUEUES": "2",
        "KEEL_SIMULATOR": "gpus=2",
    },
)
