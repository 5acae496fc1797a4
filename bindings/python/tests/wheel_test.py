"""Installs the wheel with pip, into an environment that has nothing else."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

KERNEL = """
import array, keel
device = keel.device("opencl")
square = device.load("kernel void f(global int* x) { int i = get_global_id(0); x[i] = i * i; }")
queue, buffer = device.queue(), device.allocate(16)
queue.launch(square.kernel(), 4, 1, buffer)
print(array.array("i", queue.read(buffer)).tolist(), keel.__version__)
"""


def run(*command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(command, text=True, env=environment, cwd="/")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed here")
    with tarfile.open("bindings/python/wheel.tar") as archive:
        (name,) = archive.getnames()
        (folder / name).write_bytes(archive.extractfile(name).read())
    assert "-cp311-abi3-manylinux_" in name
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin/python",
        "install",
        "--no-index",
        folder / name,
    )
    return folder


def test_the_package_runs_a_kernel_without_numpy(prefix):
    version = run(
        prefix / "bin/python", "-c", "import importlib.metadata as m; print(m.version('keel'))"
    )
    assert run(prefix / "bin/python", "-c", KERNEL) == f"[0, 1, 4, 9] {version}"


def test_the_command_lists_devices(prefix):
    devices = json.loads(run(prefix / "bin/keel", "devices", "--json"))["devices"]
    assert "opencl:0" in [device["id"] for device in devices]


def test_it_needs_only_libraries_that_every_linux_has(prefix):
    binaries = [prefix / "bin/keel", *prefix.glob("lib/*/site-packages/keel/*.so*")]
    needed = set(re.findall(r"NEEDED +(lib[^.]+)", run("objdump", "-p", *binaries)))
    assert len(binaries) == 3
    assert needed <= {"libkeel", "libc", "libm", "libz", "libgcc_s", "libstdc++"}


def test_it_shares_a_libkeel_that_is_already_loaded(prefix, tmp_path):
    (library,) = prefix.glob("lib/*/site-packages/keel/libkeel.so.1")
    other = shutil.copy(library, tmp_path)
    program = f"""
import ctypes
library, handle = ctypes.CDLL({other!r}), ctypes.c_void_p()
library.keel_signal_create(ctypes.c_uint64(42), ctypes.byref(handle))
import keel
print(keel.Signal.from_handle(handle.value).value)
print(*{{line.split(None, 5)[5] for line in open("/proc/self/maps") if "libkeel" in line}}, end="")
"""
    assert run(prefix / "bin/python", "-c", program).splitlines() == [
        "42",
        str(Path(other).resolve()),
    ]
