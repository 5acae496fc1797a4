load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools/build:defs.bzl", "keel_binary")

package(default_testonly = True)

keel_binary(
    name = "libone_at_a_time.so",
    srcs = ["one_at_a_time.cc"],
    linkshared = True,
    deps = ["//drivers/opencl:api"],
)

keel_binary(
    name = "overrun",
    srcs = ["overrun.cc"],
    deps = ["//:keel"],
)

LEFT_OUT = [
    # Oclgrind runs a queue inside clFlush, which never returns while a user event is open.
    "*.OrderingForeignStreamsNeedsNoWaitOnTheHost/*",
    "*.QueueWaitsForAnOpenclEvent/*",
    # Five million work-items.
    "*.ForeignStreamIsOrderedBothWays/*",
    # Its binaries are LLVM bitcode, which Keel takes for source.
    "*.ModuleBinariesLoadAgain/*",
    # These test the vendor's own compiler and library, and Oclgrind's conversions and cbrt fail them.
    "*.LanguageChecksHold/*",
    "*MathsIsAsExactAsOpenclRequires/*",
    "*.RareFunctionsTypesAndStatementsWork/*",
    "*.RulesOfCHoldWhereThoseOfCppDiffer/*",
    # Its compiler claims halves and subgroups, and its interpreter has neither.
    "Language.*Half*",
    "Language.*Halves*",
    "Language.*Subgroup*",
]

sh_test(
    name = "conformance_test",
    srcs = ["oclgrind.sh"],
    args = [
        "$(rootpath //tests/conformance)",
        "--gtest_filter=-" + ":".join(LEFT_OUT),
    ],
    data = [
        ":libone_at_a_time.so",
        "//tests/conformance",
        "//tests/support:skip.sh",
    ],
    env = {"KEEL_MODEL_OPERATIONS": "1500"},
    tags = ["extended"],
)

# Keel needs no help from the layer.
sh_test(
    name = "without_layer_test",
    srcs = ["oclgrind.sh"],
    args = [
        "$(rootpath //tests/conformance)",
        "--gtest_filter=*ExitIsSafe*:*Threads*",
    ],
    data = [
        "//tests/conformance",
        "//tests/support:skip.sh",
    ],
    env = {"OPENCL_LAYERS": ""},
    tags = ["extended"],
)

sh_test(
    name = "overrun_test",
    size = "small",
    srcs = ["overrun_test.sh"],
    data = [
        "oclgrind.sh",
        ":libone_at_a_time.so",
        ":overrun",
        "//tests/support:skip.sh",
    ],
)
