"""The check behind includes.bzl, with planted includes."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from tools.build import unittest_main


def check(source):
    with tempfile.TemporaryDirectory() as folder:
        declared, file = Path(folder, "declared"), Path(folder, "signal.cc")
        declared.write_text("runtime/sync/signal.h\nout/_virtual_includes/hal/keel/signal.h\n")
        file.write_text(source)
        command = ["tools/build/check_includes.sh", "//runtime/sync", declared, file]
        return subprocess.run(command, capture_output=True, text=True, check=False)


class CheckIncludesTest(unittest.TestCase):
    def test_declared_and_system_headers_pass(self):
        result = check('#include "runtime/sync/signal.h"\n#include <map>\n#include "keel/signal.h"')
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_any_other_header_is_named_with_its_line(self):
        for header in ["runtime/queue/queue.h", "../queue/queue.h", "ync/signal.h"]:
            result = check(f'// A comment.\n  # include "{header}"\n')
            self.assertEqual(result.returncode, 1)
            self.assertIn(f"signal.cc:2: {header} is not a header of //runtime/sync", result.stderr)


if __name__ == "__main__":
    unittest_main.main()
