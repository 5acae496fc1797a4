"""A function that libcuda lacks takes away the capabilities that need it, and nothing else."""

import json
import unittest
from pathlib import Path

from tests.support.programs import KEEL, run
from tools.build import unittest_main

STAND_IN = {"KEEL_DRIVERS": "cuda", "LD_LIBRARY_PATH": Path("tests/support/cuda").absolute()}
CONFORMANCE = Path("tests/conformance/conformance").absolute()
LOST = {
    "cuMemMap": {"growable_memory", "exportable_memory"},
    "cuMemGetAllocationGranularity": {"growable_memory", "exportable_memory"},
    "cuMemExport": {"exportable_memory"},
    "cuMemAllocManaged": {"managed_memory"},
    "cuEventElapsedTime": {"timestamps"},
    "cuCtxGetStreamPriorityRange": {"queue_priority"},
    "cuGraph": {"graphs"},
    "cuDeviceCanAccessPeer": set(),
    "cuStreamWriteValue32": set(),
}


def native_capabilities(**variables):
    report = run(KEEL, "devices", "cuda:0", "--json", **STAND_IN, **variables).stdout
    return {key for key, value in json.loads(report)["devices"][0].items() if value == "native"}


class MissingFunctions(unittest.TestCase):
    def test_an_optional_one_costs_its_capabilities(self):
        everything = native_capabilities()
        for function, lost in LOST.items():
            with self.subTest(function):
                left = native_capabilities(KEEL_STAND_IN_LACKS=function)
                self.assertEqual(everything - left, lost)

    def test_work_still_runs_without_them(self):
        tests = "--gtest_filter=*GraphKeepsPages*:*QueuesThatWaitForEachOtherInTurn*"
        for function in LOST:
            with self.subTest(function):
                result = run(CONFORMANCE, tests, **STAND_IN, KEEL_STAND_IN_LACKS=function)
                self.assertEqual(result.returncode, 0, result.stdout)
                self.assertIn("OK ] Conformance.QueuesThatWait", result.stdout)

    def test_a_required_one_is_named(self):
        result = run(KEEL, "devices", **STAND_IN, KEEL_STAND_IN_LACKS="cuLaunchKernel")
        self.assertIn("libcuda.so.1 does not give cuLaunchKernel", result.stdout)


if __name__ == "__main__":
    unittest_main.main()
