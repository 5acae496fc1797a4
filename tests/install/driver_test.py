"""A driver that is built outside the tree, in C, from the installed headers alone."""

import json
from pathlib import Path

from tests.install.installed import InstalledTest
from tools.build import unittest_main

SOURCE = Path("examples/driver.c").read_text()


class Driver(InstalledTest):
    def build(self, source):
        (self.folder / "driver.c").write_text(source)
        flags = "-std=c99 -pedantic -Wall -Werror -shared -fPIC -Wl,--no-undefined -Iprefix/include"
        self.output("cc", *flags.split(), "driver.c", "-o", "libhost.so")

    def test_loads_and_runs_a_fill_a_copy_and_a_kernel(self):
        self.build(SOURCE)
        client = Path("tests/install/driver_client.cc").absolute()
        self.output("c++", "-std=c++20", "-Iprefix/include", client, "-Lprefix/lib", "-lkeel")
        self.assertEqual(
            self.output("./a.out", KEEL_DRIVERS="./libhost.so", LD_LIBRARY_PATH="prefix/lib"),
            "host:0 11 31 51 8 7 7, 51, unsupported\n",
        )

    def test_a_table_that_the_runtime_cannot_use_is_refused_with_the_cause(self):
        for old, new, cause in [
            ("KEEL_DRIVER_VERSION", "KEEL_DRIVER_VERSION + 1", "was not built for version"),
            ("= sizeof table", "= 16", "was not built for version"),
            (".queue_poll = queue_poll", ".queue_poll = 0 ? queue_poll : 0", "has no queue_poll"),
            ("keel_driver_entry", "entry", "keel_driver_entry"),
        ]:
            with self.subTest(new):
                self.build(SOURCE.replace(old, new))
                command = "prefix/bin/keel", "devices", "--json"
                report = json.loads(self.attempt(*command, KEEL_DRIVERS="./libhost.so").stdout)
                self.assertEqual(report["devices"], [])
                self.assertIn(cause, report["drivers"][0]["reason"])


if __name__ == "__main__":
    unittest_main.main()
