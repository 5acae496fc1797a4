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
            "KEEL_BATCHING": "0",
            "KEEL_DRIVERS": "opencl,vulkan",
            "KEEL_OPENCL_SVM": "0",
            "KEEL_POOLING": "0",
        },
    }.items()
]
