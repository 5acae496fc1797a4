"""Keel as `./dev install` leaves it, in a folder outside the checkout."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

os.environ["XDG_CACHE_HOME"] = os.environ["XDG_RUNTIME_DIR"] = os.environ["TEST_TMPDIR"]
os.environ.setdefault("HOME", os.environ["TEST_TMPDIR"])  # Open MPI 5 needs one.


class InstalledTest(unittest.TestCase):
    """Each test works in an empty `folder`, with Keel under `prefix`."""

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.prefix = self.folder / "prefix"
        self.prefix.mkdir()
        self.output(
            "tar", "-xf", Path("tools/build/install/keel.tar").absolute(), "-C", self.prefix
        )

    def attempt(self, *command, **environment):
        environment = os.environ | {name: str(value) for name, value in environment.items()}
        return subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )

    def output(self, *command, **environment):
        result = self.attempt(*command, **environment)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def needed_libraries(self, file):
        lines = self.output("objdump", "-p", file).splitlines()
        return {line.split()[1].split(".so")[0] for line in lines if "NEEDED" in line}

    def copy_examples(self):
        shutil.copytree("examples", self.folder / "examples")

    def assert_runs_saxpy(self, program, **environment):
        output = self.output(program, **environment)
        self.assertRegex(output, r"^\w+:\d+: saxpy got 4096 of 4096 right\n$")
