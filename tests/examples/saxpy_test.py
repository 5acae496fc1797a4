"""Runs the examples on every device."""

import json
import tempfile
import unittest
from pathlib import Path

from tests.support.programs import KEEL, run
from tools.build import unittest_main

EXAMPLES = Path("examples").absolute()


def on_every_device(program, **options):
    return run(EXAMPLES / "on_every_device.sh", KEEL, EXAMPLES / program, **options)


DEVICES = [device["id"] for device in json.loads(run(KEEL, "devices", "--json").stdout)["devices"]]


class Saxpy(unittest.TestCase):
    program = "saxpy"

    def test_is_right_on_every_device(self):
        result = on_every_device(self.program)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(
            result.stdout.splitlines(), [f"{id}: saxpy got 4096 of 4096 right" for id in DEVICES]
        )

    def test_takes_the_default_device(self):
        result = run(EXAMPLES / self.program, KEEL_DEVICE=DEVICES[-1])
        self.assertEqual(result.stdout, f"{DEVICES[-1]}: saxpy got 4096 of 4096 right\n")

    def test_names_an_unknown_device(self):
        result = run(EXAMPLES / self.program, "opencl:99")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("opencl:99", result.stderr)

    def test_a_wrong_result_fails_each_device(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "examples").mkdir()
        source = (EXAMPLES / "saxpy.cl").read_text()
        (folder / "examples/saxpy.cl").write_text(source.replace("i < count", "i + 1 < count"))
        result = on_every_device(self.program, cwd=folder)
        self.assertEqual(result.returncode, 1)
        self.assertEqual(result.stdout.count("got 4095 of 4096 right"), len(DEVICES))
        self.assertIn(f"failed on: {' '.join(DEVICES)}\n", result.stderr)


class SaxpyInCpp(Saxpy):
    program = "saxpy_cc"


class Promises(unittest.TestCase):
    def test_saxpy_fits_in_40_lines(self):
        self.assertLessEqual(len((EXAMPLES / "saxpy.c").read_text().splitlines()), 40)

    def test_having_no_device_is_a_failure(self):
        result = on_every_device("saxpy", KEEL_DRIVERS="opencl", OCL_ICD_VENDORS=str(EXAMPLES))
        self.assertEqual(result.returncode, 1)
        self.assertIn("no device", result.stderr)


if __name__ == "__main__":
    unittest_main.main()
