"""Generated kernels give the same words on Vulkan, through Keel's translator, and on OpenCL.

KEEL_TEST_SEEDS=FIRST:END runs other seeds.
"""

import os
import random

from tests.compile.generator import INPUTS, OUTPUTS, WORK_ITEMS, Generator
from tests.compile.harness import CompileTest
from tools.build.unittest_main import main

# Optimising, PoCL 3.1 gets some loops wrong that work-items leave at different times.
OPTIONS = "--options=-w -cl-opt-disable"


class Generated(CompileTest):
    def test_vulkan_agrees_with_opencl(self):
        for seed in range(*map(int, os.environ.get("KEEL_TEST_SEEDS", "0:12").split(":"))):
            with self.subTest(seed=seed):
                numbers = random.Random(seed)
                self.write_words("in.npy", [numbers.getrandbits(32) for _ in range(INPUTS)])
                source = self.write("k.cl", Generator(seed).kernel()).read_text()
                arguments = ["in:in.npy", f"out:records.npy:u8:{256 * WORK_ITEMS}", OPTIONS]
                opencl, vulkan = (
                    self.run_kernel(
                        "k.cl", driver, OUTPUTS * WORK_ITEMS, *arguments, block=WORK_ITEMS
                    )
                    for driver in ("opencl", "vulkan")
                )
                self.assertGreater(len(set(opencl)), WORK_ITEMS)
                wrong = [at for at, word in enumerate(opencl) if vulkan[at] != word]
                self.assertFalse(wrong, source)


if __name__ == "__main__":
    main()
