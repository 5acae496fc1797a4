"""Runs `keel compile` and `keel run` in a folder of their own, for the tests."""

import array
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.support.npy import npy_of_bytes, read_npy
from tests.support.programs import KEEL, ROOT, FolderTest

KERNELS = ROOT / "tests/conformance/kernels"
CUDA = Path(os.environ.get("KEEL_CUDA_HOME", "/usr/local/cuda"))
SET = "kernel void set(global uint* out) { *out = 77; }\n"


class CompileTest(FolderTest):
    maxDiff = None

    def setUp(self) -> None:
        super().setUp()
        self.cache = self.folder / "cache/keel"
        self.environment = {
            "XDG_CACHE_HOME": str(self.cache.parent),
            "XDG_RUNTIME_DIR": str(self.folder),
            "CUDA_HOME": str(CUDA),
            "KEEL_NVCC": "none",  # It is slow, so the tests that need it name it.
        }

    def need_nvrtc(self) -> None:
        if not list(CUDA.glob("lib*/libnvrtc.so.*")):
            self.skipTest("NVRTC is not installed")

    def keel(self, *words: str, status: int = 0, **variables: str) -> tuple[str, str]:
        """Returns the standard output and error."""
        result = self.attempt(KEEL, *words, **variables)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout, result.stderr

    def compile(self, source: str, target: str, *options: str, **variables: str) -> bytes:
        self.keel("compile", source, "-o", "out", "--target", target, *options, **variables)
        return (self.folder / "out").read_bytes()

    def failure(self, source: str, target: str, *options: str, **variables: str) -> str:
        words = ["compile", source, "-o", "out", "--target", target, *options]
        return self.keel(*words, status=1, **variables)[1]

    def images(self, *options: str) -> list[dict[str, Any]]:
        return list(json.loads(self.keel("inspect", "out", "--json", *options)[0])["images"])

    def write_words(self, name: str, words: Sequence[int]) -> None:
        self.write(name, npy_of_bytes(array.array("I", words).tobytes(), (len(words),), "<u4"))

    def run_kernel(
        self,
        source: str,
        driver: str,
        count: int,
        *arguments: str,
        block: int = 1,
        **variables: str,
    ) -> list[int]:
        """Runs one workgroup, and returns the `count` words of its first argument."""
        launch = ["--device", f"{driver}:0", "--grid", "1", "--block", str(block)]
        output = f"out:result.npy:u32:{count}"
        self.keel("run", source, *launch, output, *arguments, KEEL_DRIVERS=driver, **variables)
        return list(array.array("I", read_npy(self.folder / "result.npy")[1]))
