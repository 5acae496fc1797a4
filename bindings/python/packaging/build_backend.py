"""The build backend (PEP 517) behind `pip install` and `pip wheel`. It runs in the root."""

import io
import os
import subprocess
import tarfile
import tempfile
import tomllib
from pathlib import Path

from make_wheel import metadata, stem_of

TARGET = "//bindings/python:wheel"
PRODUCT = "bin/bindings/python/wheel.tar"


def bazel(*arguments: str) -> None:
    # pip isolates a build through these, which would reach the tools that ./dev installs.
    environment = {
        k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE")
    }
    subprocess.run(["./dev", "bazel", *arguments], env=environment, check=True)


def unpack(product: str, folder: str) -> str:
    with tarfile.open(product) as archive:
        (entry,) = archive.getmembers()
        wheel = archive.extractfile(entry)
        assert wheel
        Path(folder, entry.name).write_bytes(wheel.read())
    return entry.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    if Path("bazel-bin").exists():
        bazel("build", TARGET)
        return unpack(f"bazel-{PRODUCT}", wheel_directory)
    # A fresh copy, which pip will delete: leave no server and no outputs behind.
    with tempfile.TemporaryDirectory() as scratch:
        links = f"{scratch}/link-"
        bazel(
            "--batch", f"--output_base={scratch}/out", "build", f"--symlink_prefix={links}", TARGET
        )
        return unpack(links + PRODUCT, wheel_directory)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    stem = stem_of(project)
    tracked = subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\0")
    with tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive:
        for path in filter(os.path.exists, tracked):
            archive.add(path, f"{stem}/{path}")
        text = metadata(project).encode()
        entry = tarfile.TarInfo(f"{stem}/PKG-INFO")
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))
    return f"{stem}.tar.gz"
