"""Installs Keel.jl with Pkg.develop, as its guide says. //bindings/julia runs the guide's code."""

import json
import os
import re
import shutil
import unittest
from pathlib import Path

from tests.install.installed import InstalledTest
from tools.build import unittest_main

# Pkg would download the general registry if it had none.
EMPTY_REGISTRY = 'name = "Empty"\nuuid = "0b0e5a53-53f6-4b6c-9d5c-3a1f6c2e7d10"\n[packages]\n'
# Precompiling would take most of a minute, and //bindings/julia does that already.
WITHOUT_COMPILING = ("-O0", "--compile=min", "--compiled-modules=existing")


@unittest.skipUnless(os.environ.get("KEEL_JULIA"), "needs Julia 1.12")
class Julia(InstalledTest):
    def julia(self, code, library="prefix/lib/libkeel.so.1"):
        return self.attempt(
            *(os.environ["KEEL_JULIA"], "--startup-file=no", *WITHOUT_COMPILING, "-e", code),
            HOME=self.folder,
            JULIA_DEPOT_PATH=f"{self.folder}/depot:",
            JULIA_PKG_OFFLINE="true",
            JULIA_PKG_PRECOMPILE_AUTO=0,
            JULIA_PKG_SERVER="",
            KEEL_LIBRARY=self.folder / library,
        )

    def test_both_libraries_serve_every_device_after_pkg_develop(self):
        shutil.copytree("bindings/julia", self.folder / "bindings/julia")
        registry = self.folder / "depot/registries/Empty"
        registry.mkdir(parents=True)
        (registry / "Registry.toml").write_text(EMPTY_REGISTRY)
        guide = Path("docs/julia.md").read_text()
        result = self.julia(re.search("^julia -e '(.*)'$", guide, re.M)[1])
        self.assertEqual(result.returncode, 0, result.stderr)

        result = self.julia(
            "using Keel; for on in Keel.devices();"
            "Array(reverse(KeelArray([1, 2, 3]; on))) == [3, 2, 1] && println(on.id); end"
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        devices = json.loads(self.output("prefix/bin/keel", "devices", "--json"))["devices"]
        self.assertEqual(result.stdout.split(), [device["id"] for device in devices])
        self.assertTrue(devices)

        result = self.julia("using Keel", library="absent.so")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "(?s)absent.so.*set KEEL_LIBRARY")


if __name__ == "__main__":
    unittest_main.main()
