"""Elementwise kernels that users write."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _formulas
from ._context import Context, Formula
from ._dtypes import DType, result_type
from ._elementwise import Operand, gather
from ._formulas import C_TYPES, READ, UPDATE, VALUE, WRITE, Variable
from ._ndarray import allocate, ndarray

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
    """Fits the body between the loads and the stores, which it must not skip."""
    words = set(re.findall(r"\w+", re.sub(r"//.*|/\*[\s\S]*?\*/", " ", body)))
    if "return" in words:
        raise ValueError("the body cannot return: `continue` ends the work on an element")
    if words & {"break", "continue"}:
        body = f"for (int k_once = 0; k_once < 1; ++k_once) {{\n{body}\n;}}"
    return body


class ElementwiseKernel:
    """Runs statements of OpenCL C for each element of its broadcast inputs.

        lerp = ElementwiseKernel("T a, T b, float t", "T z", "z = a + t * (b - a)")

    A capital letter is the common type of the inputs that have it. `i` is the element's index in C
    order, as a `long`, and `continue` ends the work on it. Outputs start as zeros, or with their
    values if they are given by `out`. A complex number is a `float2` or a `double2`.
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
        self._formulas: dict[tuple[object, ...], Formula] = {}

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
        variables: list[Variable] = []
        operands: list[ndarray | bytes] = []
        for (kind, name), given in zip(self._inputs, inputs, strict=True):
            dtype = types[kind]
            if isinstance(given, ndarray):
                variables.append(Variable(name, dtype, given.dtype, READ))
                operands.append(given)
            else:
                variables.append(Variable(name, dtype, dtype, VALUE))
                operands.append(dtype.type(given).tobytes())
        access = UPDATE if outputs else WRITE
        if not outputs:
            shape = np.broadcast_shapes(*(it.shape for it in inputs if isinstance(it, ndarray)))
            outputs = [allocate(context, shape, types[kind]) for kind, _ in self._outputs]
        for (kind, name), output in zip(self._outputs, outputs, strict=True):
            variables.append(Variable(name, types[kind], output.dtype, access))
        context.map(self._formula(context, variables, letters), *operands, *outputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _formula(
        self, context: Context, variables: list[Variable], letters: dict[str, DType]
    ) -> Formula:
        key = context.number, *variables
        if key not in self._formulas:
            names = "".join(f"typedef {C_TYPES[it]} {letter};\n" for letter, it in letters.items())
            self._formulas[key] = _formulas.create(
                context, self._name, variables, self._body, names + self._preamble
            )
        return self._formulas[key]

    def _resolve(self, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> dict[str, DType]:
        letters = {}
        for letter in sorted({kind for kind, _ in self._inputs + self._outputs} - _TYPES.keys()):
            for declared, given in (self._inputs, inputs), (self._outputs, outputs):
                if found := [
                    it for (kind, _), it in zip(declared, given, strict=False) if kind == letter
                ]:
                    letters[letter] = result_type(*found)
                    break
            else:
                raise TypeError(f"no input has the type {letter}, so give the outputs by `out`")
            if letters[letter].kind == "c":  # C would multiply them part by part.
                raise TypeError(f"{letter} cannot be complex: declare a {letters[letter]} by name")
        return letters
