"""Elementwise kernels that users write."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._elementwise import Operand, Variable, apply, gather
from ._ndarray import ndarray
from ._programs import C_TYPES, DType, c_type

_TYPES = {name: dtype for dtype, name in C_TYPES.items() if dtype.kind != "b"}
_TYPES |= {dtype.name: dtype for dtype in C_TYPES}


def _parse(declarations: str) -> list[tuple[str, str]]:
    parsed = []
    for declaration in filter(str.strip, declarations.split(",")):
        match = re.fullmatch(r"\s*(\w+)\s+([A-Za-z_]\w*)\s*", declaration, re.ASCII)
        if not match or not (match[1] in _TYPES or re.fullmatch("[A-Z]", match[1])):
            raise ValueError(
                f"{declaration.strip()!r} is not a type and a name. "
                f"A type is a capital letter, or one of {', '.join(_TYPES)}."
            )
        if match[2] == "i" or match[2].startswith("k_"):
            raise ValueError(f"the name {match[2]!r} is reserved, as are 'i' and all of 'k_*'")
        parsed.append((match[1], match[2]))
    return parsed


def _statement(body: str) -> str:
    """Fits the body into a kernel whose work-items each loop over several elements."""
    words = set(re.findall(r"\w+", re.sub(r"//.*|/\*[\s\S]*?\*/", " ", body)))
    if "return" in words:
        raise ValueError("the body cannot return: `continue` ends the work on an element")
    if words & {"break", "continue"}:
        body = f"for (int k_once = 0; k_once < 1; ++k_once) {{\n{body}\n;}}"
    if "i" in words:  # The kernel's own has 32 bits where that is enough for an index.
        body = f"const long k_index = i; {{ const long i = k_index; {{\n{body}\n;}} }}"
    return body


def _promote(operands: Sequence[Operand]) -> DType:
    return np.result_type(*(it.dtype if isinstance(it, ndarray) else it for it in operands))


class ElementwiseKernel:
    """Runs statements of OpenCL C for each element of its broadcast inputs.

        lerp = ElementwiseKernel("T a, T b, float t", "T z", "z = a + t * (b - a)")

    A capital letter is the common type of the inputs that have it. `i` is the element's index in C
    order, as a `long`, and `continue` ends the work on it. Outputs start as zeros, or with their
    values if they are given by `out`.
    """

    def __init__(
        self, inputs: str, outputs: str, body: str, name: str = "elementwise", preamble: str = ""
    ) -> None:
        self._inputs, self._outputs = _parse(inputs), _parse(outputs)
        self._body, self._name, self._preamble = _statement(body), name, preamble
        if not re.fullmatch(r"\w+", name, re.ASCII):
            raise ValueError(f"the name {name!r} must be of letters, digits and underscores")
        if not self._outputs:
            raise ValueError("a kernel needs an output")

    def __call__(self, *arguments: Any, out: ndarray | Sequence[ndarray] = ()) -> Any:
        """Gives the output, or a tuple if there are several."""
        outputs = [out] if isinstance(out, ndarray | np.ndarray) else list(out)
        if len(arguments) != len(self._inputs) or len(outputs) not in (0, len(self._outputs)):
            raise TypeError(
                f"{self._name} has {len(self._inputs)} inputs and {len(self._outputs)} outputs, "
                f"but {len(arguments)} and {len(outputs)} are given"
            )
        context, inputs = gather(arguments, outputs)
        letters = self._resolve(inputs, outputs)
        types = _TYPES | letters
        variables = [Variable(name, types[kind]) for kind, name in self._inputs]
        variables += [
            Variable(name, types[kind], bool(outputs), True) for kind, name in self._outputs
        ]
        preamble = "".join(f"typedef {c_type(it)} {letter};\n" for letter, it in letters.items())
        results = apply(
            self._name,
            self._body,
            tuple(variables),
            context,
            inputs,
            outputs,
            preamble + self._preamble,
        )
        return results[0] if len(results) == 1 else tuple(results)

    def _resolve(self, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> dict[str, DType]:
        letters = {}
        for letter in sorted({kind for kind, _ in self._inputs + self._outputs} - _TYPES.keys()):
            for declared, given in (self._inputs, inputs), (self._outputs, outputs):
                if found := [
                    it for (kind, _), it in zip(declared, given, strict=False) if kind == letter
                ]:
                    letters[letter] = _promote(found)
                    break
            else:
                raise TypeError(f"no input has the type {letter}, so give the outputs by `out`")
        return letters
