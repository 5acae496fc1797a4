"""The headers and the library keep the ABI of every release, and the check sees each break."""

import unittest
from pathlib import Path

from tests.compatibility import abi
from tools.build import unittest_main

LIBRARIES = [Path("libkeel.so.1"), Path("primitives/libkeel_primitives.so.1")]
TODAY = abi.flatten(Path("hal"), Path("primitives"))
BASELINES = {it.name: abi.flatten(it) for it in Path("tests/compatibility").glob("[0-9]*")}

# What is replaced, by what, and what the report must name.
BREAKS = [
    ("KEEL_ERROR_TIMEOUT = 8", "KEEL_ERROR_TIMEOUT = 80", "KEEL_ERROR_TIMEOUT was 8"),
    ("KEEL_QUEUE_UNBATCHED", "KEEL_QUEUE_SINGLE", "KEEL_QUEUE_UNBATCHED was 2"),
    ("KEEL_FOREVER UINT64_MAX", "KEEL_FOREVER UINT32_MAX", "KEEL_FOREVER"),
    ("KEEL_WORD_TURNS 256", "KEEL_WORD_TURNS 512", "KEEL_WORD_RECORDS"),
    ("keel_queue_cancel(", "keel_queue_abort(", "keel_queue_cancel is gone"),
    ("keel_signal_create(uint64_t", "keel_signal_create(uint32_t", "keel_signal_create"),
    ("keel_graph_create(", "keel_graph_create(int flags, ", "keel_graph_create"),
    ("int32_t keel_waiter_descriptor", "int64_t keel_waiter_descriptor", "keel_waiter_descriptor"),
    ("const char* drivers;", "char* drivers;", "drivers"),
    ("uint32_t max_pending;", "uint32_t most_pending;", "max_pending"),
    ("uint32_t max_pending;", "", "max_pending"),
    ("int32_t priority;", "int64_t priority;", "priority"),
    ("int32_t priority;", "int32_t weight; int32_t priority;", "keel_queue_desc_t"),
    ("uint32_t set;\nuint32_t binding;", "uint32_t binding;\nuint32_t set;", "keel_argument_t"),
    ("char physical_id[48];", "char physical_id[64];", "physical_id"),
    ("uint32_t size[3];\nuint32_t reserved;", "uint32_t size[3];\nuint64_t more;", "cluster"),
    ("} keel_launch_extension_t;", "void* more; } keel_launch_extension_t;", "extension"),
    ("(*keel_cleanup_t)(void* user_data)", "(*keel_cleanup_t)(void*, int)", "keel_cleanup_t"),
    ("typedef int32_t keel_status_t", "typedef int64_t keel_status_t", "keel_status_t"),
]
ADDITIONS = [
    ("KEEL_ERROR_TIMEOUT = 8,", "KEEL_ERROR_TIMEOUT = 8, KEEL_ERROR_NEW = 99,"),
    ("KEEL_VERSION_MINOR 0", "KEEL_VERSION_MINOR 7"),
    ("} keel_queue_desc_t;", "uint64_t more; } keel_queue_desc_t; void keel_new(void);"),
    ("uint32_t size[3];\nuint32_t reserved;", "uint32_t size[3];\nkeel_memory_kind_t policy;"),
]


class Today(unittest.TestCase):
    def test_headers_keep_each_release(self):
        self.assertLessEqual({"1.0", "1.1"}, set(BASELINES))
        for release, baseline in BASELINES.items():
            self.assertEqual("\n".join(abi.header_breaks(baseline, TODAY)), "", release)

    def test_libraries_keep_each_symbol_and_their_sonames(self):
        symbols = set().union(*map(abi.exported, LIBRARIES))
        self.assertEqual(abi.symbol_breaks(BASELINES, symbols), [])
        for library in LIBRARIES:
            self.assertRegex(abi.run("objdump", "-p", library), rf"SONAME +{library.name}\n")

    def test_no_struct_has_padding(self):
        self.assertEqual(abi.padding(TODAY), "")


class Planted(unittest.TestCase):
    def breaks(self, old, new):
        baseline = BASELINES["1.0"]
        self.assertIn(old, baseline)
        return "\n".join(abi.header_breaks(baseline, baseline.replace(old, new)))

    def test_each_break_is_named(self):
        for old, new, name in BREAKS:
            with self.subTest(new or old):
                self.assertIn(name, self.breaks(old, new))

    def test_additions_pass(self):
        for old, new in ADDITIONS:
            with self.subTest(new):
                self.assertEqual(self.breaks(old, new), "")

    def test_tail_padding_is_seen(self):
        self.assertIn("padding", abi.padding("struct grown { void* old; int added; };"))

    def test_symbols_may_only_come_under_a_new_version(self):
        baselines = {"1.0": "keel_a();", "1.1": "keel_a(); keel_b();"}
        good = {"keel_a@KEEL_1.0", "keel_b@KEEL_1.1"}
        self.assertEqual(abi.symbol_breaks(baselines, good | {"keel_c@KEEL_1.2"}), [])
        for symbols, report in [
            ({"keel_a@KEEL_1.0"}, "keel_b@KEEL_1.1 is not exported"),
            ({"keel_a@KEEL_1.1", "keel_b@KEEL_1.1"}, "keel_a@KEEL_1.0 is not exported"),
            (good | {"keel_c@KEEL_1.0"}, "keel_c@KEEL_1.0 is new"),
            (good | {"keel_c"}, "keel_c is new"),
        ]:
            self.assertIn(report, "\n".join(abi.symbol_breaks(baselines, symbols)))


if __name__ == "__main__":
    unittest_main.main()
