load("//tools/build:defs.bzl", "keel_library", "keel_test")

PROCESS = [
    "affinity",
    "lifetime",
    "mutex",
    "process",
    "signal_handlers",
    "sweeper",
    "workers",
]

# Small utilities that know nothing of devices.
keel_library(
    name = "base",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"] + [name + ".cc" for name in PROCESS],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [name + ".h" for name in PROCESS],
    ),
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    visibility = ["//:__subpackages__"],
    deps = ["//hal"],
)

# Threads, locks, forks and the exit. This has state that a process must have only once, so it is
# not for drivers: one in a library of its own would get a second copy.
keel_library(
    name = "process",
    srcs = [name + ".cc" for name in PROCESS],
    hdrs = [name + ".h" for name in PROCESS],
    visibility = ["//runtime:__subpackages__"],
    deps = [":base"],
)

keel_test(
    name = "fork_guard_test",
    srcs = ["fork_guard_test.cc"],
    deps = [
        ":base",
        "//tests/support:child",
    ],
)

keel_test(
    name = "mutex_test",
    srcs = ["mutex_test.cc"],
    deps = [":process"],
)

keel_test(
    name = "process_test",
    srcs = ["process_test.cc"],
    visibility = ["//tests/sanitizers:__pkg__"],
    deps = [
        ":process",
        "//tests/support:child",
    ],
)

keel_test(
    name = "range_set_test",
    size = "small",
    srcs = ["range_set_test.cc"],
    deps = [":base"],
)

keel_test(
    name = "workers_test",
    srcs = ["workers_test.cc"],
    deps = [
        ":base",
        ":process",
    ],
)

# The fuzzer compiles these with Clang, whichever compiler builds the rest.
filegroup(
    name = "sources",
    srcs = [
        "failure.cc",
        "text.cc",
    ] + glob(["*.h"]),
    visibility = ["//tests/fuzz:__pkg__"],
)
