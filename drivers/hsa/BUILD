load("//tests/support/amd_gpu:defs.bzl", "amd_code_object", "simulated_tests")
load("//tools/build:defs.bzl", "embedded_files", "keel_binary", "keel_library")

# The processors that get transfer kernels. On any other, DMA engines do all copies and fills.
PROCESSORS = (
    "803 900 902 906 908 90a 90c 942 1010 1011 1012 1030 1031 1032 1034 1035 1036 " +
    "1100 1101 1102 1103 1150 1151 1152 1200 1201"
).split(" ")

# Every ROCr loads code object v4.
genrule(
    name = "transfer_objects",
    srcs = [
        "transfer.cl",
        "transfer_arguments.h",
    ],
    outs = ["gfx%s.hsaco" % processor for processor in PROCESSORS],
    cmd = """
        for out in $(OUTS); do
          clang-19 -x cl -cl-std=CL2.0 -O2 -Werror -I. -nogpulib -target amdgcn-amd-amdhsa \
            -mcode-object-version=4 -mcpu=$$(basename $$out .hsaco) $(location transfer.cl) -o $$out
        done""",
)

embedded_files(
    name = "transfer_code",
    srcs = [":transfer_objects"],
    function = "keel::hsa::transfer_code",
)

TEST_SOURCES = [
    "*_test.cc",
    "test_gpu.*",
]

keel_library(
    name = "hsa",
    srcs = glob(
        ["*.cc"],
        exclude = TEST_SOURCES,
    ),
    hdrs = glob(
        ["*.h"],
        exclude = TEST_SOURCES,
    ),
    visibility = [
        "//:__pkg__",
        "//drivers:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":transfer_code",
        "//base",
        "//codeobj",
        "//drivers/support",
        "//hal:driver",
    ],
)

[
    amd_code_object(
        name = name,
        src = "testdata/kernels.cl",
        flags = flags,
        version = version,
    )
    for name, version, flags in [
        ("v4", 4, ""),
        ("v5", 5, "-DHIDDEN_BLOCK"),
        ("v6", 6, "-DHIDDEN_BLOCK -Wno-error"),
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
)

keel_binary(
    name = "driver_tests",
    testonly = True,
    srcs = glob(TEST_SOURCES),
    deps = [
        ":hsa",
        ":test_code",
        "//tests/support/amd_gpu:testing",
        "//third_party:gtest_main",
    ],
)

simulated_tests(
    name = "driver_test",
    size = "small",
    binary = ":driver_tests",
)
