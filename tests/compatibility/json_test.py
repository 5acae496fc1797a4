"""The commands keep the options and the JSON keys of each release, and run its bundle."""

import json
import unittest
from array import array
from pathlib import Path

from tests.support.npy import npy_of_bytes, read_npy
from tests.support.programs import KEEL, SCRATCH, run
from tools.build import unittest_main

RELEASES = sorted(Path("tests/compatibility").resolve().glob("[0-9]*"))
RELEASE = RELEASES[0]
SAXPY = "--kernel saxpy --grid 1 --block 4 f32:1 out:x.npy:f32:4 out:y.npy:f32:4 u32:4"
# Between them, these give every key.
RUNS = {
    "devices": ["", "opencl:0"],
    "doctor": [""],
    "compile": ["a.comp -o a.bundle", "b.cl -o b.bundle --target gfx90a"],
    "inspect": [
        f"{RELEASE}/kernels.bundle --for gfx90a --extract images",
        f"{RELEASE}/kernels.bundle",
        "a.ptx --for sm_70",
        "a.ptx",
        "a.bundle",
        "b.bundle",
    ],
    "run": [f"{RELEASE}/kernels.bundle --device opencl:0 {SAXPY}"],
    "top": ["--samples 1"],
    "bench": ["--device opencl:0 --shrink 1000 --rounds 1"],
}
FILES = {
    "b.cl": "kernel void k(global uint* out) {"
    " *out = *(constant uint*)__builtin_amdgcn_implicitarg_ptr(); }",
    "a.ptx": ".version 7.0\n.target sm_75\n.visible .global .b8 table[12];\n",
    "a.comp": "#version 450\nlayout(local_size_x_id = 1) in;\n"
    "layout(constant_id = 2) const uint k = 1;\n"
    "layout(binding = 0) buffer B { uint b; };\nvoid main() { b = k; }\n",
}
TYPES = {str: "string", bool: "boolean", int: "number", float: "number", type(None): "null"}


def keel(line):
    return run(KEEL, *line.split(), cwd=SCRATCH).stdout


def leaves(path, value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(f"{path}[]", item)
    else:
        yield path, TYPES[type(value)]


def frozen(name):
    return [line.split() for it in RELEASES for line in (it / name).read_text().splitlines()]


class Commands(unittest.TestCase):
    def test_every_key_keeps_its_type(self):
        for name, text in FILES.items():
            (SCRATCH / name).write_text(text)
        types = {}
        for command, lines in RUNS.items():
            for line in lines:
                for path, kind in leaves(command, json.loads(keel(f"{command} {line} --json"))):
                    types.setdefault(path, set()).add(kind)
        for path, kind in frozen("json_keys.txt"):
            with self.subTest(path):
                self.assertIn(path, types)
                self.assertLessEqual(types[path], {kind, "null"})

    def test_every_stored_bundle_runs(self):
        numbers = array("f", range(32))
        (SCRATCH / "in.npy").write_bytes(npy_of_bytes(numbers.tobytes(), (32,), "<f4"))
        for release in RELEASES:
            for device in "opencl:0", "vulkan:0":
                reverse = "--kernel reverse --grid 1 inout:in.npy:out.npy local:128"
                self.assertIn(
                    "ran on", keel(f"run {release}/kernels.bundle --device {device} {reverse}")
                )
                self.assertEqual(read_npy(SCRATCH / "out.npy")[1], numbers[::-1].tobytes())

    def test_every_option_stays(self):
        for command, *options in frozen("options.txt"):
            usage = keel(f"{command} --help")
            for option in options:
                self.assertRegex(usage, rf"[ ,]{option}\b", command)


if __name__ == "__main__":
    unittest_main.main()
