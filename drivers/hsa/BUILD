load("//drivers:defs.bzl", "keel_driver")
load("//tests/support/amd_gpu:defs.bzl", "amd_code_objects", "simulated_tests")
load("//tools/build:defs.bzl", "embedded_files", "keel_binary")
load(":processors.bzl", "code_for_each_processor", "relabelled_for_gfx950")

# On any other processor, DMA engines do all copies and fills.
code_for_each_processor(
    name = "transfer_objects",
    src = "transfer.cl",
    hdrs = ["transfer_arguments.h"],
)

relabelled_for_gfx950(
    name = "transfer_gfx950",
    src = "gfx942.hsaco",
    out = "gfx950.hsaco",
)

embedded_files(
    name = "transfer_code",
    srcs = [
        ":transfer_gfx950",
        ":transfer_objects",
    ],
    function = "keel::hsa::transfer_code",
)

keel_driver(
    name = "hsa",
    deps = [":transfer_code"],
)

[
    amd_code_objects(
        name = name,
        src = "testdata/kernels.cl",
        flags = flags,
        version = version,
    )
    for name, version, flags in [
        ("v4", 4, ""),
        ("v5", 5, "-DHIDDEN_BLOCK"),
        ("v6", 6, "-DHIDDEN_BLOCK -Wno-error -mllvm -amdgpu-kernarg-preload-count=8"),
        ("unoptimised", 5, "-DHIDDEN_BLOCK -O0"),
    ]
]

embedded_files(
    name = "test_code",
    testonly = True,
    srcs = [
        ":unoptimised",
        ":v4",
        ":v5",
        ":v6",
    ],
    function = "keel::hsa::test_code",
    visibility = ["//tests/conformance/hsa:__pkg__"],
)

keel_binary(
    name = "driver_tests",
    testonly = True,
    srcs = glob([
        "*_test.cc",
        "test_*",
    ]),
    deps = [
        ":api",
        ":hsa",
        ":test_code",
        "//base",
        "//tests/support/amd_gpu:testing",
        "//third_party:gtest_main",
    ],
)

simulated_tests(
    name = "driver_test",
    size = "small",
    binary = ":driver_tests",
)
