load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools/build:defs.bzl", "keel_binary")

exports_files(["run.sh"])

# Tests every device that it finds.
keel_binary(
    name = "conformance",
    testonly = True,
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = ["-O0"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//:keel",
        "//base",
        "//drivers/cuda:api",
        "//drivers/opencl:api",
        "//drivers/vulkan:api",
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
