"""Runs programs, such as the `keel` command, for the tests that are written in Python.

Importing this module points the caches of Keel and the vendors at the test's scratch folder, so
that no test reads or changes the user's own.
"""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).absolute().parents[2]
KEEL = ROOT / "tools/keel/keel"
SCRATCH = Path(os.environ["TEST_TMPDIR"])

os.environ["XDG_CACHE_HOME"] = os.environ["XDG_RUNTIME_DIR"] = str(SCRATCH)


def run(
    *command: str | Path, cwd: Path | None = None, **variables: object
) -> subprocess.CompletedProcess[str]:
    """Runs a command with more environment variables, and captures what it prints."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


class FolderTest(unittest.TestCase):
    """Each test has an empty `folder`, where its commands run with the variables `environment`."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment: dict[str, object] = {}

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def attempt(
        self, *command: str | Path, **variables: object
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command that may fail."""
        return run(*command, cwd=self.folder, **self.environment | variables)

    def output(self, *command: str | Path, **variables: object) -> str:
        """Runs a command that must succeed, and returns its standard output."""
        result = self.attempt(*command, **variables)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout
