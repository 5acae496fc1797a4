"""Prints the C++ behind spirv_grammar.h, from the grammar that comes with the SPIR-V headers."""

import json
import sys
from pathlib import Path

GRAMMAR = "include/spirv/unified1/spirv.core.grammar.json"
LETTERS = {"IdResultType": "T", "IdResult": "R", "LiteralString": "S", "LiteralInteger": "L"}


def pattern(operands: list[dict[str, str]], enumerations: dict[str, bool]) -> str:
    """`enumerations` tells of each whether its values bring further operands."""
    letters = ""
    for operand in operands:
        kind, quantifier = operand["kind"], operand.get("quantifier")
        letter = LETTERS.get(kind, "I" if kind.startswith("Id") else "L")
        if quantifier == "*":
            return letters + ("*" if letter == "I" or kind == "PairIdRefIdRef" else "")
        letters += letter.lower() if quantifier else letter
        if enumerations.get(kind):
            break
    return letters


def print_function(name: str, texts: dict[int, str]) -> None:
    print(f"const char* keel::codeobj::{name}(uint32_t number) {{ switch (number) {{")
    for number, text in sorted(texts.items()):
        print(f'case {number}: return "{text}";')
    print("default: return nullptr; } }")


def main() -> None:
    found = [path for root in ("/usr/local", "/usr") if (path := Path(root, GRAMMAR)).exists()]
    if not found:
        sys.exit(f"/usr/{GRAMMAR} is missing: install spirv-headers")
    grammar = json.loads(found[0].read_text())
    enumerations = {
        kind["kind"]: any("parameters" in value for value in kind.get("enumerants", []))
        for kind in grammar["operand_kinds"]
    }
    patterns = {
        instruction["opcode"]: pattern(instruction.get("operands", []), enumerations)
        for instruction in grammar["instructions"]
    }
    print('#include "codeobj/spirv_grammar.h"')
    print_function("spirv_operands", patterns)
    (capabilities,) = (kind for kind in grammar["operand_kinds"] if kind["kind"] == "Capability")
    # Of a capability's names, the first is the current one.
    names = {value["value"]: value["enumerant"] for value in reversed(capabilities["enumerants"])}
    print_function("spirv_capability_name", names)


if __name__ == "__main__":
    main()
