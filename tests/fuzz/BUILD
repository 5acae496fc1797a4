load("@rules_python//python:defs.bzl", "py_binary")
load("//codeobj/testdata:defs.bzl", "sample_test")

package(default_testonly = True)

# libFuzzer needs Clang, whichever compiler builds the rest. As one file, the sources compile in a
# third of the time.
genrule(
    name = "build_code_object_fuzzer",
    srcs = [
        "code_object_fuzzer.cc",
        "//base:sources",
        "//codeobj:sources",
        "//hal:headers",
    ],
    outs = ["code_object_fuzzer"],
    cmd = """printf '#include "%s"\\n' $(SRCS) | grep '[.]cc"$$' |
        clang++-19 -std=c++20 -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -I. -Ihal \
        -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
        -x c++ - -llz4 -lz -lzstd -o $@""",
)

py_binary(
    name = "fuzz",
    srcs = ["fuzz.py"],
    data = ["code_object_fuzzer"],
    deps = ["//codeobj/testdata:samples"],
)

sample_test(
    name = "fuzz_test",
    tags = ["extended"],
    deps = [":fuzz"],
)
