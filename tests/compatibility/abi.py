"""Compares Keel's headers and library with the ABI of each release.

The baseline of release X.Y is X.Y/keel/keel.h: all that its headers declared, in one file. To make
one, run `python3 tests/compatibility/abi.py hal primitives`.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

STRUCT = re.compile(r"typedef struct (\w+) \{(.*?)\} \1;", re.S)
MAY_CHANGE = {"KEEL_VERSION_MINOR", "KEEL_VERSION_PATCH"}
# Other structs have it as their first member.
NEVER_GROWS = {"keel_launch_extension_t"}
STANDARD_HEADERS = "#include <stddef.h>\n#include <stdint.h>\n"


def run(*command: str | Path, given: str = "") -> str:
    return subprocess.run(
        command, input=given, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def flatten(*includes: Path) -> str:
    """The declarations and macros that a host program gets from the headers in these folders."""
    names = "keel.h", "kernel.h", "primitives.h"
    headers = [name for it in includes for name in names if (it / "keel" / name).exists()]
    with tempfile.TemporaryDirectory() as empty:
        for name in "stddef.h", "stdint.h":
            Path(empty, name).touch()
        folders = [f"-I{it}" for it in (empty, *includes)]
        flags = "-E", "-P", "-dD", "-nostdinc", "-D__attribute__(x)=", *folders
        text = run("gcc", *flags, "-", given="".join(f"#include <keel/{it}>\n" for it in headers))
    unwanted = re.compile(r"\s*$|#(?!define KEEL_)|#define (KEEL_API|\w+_H_)\b")
    lines = [line.strip() for line in text.splitlines() if not unwanted.match(line)]
    return STANDARD_HEADERS + "".join(line + "\n" for line in lines)


def functions(header: str) -> set[str]:
    return set(re.findall(r"\b(keel_\w+(?<!_t))\s*\(", header))


def members(header: str) -> dict[str, list[str]]:
    return {
        name: [" ".join(member.split()) for member in body.split(";")[:-1]]
        for name, body in STRUCT.findall(header)
    }


def constants(header: str, folder: Path) -> dict[str, str]:
    """The value and size of each enumerator and macro, which no debug information has."""
    names = {a or b for a, b in re.findall(r"#define (KEEL_\w+) |\b(KEEL_\w+)\s*[=,}]", header)}
    prints = "".join(
        f'printf("{name}=%lld in %zu bytes\\n", (long long)({name}), sizeof({name}));\n'
        for name in sorted(names - MAY_CHANGE)
    )
    source = f"{header}#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
    run("gcc", "-xc", "-", "-o", folder / "constants", given=source)
    return dict(line.split("=") for line in run(folder / "constants").splitlines())


def without_additions(header: str, old: Mapping[str, list[str]]) -> str:
    """Takes back what a struct may gain: members at its end, and a use for a reserved one."""

    def cut(match: re.Match[str]) -> str:
        name = match[1]
        now = members(match[0])[name]
        before = old.get(name, now)
        kept = now if name in NEVER_GROWS else now[: len(before)]
        for index, (was, member) in enumerate(zip(before, kept, strict=False)):
            if was.endswith(" reserved"):
                size = f"sizeof(struct {{ {member}; }})"
                kept[index] = f"uint32_t reserved[{size} / 4]"
        return f"typedef struct {name} {{ {''.join(it + '; ' for it in kept)}}} {name};"

    return STRUCT.sub(cut, header)


def build_probe(header: str, baseline: str, path: Path) -> Path:
    """A library whose variables have the types of the baseline's functions and structs."""
    structs = members(baseline)
    names = (functions(baseline) & functions(header)) | (structs.keys() & members(header).keys())
    variables = "".join(f"__typeof__({name})* type_of_{name};\n" for name in sorted(names))
    source = without_additions(header, structs) + variables
    run("gcc", "-g", "-shared", "-fPIC", "-xc", "-", "-o", path, given=source)
    return path


def header_breaks(baseline: str, header: str) -> list[str]:
    """How a program for `baseline` could fail to compile, or to run, with `header`."""
    old_types, types = (set(re.findall(r"\bkeel_\w+", text)) for text in (baseline, header))
    breaks = [f"{name} is gone" for name in sorted(old_types - types)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        values = constants(header, folder)
        for constant, value in constants(baseline, folder).items():
            if values.get(constant) != value:
                breaks.append(f"{constant} was {value}, and is {values.get(constant, 'gone')}")
        old = build_probe(baseline, baseline, folder / "old.so")
        new = build_probe(header, baseline, folder / "new.so")
        # A renamed member is harmless to a binary, but not to its source.
        command: list[str | Path] = ["abidiff", "--harmless", "--no-default-suppression", old, new]
        compared = subprocess.run(command, capture_output=True, text=True)
        if compared.returncode != 0:
            breaks.append(compared.stdout + compared.stderr)
    return breaks


def padding(header: str) -> str:
    """A member that is later put into padding would be garbage from old programs."""
    command = "gcc", "-fsyntax-only", "-Wpadded", "-xc", "-"
    return subprocess.run(command, input=header, capture_output=True, text=True).stderr


def exported(library: Path) -> set[str]:
    """Each function as NAME@VERSION."""
    lines = run("nm", "--dynamic", "--defined-only", library).splitlines()
    return {line.split()[2].replace("@@", "@") for line in lines if line.split()[1] != "A"}


def symbol_breaks(baselines: Mapping[str, str], symbols: set[str]) -> list[str]:
    """A function keeps the version of its first release, and a released version gains none."""
    promised: dict[str, str] = {}
    for release in sorted(baselines, key=lambda it: [int(part) for part in it.split(".")]):
        for name in functions(baselines[release]):
            promised.setdefault(name, f"{name}@KEEL_{release}")
    released = {it for it in symbols if it.partition("@KEEL_")[2] in baselines or "@" not in it}
    return [f"{it} is not exported" for it in sorted(set(promised.values()) - symbols)] + [
        f"{it} is new, and needs a new version in exports.lds"
        for it in sorted(released - set(promised.values()))
    ]


if __name__ == "__main__":
    print("// The ABI of one release, as abi.py wrote it. Never edit it.\n#pragma once")
    print(flatten(*map(Path, sys.argv[1:])), end="")
