"""Reads samples with `keel inspect`, for the tests."""

import json
import subprocess
import unittest
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from codeobj.testdata import samples
from tests.support.programs import KEEL

Json = dict[str, Any]


def by_name(image: Json, key: str = "kernels") -> dict[str, Json]:
    return {item["name"]: item for item in image[key]}


def columns(items: list[Json], *keys: str) -> list[tuple[Any, ...]]:
    return [tuple(item.get(key) for key in keys) for item in items]


class InspectionTest(unittest.TestCase):
    maxDiff = None

    def keel(self, file: Path | bytes, *options: str, status: int = 0) -> tuple[str, str]:
        """Returns the standard output and error."""
        path = samples.write(file) if isinstance(file, bytes) else file
        result = subprocess.run([KEEL, "inspect", path, *options], capture_output=True)
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertEqual(bool(result.stderr), status != 0, result.stderr)
        return result.stdout.decode(), result.stderr.decode()

    def report(self, file: Path | bytes, *options: str, status: int = 0) -> Json:
        report: Json = json.loads(self.keel(file, "--json", *options, status=status)[0])
        return report

    def images(self, file: Path | bytes, *options: str) -> list[Json]:
        return list(self.report(file, *options)["images"])

    def image(self, file: Path | bytes, *options: str) -> Json:
        (image,) = self.images(file, *options)
        return image

    def extracted(self, file: Path | bytes) -> list[bytes]:
        images = self.images(file, "--extract", str(samples.FOLDER / "extracted"))
        return [Path(image["extracted_to"]).read_bytes() for image in images]

    def assert_refused(self, file: Path | bytes, cause: str, *options: str) -> None:
        self.assertIn(cause, self.keel(file, *options, status=1)[1])

    def assert_each_refused(self, files_by_cause: Mapping[str, Path | bytes]) -> None:
        for cause, file in files_by_cause.items():
            with self.subTest(cause):
                self.assert_refused(file, cause)
