"""Generated kernels give the same words on OpenCL and through each of Keel's own routes.

Those are Vulkan, and where there is a GPU, CUDA through clang and through NVRTC. A route whose
compiler is not installed is left out. KEEL_TEST_SEEDS=FIRST:END runs other seeds.
"""

import json
import os
import random
import shutil

from tests.compile.generator import INPUTS, OUTPUTS, WORK_ITEMS, Generator
from tests.compile.harness import CompileTest
from tools.build.unittest_main import main

# Optimising, PoCL 3.1 gets some loops wrong that work-items leave at different times.
UNOPTIMISED = " -cl-opt-disable"


class Generated(CompileTest):
    def routes(self):
        """Each is a driver, with the variables that choose the route."""
        devices = json.loads(self.keel("devices", "--json")[0])["devices"]
        drivers = {device["driver"] for device in devices}
        has_clang = "KEEL_CLANG" in os.environ or shutil.which("clang-19")
        routes = [(name, {}) for name in ("vulkan", "cuda") if has_clang and name in drivers]
        return routes + [("cuda", {"KEEL_CLANG": "none"})] * ("cuda" in drivers)

    def words(self, driver, variables):
        options = "--options=-w -cl-std=CL3.0" + UNOPTIMISED * (driver == "opencl")
        arguments = ["in:in.npy", f"out:records.npy:u8:{256 * WORK_ITEMS}", options]
        count = OUTPUTS * WORK_ITEMS
        return self.run_kernel("k.cl", driver, count, *arguments, block=WORK_ITEMS, **variables)

    def test_every_route_agrees_with_opencl(self):
        routes = self.routes()
        self.assertTrue(routes)
        for seed in range(*map(int, os.environ.get("KEEL_TEST_SEEDS", "0:12").split(":"))):
            numbers = random.Random(seed)
            self.write_words("in.npy", [numbers.getrandbits(32) for _ in range(INPUTS)])
            source = self.write("k.cl", Generator(seed).kernel()).read_text()
            expected = self.words("opencl", {})
            self.assertGreater(len(set(expected)), WORK_ITEMS)
            for route in routes:
                with self.subTest(seed=seed, route=route):
                    words = self.words(*route)
                    wrong = [at for at, word in enumerate(expected) if words[at] != word]
                    self.assertFalse(wrong, source)


if __name__ == "__main__":
    main()
