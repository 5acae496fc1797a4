"""Builds the heat solver as its first lines say, and runs it on this machine alone."""

import json
import re

from tests.install.installed import InstalledTest
from tools.build import unittest_main

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
SHARED_MEMORY_ONLY = {
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_osc": "sm",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
}


class Heat(InstalledTest):
    def heat(self, ranks, *devices):
        return self.attempt(
            *MPIRUN, "-n", str(ranks), "./heat", *devices, **SHARED_MEMORY_ONLY, TMPDIR=self.folder
        )

    def assert_matches(self, devices, *arguments, tolerance=0):
        result = self.heat(len(devices), *arguments)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        for rank, device in enumerate(devices):
            self.assertRegex(result.stdout, f"rank {rank} is on {device}")
        self.assertLessEqual(float(re.search("one rank: (.*)", result.stdout)[1]), tolerance)

    def test_ranks_together_match_one_rank(self):
        self.copy_examples()
        libraries = self.prefix / "lib"
        flags = self.output("pkg-config", "--cflags", "--libs", libraries / "pkgconfig/keel.pc")
        flags = [*flags.split(), f"-Wl,-rpath,{libraries}", "-Wall", "-Wextra", "-Werror"]
        self.output("mpicxx", "-std=c++20", "examples/heat.cc", *flags, "-o", "heat")
        found = json.loads(self.output("prefix/bin/keel", "devices", "--json"))["devices"]
        devices = [device["id"] for device in found]

        for device in devices:
            with self.subTest("two ranks give the same bits", device=device):
                self.assert_matches([device, device], device)
        with self.subTest("each rank on another device, and one with two neighbours"):
            self.assert_matches((3 * devices)[:3], *devices, tolerance=1e-5)
        with self.subTest("no device named"):
            self.assert_matches([r"\w+:\d+"] * 2)
        with self.subTest("a rank with no device ends them all"):
            result = self.heat(2, devices[0], "opencl:99")
            self.assertEqual(result.returncode, 1)
            self.assertRegex(result.stderr, "heat: .*opencl:99")
        with self.subTest("a wrong result fails"):
            kernel = self.folder / "examples/heat.cl"
            kernel.write_text(kernel.read_text().replace("now[at + width]", "now[at]"))
            result = self.heat(2)
            self.assertEqual(result.returncode, 1)
            self.assertGreater(float(re.search("exact solution: (.*)", result.stdout)[1]), 1e-4)


if __name__ == "__main__":
    unittest_main.main()
