"""What the build's layers cannot check: circles inside a layer, and vendors' names."""

import graphlib
import re
import unittest
from pathlib import Path

from tools.build import unittest_main

VENDORS = re.compile(r"cuda|nvidia|ptx|cubin|\bhsa|_hsa|amd|rocm|opencl|vulkan|spir", re.I)


def sources():
    return {str(path): path.read_text() for path in Path("runtime").glob("*/*.[hc]*")}


def include_order(files):
    """The modules, each a header with its .cc file, in an order in which none needs a later one."""
    needs = {}
    for path, text in files.items():
        module = path.rpartition(".")[0]
        included = set(re.findall(r'#include "(runtime/[\w/]+)\.h"', text)) - {module}
        needs.setdefault(module, set()).update(included)
    return list(graphlib.TopologicalSorter(needs).static_order())


def vendors_named(files):
    return {
        path: names
        for path, text in files.items()
        if (names := VENDORS.findall(re.sub(r"//.*", "", text)))
    }


class LayoutTest(unittest.TestCase):
    def test_no_modules_include_each_other_in_a_circle(self):
        order = include_order(sources())
        self.assertLess(order.index("runtime/queue/executor"), order.index("runtime/queue/queue"))

    def test_a_planted_circle_is_found(self):
        files = sources()
        files["runtime/queue/monitor.cc"] += '#include "runtime/queue/queue.h"\n'
        self.assertRaises(graphlib.CycleError, include_order, files)

    def test_no_code_names_a_vendor_or_its_formats(self):
        self.assertEqual(vendors_named(sources()), {})

    def test_a_planted_name_is_found(self):
        files = sources()
        files["runtime/code/module.cc"] += 'bool planted = target == "vulkan";\n'
        self.assertEqual(vendors_named(files), {"runtime/code/module.cc": ["vulkan"]})


if __name__ == "__main__":
    unittest_main.main()
