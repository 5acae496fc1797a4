"""Runs a statement for each element of broadcast operands.

The extension does that by itself for arrays of one device and for numbers, once an operation has
given it a plan for their types. This module makes the plans, and converts other operands.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _keel
from . import _formulas
from ._context import Context, Formula, context_of
from ._dtypes import BOOL, DTYPES, NUMBERS, DType, storable
from ._formulas import READ, UPDATE, VALUE, WRITE, Variable
from ._ndarray import ndarray, upload

Operand = ndarray | np.generic | int | float | complex
# Python's numbers stand for themselves, since they give way to the types of arrays.
OperandType = DType | type
Plan = tuple[Formula, bytes]

# The extension's kinds of operand, in array_operations.cc.
_SCALAR, _PYTHON = 16, 32
_PYTHON_TYPES = int, float, complex


def gather(given: Sequence[Any], outputs: Sequence[Any] = ()) -> tuple[Context, list[Operand]]:
    """Finds the operands' device, and uploads those that are arrays on the host."""
    for output in outputs:
        if not isinstance(output, ndarray):
            raise TypeError(f"an output must be a keel.array.ndarray, not {type(output)}")
        if not output.writeable:
            raise ValueError("the array is read-only")
    contexts = {it._context for it in (*given, *outputs) if isinstance(it, ndarray)}
    if len(contexts) > 1:
        names = " and ".join(sorted(context.device.id for context in contexts))
        raise ValueError(f"the arrays are on {names}: move one with to_device")
    context = contexts.pop() if contexts else context_of(None)

    def take(value: Any) -> Any:
        if isinstance(value, ndarray) or type(value) in _PYTHON_TYPES:
            return value
        host = np.asarray(value)
        return upload(context, host) if host.ndim else host.astype(storable(host.dtype))[()]

    return context, [take(value) for value in given]


def arrays_of(*given: Any) -> list[ndarray]:
    """The operands as arrays of one device."""
    context, operands = gather(given)
    return [it if isinstance(it, ndarray) else upload(context, np.asarray(it)) for it in operands]


def array_of(given: Any) -> ndarray:
    return given if isinstance(given, ndarray) else arrays_of(given)[0]


def promote(types: Sequence[OperandType]) -> DType:
    return np.result_type(*(it() if isinstance(it, type) else it for it in types))


class Operation:
    """Sets z from up to three inputs x, y and w, with the types that `declare_types` names."""

    updates = False  # Whether z starts with the output's element.

    def __init__(self, name: str) -> None:
        self.__name__ = name
        self.plans: dict[int, Plan] = {}  # The extension's.

    def __repr__(self) -> str:
        return f"<keel.array.{self.__name__}>"

    def resolve(self, types: list[OperandType], out: DType | None) -> tuple[str, list[DType]]:
        """The statement, and the types that it sees: each input's and then that of z."""
        raise NotImplementedError

    def plan(self, context: Context, kinds: tuple[int, ...]) -> Plan:
        """The extension calls this with the kinds of the inputs, and of the output or 0."""
        types: list[OperandType] = [
            _PYTHON_TYPES[kind - _PYTHON] if kind >= _PYTHON else DTYPES[kind % _SCALAR]
            for kind in kinds[:-1]
        ]
        out = DTYPES[kinds[-1]] if kinds[-1] else None
        statement, (*seen, result) = self.resolve(types, out)
        variables = [
            Variable(
                name,
                dtype,
                dtype if isinstance(it, type) else it,
                VALUE if kind > _SCALAR else READ,
            )
            for name, dtype, it, kind in zip("xyw", seen, types, kinds, strict=False)
        ]
        variables.append(
            Variable("z", result, result if out is None else out, UPDATE if self.updates else WRITE)
        )
        preamble = _formulas.declare_types(seen[0])
        formula = _formulas.create(context, self.__name__, variables, statement, preamble)
        return formula, bytes(NUMBERS[it.stored] for it in variables)

    def apply(self, out: ndarray | None, *inputs: Any) -> ndarray:
        result = _keel.quick_map(self, None, out, *inputs)
        if result is None:
            context, operands = gather(inputs, () if out is None else (out,))
            result = _keel.quick_map(self, context, out, *operands)
        assert result is not None
        return result


class _Conversion(Operation):
    """Converts x to the output's type: everywhere, or where y is true."""

    def __init__(self, is_masked: bool) -> None:
        super().__init__("convert")
        self.updates = is_masked

    def resolve(self, types: list[OperandType], out: DType | None) -> tuple[str, list[DType]]:
        assert out is not None
        return ("if (y) z = x", [out, BOOL, out]) if self.updates else ("z = x", [out, out])


_convert, _convert_where = _Conversion(is_masked=False), _Conversion(is_masked=True)


def fitted(source: Any, target: ndarray, rank: int) -> ndarray | np.generic:
    """What is assigned to `rank` axes of the target: a scalar of its type, or an array."""
    if not isinstance(source, ndarray):
        source = np.asarray(source, target.dtype)
    if not target._writeable or getattr(source, "_context", target._context) is not target._context:
        gather([source], [target])  # Says what is wrong.
    while source.ndim > rank and source.shape[0] == 1:
        source = source[0, ...]
    result: ndarray | np.generic = source
    if not isinstance(source, ndarray):
        result = upload(target._context, source) if source.ndim else source[()]
    return result


def copyto(target: ndarray, source: Any, *, where: Any = True) -> None:
    """Broadcasts and converts, as `target[...] = source` does."""
    if not isinstance(target, ndarray):
        gather([], [target])  # Says what is wrong.
    source = fitted(source, target, target.ndim)
    if where is not True:
        _convert_where.apply(target, source, where)
    elif source.dtype != target.dtype:
        _convert.apply(target, source)
    else:
        bits = source if isinstance(source, ndarray) else source.tobytes()
        target._context.run(_keel.array_copy, bits, target)


def deliver(result: ndarray, out: ndarray | None) -> ndarray:
    if out is None:
        return result
    gather([result], [out])
    if out.shape != result.shape:
        raise ValueError(f"the result has the shape {result.shape}, and `out` has {out.shape}")
    copyto(out, result)
    return out
