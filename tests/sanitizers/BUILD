load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tests/support/amd_gpu:defs.bzl", "simulated_tests")
load("//tools/build:defs.bzl", "keel_test")

# `./dev sanitize` runs this under each of the configurations asan and tsan.
test_suite(
    name = "sanitizers",
    tags = ["manual"],
    tests = [
        ":conformance_test",
        ":planted_test",
        "//base:process_test",
        "//drivers/cuda:driver_test",
        "//runtime/api:bounds_test",
        "//runtime/api:runtime_test",
        "//runtime/memory:pool_test",
        "//runtime/sync:signal_test",
        "//tests/support/cuda:rules_test",
    ],
)

sh_test(
    name = "conformance_test",
    size = "large",
    srcs = ["//tests/conformance:run.sh"],
    args = ["$(rootpath //tests/conformance)"],
    data = [
        "leaks.txt",
        "races.txt",
        "//tests/conformance",
    ],
    env = {
        "KEEL_DRIVERS": "opencl,vulkan",
        "LSAN_OPTIONS": "suppressions=$(rootpath leaks.txt)",
        "TSAN_OPTIONS": "suppressions=$(rootpath races.txt):intercept_tls_get_addr=0",
    },
    # It takes far longer than the others, and uses one core.
    shard_count = 2,
    tags = ["manual"],
)

# Not for TSan, since it uses one thread. Its host code is the same on PoCL, which compiles slowly.
sh_test(
    name = "primitives_test",
    srcs = ["//tests/conformance:run.sh"],
    args = ["$(rootpath //primitives:primitives_test)"],
    data = [
        "leaks.txt",
        "//primitives:primitives_test",
    ],
    env = {
        "KEEL_DRIVERS": "vulkan",
        "LSAN_OPTIONS": "suppressions=$(rootpath leaks.txt)",
    },
    tags = ["manual"],
)

# Not for TSan, which cannot see how ROCr and the simulator keep order.
simulated_tests(
    name = "hsa_test",
    binary = "//tests/conformance",
    data = ["leaks.txt"],
    env = {
        "KEEL_DRIVERS": "hsa",
        "LSAN_OPTIONS": "suppressions=$(rootpath leaks.txt)",
    },
    tags = ["manual"],
)

keel_test(
    name = "planted_test",
    srcs = ["planted_test.cc"],
    data = [
        "leaks.txt",
        "races.txt",
    ],
    env = {
        "LSAN_OPTIONS": "suppressions=$(rootpath leaks.txt)",
        "TSAN_OPTIONS": "suppressions=$(rootpath races.txt):intercept_tls_get_addr=0",
    },
    tags = ["manual"],
    deps = ["//:keel"],
)
