"""Writes the C reference from the public headers.

Usage: python3 tools/reference/reference.py hal/keel >docs/reference.md

Blank lines divide a header into entries, each of which is a comment and the declarations under it.
"""

import itertools
import os
import re
import sys
from pathlib import Path

# In the order of reading. Of kernel.h, which is device code, only the opening comment is taken.
HEADERS = [
    "status",
    "instance",
    "device",
    "buffer",
    "signal",
    "module",
    "signature",
    "operation",
    "queue",
    "graph",
    "compile",
    "code_object",
    "native",
    "kernel",
]
ELSEWHERE = {"keel", "driver", "primitives"}
OPENING = """# C reference

`tools/reference/reference.py` writes this page from the headers in [`hal/keel`](../hal/keel).
`<keel/keel.h>` includes all of them but `kernel.h`. [Concepts](concepts.md) has the model.
"""
FUNCTION = re.compile(r"KEEL_API [^(]*?(\w+)\(")
# Types and macros, the former also as pointers to functions.
OTHER_NAME = re.compile(r"^(?:typedef .*?|\} )(\w+);|^typedef .*?\(\*(\w+)\)|^#define (\w+) ", re.M)
SCAFFOLDING = re.compile(r"#(if|else|endif|include|define KEEL_API|define \w+_H_$)")


def prose(comment: list[str]) -> str:
    """Indented lines, unless they belong to a list, are a table or an example."""
    paragraphs = []
    for filled, group in itertools.groupby((line[3:] for line in comment), bool):
        text = "\n".join(group)
        if filled and text.startswith("  "):
            paragraphs.append(f"```\n{re.sub(r'(?m)^  ', '', text)}\n```")
        elif filled:
            paragraphs.append(re.sub(r"(`[^`]*`)|\b((?:keel|KEEL|UINT64)_\w+)", mark_as_code, text))
    return "\n\n".join(paragraphs).replace("\n```\n\n```\n", "\n\n")


def mark_as_code(match: re.Match[str]) -> str:
    return match[1] or f"`{match[2]}`"


def title(code: str) -> str:
    names = FUNCTION.findall(code) or ["".join(found) for found in OTHER_NAME.findall(code)]
    if not names:
        constants = re.findall(r"^  (KEEL_\w+)", code, re.M)
        names = constants if len(constants) == 1 else [os.path.commonprefix(constants) + "*"]
    return ", ".join(f"`{name}`" for name in names)


def entry(block: str) -> str:
    lines = [line for line in block.splitlines() if not SCAFFOLDING.match(line)]
    comment = list(itertools.takewhile(lambda line: line.startswith("//"), lines))
    code = "\n".join(lines[len(comment) :])
    if not code:
        return prose(comment)
    if FUNCTION.search(code) and not comment:
        raise ValueError(f"{title(code)} has no comment")
    # Continued lines move left with the macro that is left out.
    shown = re.sub(r"(?m)^KEEL_API |^ {9}(?= {8}\S| {9})(?! *//)", "", code)
    return "\n\n".join(filter(None, [f"### {title(code)}", f"```c\n{shown}\n```", prose(comment)]))


def page(folder: Path) -> str:
    if unlisted := {path.stem for path in folder.glob("*.h")} - ELSEWHERE - set(HEADERS):
        raise ValueError(f"add {', '.join(sorted(unlisted))} to HEADERS")
    parts = [OPENING + "\n" + " · ".join(f"[{name}.h](#{name}h)" for name in HEADERS)]
    for name in HEADERS:
        blocks = (folder / f"{name}.h").read_text().split("\n\n")
        parts += [f"## {name}.h", *map(entry, blocks[:1] if name == "kernel" else blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    print(page(Path(sys.argv[1])), end="")
