"""Packs built files into a wheel, inside a tar file. Usage: make_wheel.py OUTPUT FILE..."""

import base64
import hashlib
import io
import platform
import re
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

# The Debian packages whose code is linked in.
LINKED = (
    "libboost-dev libcli11-dev libdlpack-dev libiberty-dev liblz4-dev libmsgpack-cxx-dev "
    "libzstd-dev nlohmann-json3-dev"
)


# The first glibc of each manylinux policy that allows a version of libstdc++, from GCC 11 on.
GLIBC_FOR_LIBSTDCXX = {29: 34, 30: 35, 31: 39, 32: 39, 33: 39}


def stem_of(project: dict[str, Any]) -> str:
    return f"{project['name'].replace('-', '_')}-{project['version']}"


def platform_tag(files: list[bytes]) -> str:
    """The oldest Linux that has the symbol versions which the binaries name."""
    binaries = b"".join(it for it in files if it.startswith(b"\x7fELF"))
    glibc = max(map(int, re.findall(rb"\0GLIBC_2\.(\d+)", binaries)))
    libstdcxx = max(map(int, re.findall(rb"\0GLIBCXX_3\.4\.(\d+)", binaries)))
    own = int(platform.libc_ver()[1].split(".")[1])
    return f"manylinux_2_{max(glibc, GLIBC_FOR_LIBSTDCXX.get(libstdcxx, own))}_{platform.machine()}"


def metadata(project: dict[str, Any]) -> str:
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        f"Summary: {project['description']}",
        f"Requires-Python: {project['requires-python']}",
        f"License-Expression: {project['license']}",
    ]
    for extra, requirements in project["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {it}; extra == "{extra}"' for it in requirements]
    return "\n".join(lines) + "\n"


def place_of(path: Path, stem: str) -> str:
    if path.name == "keel":
        return f"{stem}.data/scripts/keel"
    if path.name == "LICENSE":
        return f"{stem}.dist-info/licenses/LICENSE"
    if path.suffix in (".h", ".hpp"):
        return f"keel/include/keel/{path.name}"
    return "keel/" + (str(path).partition("python/keel/")[2] or path.name)


def record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def make_wheel(paths: list[Path]) -> tuple[str, bytes]:
    (settings,) = (path for path in paths if path.name == "pyproject.toml")
    project = tomllib.loads(settings.read_text())["project"]
    stem = stem_of(project)
    info = f"{stem}.dist-info"

    files = {place_of(path, stem): path.read_bytes() for path in paths if path != settings}
    tag = f"cp311-abi3-{platform_tag([*files.values()])}"
    for package in LINKED.split():
        if (notice := Path("/usr/share/doc", package, "copyright")).exists():
            files[f"{info}/licenses/{package}"] = notice.read_bytes()
    files[f"{info}/METADATA"] = metadata(project).encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: keel\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = "".join(record_line(name, data) for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        for name in sorted(files, key=lambda name: name.startswith(info)):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (
                0o100755 if files[name].startswith(b"\x7fELF") else 0o100644
            ) << 16
            wheel.writestr(entry, files[name], zipfile.ZIP_DEFLATED)
    return f"{stem}-{tag}.whl", packed.getvalue()


def main(output: str, *paths: str) -> None:
    name, data = make_wheel([Path(path) for path in paths])
    entry = tarfile.TarInfo(name)
    entry.size = len(data)
    with tarfile.open(output, "w") as archive:
        archive.addfile(entry, io.BytesIO(data))


if __name__ == "__main__":
    main(*sys.argv[1:])
