workspace(name = "keel")

load("//tools/build:repositories.bzl", "keel_repositories")

[
    local_repository(
        name = name,
        path = "tools/build/shims/" + name,
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
        "rules_shell",
    ]
]

keel_repositories()
