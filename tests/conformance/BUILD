load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools/build:defs.bzl", "keel_binary", "keel_library")

exports_files(["run.sh"])

FOREIGNER = [
    "foreigner.h",
    "vendor.h",
]

keel_library(
    name = "foreigner",
    testonly = True,
    hdrs = FOREIGNER,
    visibility = ["//tests/faults:__pkg__"],
    deps = [
        "//drivers/cuda:api",
        "//drivers/opencl:api",
        "//drivers/vulkan:api",
        "//hal",
    ],
)

# Tests every device that it finds.
keel_binary(
    name = "conformance",
    testonly = True,
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = FOREIGNER,
    ),
    copts = ["-O0"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":foreigner",
        "//:keel",
        "//base",
        "//tests/conformance/kernels:code",
        "//tests/conformance/kernels:maths",
        "//tests/support:scoped_variable",
        "//third_party:gtest",
    ],
)

[
    sh_test(
        name = name,
        srcs = ["run.sh"],
        args = ["$(rootpath :conformance)"],
        data = [":conformance"],
        env = env,
    )
    for name, env in {
        "all_devices_test": {},
        "plain_test": {
            "GTEST_FILTER": "-Language.*:Exit.*",
            "KEEL_BATCHING": "0",
            "KEEL_DRIVERS": "opencl,vulkan",
            "KEEL_OPENCL_SVM": "0",
            "KEEL_POOLING": "0",
        },
    }.items()
]

# Current versions beside the distribution's, and an implementation that it lacks.
[
    sh_test(
        name = name + "_test",
        timeout = "long",
        srcs = ["other_implementation.sh"],
        args = [
            name,
            "$(rootpath :conformance)",
        ],
        data = [
            "run.sh",
            ":conformance",
            "//tests/support:skip.sh",
        ],
        env_inherit = ["KEEL_CONDA_DEVICES"],
        tags = ["extended"],
    )
    for name in [
        "intel",
        "lavapipe",
        "pocl",
    ]
]
