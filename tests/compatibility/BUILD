load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@rules_python//python:defs.bzl", "py_test")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tests/support/amd_gpu:defs.bzl", "simulated_tests")

package(default_testonly = True)

py_test(
    name = "abi_test",
    srcs = [
        "abi.py",
        "abi_test.py",
    ],
    data = glob(["*/keel/keel.h"]) + [
        "//:libkeel.so.1",
        "//hal:headers",
        "//primitives:keel/primitives.h",
        "//primitives:libkeel_primitives.so.1",
    ],
    deps = ["//tools/build:unittest_main"],
)

py_test(
    name = "json_test",
    srcs = ["json_test.py"],
    data = glob([
        "*/*.bundle",
        "*/*.txt",
    ]),
    deps = [
        "//tests/support:programs",
        "//tools/build:unittest_main",
    ],
)

# Today's library, as a program that was compiled at 1.0 sees it.
cc_library(
    name = "keel_1_0",
    srcs = ["//:libkeel.so.1"],
    hdrs = ["1.0/keel/keel.h"],
    strip_include_prefix = "1.0",
)

CLIENTS = {
    "old_client": ":keel_1_0",
    "recompiled_client": "//:keel",
}

BUNDLE = "tests/compatibility/1.0/kernels.bundle"

[
    cc_binary(
        name = name,
        srcs = ["1.0/client.c"],
        copts = [
            "-pedantic",
            "-Wall",
        ],
        data = ["1.0/kernels.bundle"],
        deps = [keel],
    )
    for name, keel in CLIENTS.items()
]

[
    sh_test(
        name = name + "_test",
        srcs = ["//tests/conformance:run.sh"],
        args = [
            "$(rootpath %s)" % name,
            BUNDLE,
        ],
        data = [name],
    )
    for name in CLIENTS
]

simulated_tests(
    name = "simulated_client_test",
    args = [BUNDLE],
    binary = ":old_client",
    env = {"KEEL_DRIVERS": "hsa"},
)
