"""How ./dev installs from conda-forge, against a stand-in for micromamba."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from tools.build import unittest_main

# Like micromamba 2, it says nothing when asked to be quiet, even if it fails.
MICROMAMBA = """#!/bin/bash
echo called >>"$KEEL_TOOLS/calls"
[[ " $* " =~ \\ (-q|--quiet)\\  ]] && exec &>/dev/null
echo "resolving"
while [[ $1 != -p ]]; do shift; done
mkdir -p "$2"
[[ -z $FAILURE ]] || { echo "$FAILURE" >&2; exit 1; }
"""


class Conda(unittest.TestCase):
    def setUp(self):
        self.tools = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.tools / "micromamba").write_text(MICROMAMBA)
        (self.tools / "micromamba").chmod(0o755)

    def install(self, failure=""):
        return subprocess.run(
            ["bash", "-euc", "source tools/build/setup.sh; conda_prefix tool tool=1"],
            env={
                "PATH": f"{self.tools}:{os.defpath}",
                "KEEL_TOOLS": str(self.tools),
                "FAILURE": failure,
            },
            capture_output=True,
            text=True,
            check=False,
        )

    def calls(self):
        return len((self.tools / "calls").read_text().splitlines())

    def test_a_success_is_one_line_and_is_not_repeated(self):
        first, second = self.install(), self.install()
        self.assertEqual((first.returncode, first.stderr), (0, "dev: installing tool=1\n"))
        self.assertEqual((second.returncode, second.stderr), (0, ""))
        self.assertEqual(self.calls(), 1)

    def test_a_failure_names_its_cause(self):
        result = self.install(failure="the certificate is not trusted")
        self.assertEqual(result.returncode, 1)
        self.assertIn("micromamba could not install tool=1", result.stderr)
        self.assertIn("the certificate is not trusted", result.stderr)

    def test_a_failed_install_is_tried_again(self):
        self.install(failure="no space left")
        self.assertEqual(self.install().returncode, 0)
        self.assertEqual(self.calls(), 2)


if __name__ == "__main__":
    unittest_main.main()
