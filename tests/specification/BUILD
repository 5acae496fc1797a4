load("//tools/build:defs.bzl", "keel_binary", "keel_test")

package(default_testonly = True)

genrule(
    name = "kernel",
    srcs = ["kernel.spvasm"],
    outs = ["kernel.spv"],
    cmd = "spirv-as --target-env spv1.0 $< -o $@",
)

# Each driver on devices that its vendor's specification allows, but that are not at hand.
[
    keel_test(
        name = driver + "_test",
        srcs = glob([driver + "_*.cc"]) + ["vendor.h"],
        data = data,
        env = env | {"KEEL_DRIVERS": driver},
        deps = [
            "//base",
            "//drivers/%s:api" % driver,
            "//tests/conformance/kernels:code",
            "//tests/support:fails_with",
            "//tests/support/amd_gpu:testing",
            "//tests/support/interposer",
        ],
    )
    for driver, data, env in [
        (
            "cuda",
            ["//tests/support/cuda:libcuda.so.1"],
            {"LD_LIBRARY_PATH": "tests/support/cuda"},
        ),
        (
            "opencl",
            [":kernel"],
            {"OCL_ICD_VENDORS": "pocl.icd"},
        ),
        ("vulkan", [], {}),
    ]
]

[
    keel_binary(
        name = "lib%s.so" % name,
        srcs = [name + ".cc"],
        linkshared = True,
        deps = ["//hal:driver"],
    )
    for name in [
        "intruding_driver",
        "late_library",
    ]
]

keel_test(
    name = "host_process_test",
    size = "small",
    srcs = ["host_process_test.cc"],
    data = [
        ":libintruding_driver.so",
        ":liblate_library.so",
        "//tests/support/fake:libkeel_fake.so",
    ],
    deps = ["//:keel"],
)
