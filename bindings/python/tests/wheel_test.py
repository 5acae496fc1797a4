"""Installs the wheel with pip, into an environment that has nothing else."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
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


# In place of a build, which git_install_test.sh makes, it gives the wheel that is already built.
DEV = """#!/bin/sh
for option; do case $option in --symlink_prefix=*) links=${option#*=} ;; esac; done
install -D wheel.tar "${links}bin/bindings/python/wheel.tar"
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    with tarfile.open("bindings/python/wheel.tar") as archive:
        (name,) = archive.getnames()
        path = tmp_path_factory.mktemp("wheel") / name
        path.write_bytes(archive.extractfile(name).read())
    return path


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, wheel):
    folder = tmp_path_factory.mktemp("installed here")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin/python",
        "install",
        "--no-index",
        wheel,
    )
    return folder


def test_the_guides_line_installs_it_with_the_systems_pip(tmp_path):
    source, environment = tmp_path / "source", tmp_path / "environment"
    shutil.copytree("bindings/python/packaging", source / "bindings/python/packaging")
    for file in "pyproject.toml", "bindings/python/wheel.tar":
        shutil.copy(file, source)
    (source / "dev").write_text(DEV)
    (source / "dev").chmod(0o755)
    script, guide = Path("bindings/python/tests/install_line.sh"), Path("docs/python.md")
    output = run(script.absolute(), guide.absolute(), source, environment)
    assert "already satisfied: numpy" in output and "Successfully installed keel-gpu-" in output
    assert run(environment / "bin/python", "-c", KERNEL).startswith("[0, 1, 4, 9]")


def test_auditwheel_agrees_with_its_tag(wheel):
    tag = re.fullmatch(r"keel_gpu-[\d.]+-cp311-abi3-(manylinux_2_(\d+)_\w+)\.whl", wheel.name)
    report = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert f'consistent with the following platform tag: "{tag[1]}"' in report
    if platform.libc_ver()[1] <= "2.36":  # A newer glibc gives old functions new versions.
        assert tag[2] == "34"


def test_no_path_of_the_build_is_left_in_it(wheel):
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            assert not re.findall(rb"_solib_|bazel-out|execroot|\.runfiles", archive.read(name)), (
                name
            )


def test_the_package_runs_a_kernel_without_numpy(prefix):
    version = run(
        prefix / "bin/python", "-c", "import importlib.metadata as m; print(m.version('keel-gpu'))"
    )
    assert run(prefix / "bin/python", "-c", KERNEL) == f"[0, 1, 4, 9] {version}"


def test_the_command_lists_devices(prefix):
    devices = json.loads(run(prefix / "bin/keel", "devices", "--json"))["devices"]
    assert "opencl:0" in [device["id"] for device in devices]


def test_it_needs_only_libraries_that_every_linux_has(prefix):
    binaries = [prefix / "bin/keel", *prefix.glob("lib/*/site-packages/keel/*.so*")]
    needed = set(re.findall(r"NEEDED +(lib[^.]+)", run("objdump", "-p", *binaries)))
    assert len(binaries) == 4
    assert needed <= {
        "libkeel",
        "libkeel_primitives",
        "libc",
        "libm",
        "libz",
        "libgcc_s",
        "libstdc++",
    }


def test_it_shares_a_libkeel_that_is_already_loaded(prefix, tmp_path):
    (library,) = prefix.glob("lib/*/site-packages/keel/libkeel.so.1")
    other = shutil.copy(library, tmp_path)
    program = f"""
import ctypes
library, handle = ctypes.CDLL({other!r}), ctypes.c_void_p()
library.keel_signal_create(ctypes.c_uint64(42), ctypes.byref(handle))
import keel
print(keel.Signal.from_handle(handle.value).value)
print(*{{it.split(None, 5)[5] for it in open("/proc/self/maps") if "libkeel.so" in it}}, end="")
"""
    assert run(prefix / "bin/python", "-c", program).splitlines() == [
        "42",
        str(Path(other).resolve()),
    ]
