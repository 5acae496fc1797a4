"""Runs the example of a growable buffer on the stand-in for libcuda."""

import random
import unittest
from pathlib import Path

from tests.support.programs import SCRATCH, run
from tools.build import unittest_main

PROGRAM = Path("examples/sliding_window").absolute()
STAND_IN = {"KEEL_DRIVERS": "cuda", "LD_LIBRARY_PATH": Path("tests/support/cuda").absolute()}
FILE = SCRATCH / "data"


class SlidingWindow(unittest.TestCase):
    def setUp(self):
        FILE.write_bytes(random.Random(1).randbytes((6 << 20) + 5))

    def test_keeps_the_end_of_the_file(self):
        result = run(PROGRAM, FILE, **STAND_IN)
        self.assertEqual(result.stdout, "cuda:0: the last 3145733 of 6291461 bytes are right\n")

    def test_names_the_capability_that_a_device_lacks(self):
        result = run(PROGRAM, FILE, "opencl:0")
        self.assertEqual(result.returncode, 1)
        self.assertIn("growable_memory", result.stderr)


if __name__ == "__main__":
    unittest_main.main()
