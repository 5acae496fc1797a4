"""Keel as `./dev install` leaves it, in a folder outside the checkout."""

import os
import shutil
from pathlib import Path

from tests.support.programs import SCRATCH, FolderTest

os.environ.setdefault("HOME", str(SCRATCH))  # Open MPI 5 needs one.


class InstalledTest(FolderTest):
    """Each test works in an empty `folder`, with Keel under `prefix`."""

    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "prefix"
        self.prefix.mkdir()
        self.output(
            "tar", "-xf", Path("tools/build/install/keel.tar").absolute(), "-C", self.prefix
        )

    def needed_libraries(self, file):
        lines = self.output("objdump", "-p", file).splitlines()
        return {line.split()[1].split(".so")[0] for line in lines if "NEEDED" in line}

    def copy_examples(self):
        shutil.copytree("examples", self.folder / "examples")

    def assert_runs_saxpy(self, program, **environment):
        output = self.output(program, **environment)
        self.assertRegex(output, r"^\w+:\d+: saxpy got 4096 of 4096 right\n$")
