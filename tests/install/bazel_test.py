"""Builds and runs saxpy in a Bazel workspace that depends on this checkout."""

import os
import shlex
from pathlib import Path

from tests.install.installed import InstalledTest
from tools.build import unittest_main


class Bazel(InstalledTest):
    def test_a_workspace_with_default_flags_runs_saxpy(self):
        self.copy_examples()
        checkout = Path("examples/saxpy.c").resolve().parents[1]
        for template in Path("tests/install/bazel").glob("*.in"):
            text = template.read_text().replace("@KEEL@", str(checkout))
            (self.folder / template.stem).write_text(text)
        bazel = shlex.split(os.environ["KEEL_BAZEL"])
        bazel += ["--batch", "--nohome_rc", f"--output_base={os.environ['TEST_TMPDIR']}/output"]
        self.output(*bazel, "build", "--noenable_bzlmod", ":all")
        self.assertIn("libkeel", self.needed_libraries("bazel-bin/saxpy"))
        self.assert_runs_saxpy("bazel-bin/saxpy")
        self.assertNotIn("libkeel", self.needed_libraries("bazel-bin/saxpy_static"))
        self.assert_runs_saxpy("bazel-bin/saxpy_static")
        self.assertIn(
            "saxpy", self.output("prefix/bin/keel", "inspect", "bazel-bin/kernels.bundle")
        )


if __name__ == "__main__":
    unittest_main.main()
