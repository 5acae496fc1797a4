"""The cuBLAS example, which runs only on an NVIDIA GPU."""

import os
import unittest

from tests.support.programs import KEEL, SCRATCH, run
from tools.build import unittest_main


@unittest.skipUnless(os.path.exists("examples/cublas"), "needs the CUDA toolkit with cuBLAS")
class Cublas(unittest.TestCase):
    def test_its_kernels_compile(self):
        bundle = SCRATCH / "cublas.bundle"
        result = run(KEEL, "compile", "examples/cublas.cu", "--target=sm_90", "-o", bundle)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_is_right_with_no_host_wait(self):
        if run(KEEL, "devices", "cuda:0").returncode != 0:
            self.skipTest("needs an NVIDIA GPU")
        result = run("examples/cublas")
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertIn("65536 of 65536 right, with no host wait", result.stdout)


if __name__ == "__main__":
    unittest_main.main()
