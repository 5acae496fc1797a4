"""How ./dev installs what it lacks, against stand-ins for the package managers."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from tools.build import unittest_main

STAND_INS = {
    # Like micromamba 2, it says nothing when asked to be quiet, even if it fails.
    "micromamba": """
        echo create >>calls
        [[ " $* " != *" -q "* && " $* " != *" --quiet "* ]] || exec &>/dev/null
        echo resolving
        while [[ $1 != -p ]]; do shift; done
        mkdir -p "$2"
        [[ -z $FAILURE ]] || { echo "$FAILURE" >&2; exit 1; }
    """,
    "sudo": 'exec "$@"',
    "dpkg-query": "sed 's/^/installed /' installed",
    "apt-cache": '! grep -qxF "$2" lists || echo "  Candidate: 1.0"',
    "apt-get": """
        echo "$1" >>calls
        [[ $1 == install ]] || exec cp archive lists
        for package in "${@:2}"; do
          [[ $package == -* ]] || grep -xF "$package" lists >>installed || exit 100
        done
    """,
}


class Setup(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, script in STAND_INS.items():
            (self.folder / name).write_text(f"#!/bin/bash\n{script}\n")
            (self.folder / name).chmod(0o755)
        for name in "calls", "installed", "lists":
            (self.folder / name).touch()
        (self.folder / "tools/build").mkdir(parents=True)
        (self.folder / "tools/build/packages.txt").write_text("test: required optional?\n")

    def shell(self, command, **variables):
        setup = Path("tools/build/setup.sh").resolve()
        return subprocess.run(
            ["bash", "-euo", "pipefail", "-c", f'source "$0"; {command}', setup],
            cwd=self.folder,
            env={"PATH": f"{self.folder}:{os.defpath}", "HOME": str(self.folder), **variables},
            capture_output=True,
            text=True,
            check=False,
        )

    def lines(self, name):
        return (self.folder / name).read_text().splitlines()


class Debian(Setup):
    def install(self, *archive):
        (self.folder / "archive").write_text("\n".join(archive) + "\n")
        return self.shell("need_packages test").returncode

    def test_an_optional_package_is_installed_where_it_exists(self):
        self.assertEqual(self.install("required", "optional"), 0)
        self.assertEqual(self.lines("installed"), ["required", "optional"])

    def test_an_optional_package_is_left_out_elsewhere_and_not_looked_for_again(self):
        self.assertEqual((self.install("required"), self.install("required")), (0, 0))
        self.assertEqual(self.lines("installed"), ["required"])
        self.assertEqual(self.lines("calls"), ["update", "install"])

    def test_a_required_package_is_never_left_out(self):
        self.assertNotEqual(self.install("optional"), 0)


class Conda(Setup):
    def install(self, failure=""):
        return self.shell("conda_prefix tool tool=1", FAILURE=failure)

    def test_a_success_is_one_line_and_is_not_repeated(self):
        first, second = self.install(), self.install()
        self.assertEqual((first.returncode, first.stderr), (0, "dev: installing tool=1\n"))
        self.assertEqual((second.returncode, second.stderr), (0, ""))
        self.assertEqual(self.lines("calls"), ["create"])

    def test_a_failure_names_its_cause(self):
        result = self.install(failure="the certificate is not trusted")
        self.assertEqual(result.returncode, 1)
        self.assertIn("micromamba could not install tool=1", result.stderr)
        self.assertIn("the certificate is not trusted", result.stderr)

    def test_a_failed_install_is_tried_again(self):
        self.install(failure="no space left")
        self.assertEqual(self.install().returncode, 0)
        self.assertEqual(self.lines("calls"), ["create", "create"])


if __name__ == "__main__":
    unittest_main.main()
