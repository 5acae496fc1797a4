"""Runs a statement for each element of broadcast operands."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from . import _layout
from ._context import Context, Storage, context_of
from ._layout import Shape
from ._ndarray import allocate, ndarray, upload
from ._programs import (
    HALF,
    SINGLE,
    DType,
    Program,
    c_type,
    layout_names,
    layout_numbers,
    load,
    locate,
    store,
    stored_type,
)

Operand = ndarray | np.generic | int | float

# A work-item loads this many elements before it uses any, which keeps a GPU's memory busy.
_DEPTH = 4


class Variable(NamedTuple):
    name: str
    dtype: DType  # What the statement sees.
    reads: bool = True
    writes: bool = False


def gather(given: Sequence[Any], outputs: Sequence[Any] = ()) -> tuple[Context, list[Operand]]:
    """Finds the operands' device, and uploads those that are arrays on the host."""
    for output in outputs:
        if not isinstance(output, ndarray):
            raise TypeError(f"an output must be a keel.array.ndarray, not {type(output)}")
    contexts = {it._storage.context for it in (*given, *outputs) if isinstance(it, ndarray)}
    if len(contexts) > 1:
        names = " and ".join(sorted(context.device.id for context in contexts))
        raise ValueError(f"the arrays are on {names}: move one with to_device")
    context = contexts.pop() if contexts else context_of(None)

    def take(value: Any) -> Operand:
        if isinstance(value, ndarray | np.generic | int | float) and type(value) is not bool:
            return value
        host = np.asarray(value)
        if host.ndim > 0 or host.dtype.kind not in "biuf":
            return upload(context, host)
        scalar: np.generic = host.flat[0]
        return scalar

    return context, [take(value) for value in given]


def common_shape(operands: Sequence[Operand]) -> Shape:
    shapes = {it.shape for it in operands if isinstance(it, ndarray)}
    return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)


def _scalar_type(dtype: DType) -> DType:
    if dtype.itemsize >= 4:
        return dtype
    return SINGLE if dtype == HALF else np.dtype(np.int32)


@cache
def _program(
    name: str,
    statement: str,
    preamble: str,
    variables: tuple[Variable, ...],
    stored: tuple[DType | None, ...],
    rank: int,
    workgroup_size: int,
) -> Program:
    """`stored` has the type of each array, and None for each scalar."""
    parameters, arrays, loads, uses, stores, offsets = [], [], [], [], [], []
    for variable, dtype in zip(variables, stored, strict=True):
        it, kind = variable.name, c_type(variable.dtype)
        declared = f"{'' if variable.writes else 'const '}{kind} {it}"
        if dtype is None:
            parameters.append(f"{c_type(_scalar_type(variable.dtype))} k_value_{it}")
            uses.append(f"{declared} = ({kind})k_value_{it};")
            continue
        parameters.append(
            f"global {'' if variable.writes else 'const '}{stored_type(dtype)}* k_data_{it}"
        )
        offsets.append(f"k_at_{it}")
        if variable.reads:
            arrays.append(f"{stored_type(dtype)} k_loaded_{it}[{_DEPTH}];")
            loads.append(f"k_loaded_{it}[k_turn] = k_data_{it}[k_at_{it}];")
            uses.append(f"{declared} = {load(f'k_loaded_{it}[k_turn]', dtype, variable.dtype)};")
        else:
            uses.append(f"{declared} = 0;")
        if variable.writes:
            value = f"({it} != 0)" if variable.dtype.kind == "b" else it
            stores.append(f"k_data_{it}[k_at_{it}] = {store(value, variable.dtype, dtype)};")

    def for_each(work: str) -> str:
        return f"""
  #pragma unroll
  for (int k_turn = 0; k_turn < {_DEPTH}; ++k_turn) {{
    const index_t i = (k_group * {_DEPTH} + k_turn) * {workgroup_size} + k_local;
    if (i < k_count) {{
      index_t {", ".join(f"{it} = {it}_first" for it in offsets)};
      {locate("k", rank, "i", offsets)}
      {work}
    }}
  }}"""

    numbers = [
        "k_count",
        *(f"{it}_first" for it in offsets),
        *layout_names("k", rank, len(offsets)),
    ]
    work = f"{' '.join(uses)}\n{{\n{statement}\n;}}\n{' '.join(stores)}"
    body = " ".join(arrays) + for_each(" ".join(loads)) + for_each(work)
    return Program(name, parameters, numbers, body, workgroup_size, preamble)


def _distance(first: ndarray, second: ndarray) -> int | None:
    """The bytes from one's first element to the other's, if they could share memory."""
    between = first._storage.distance_to(second._storage)
    if between is None:
        return None
    return between + second._offset * second.itemsize - first._offset * first.itemsize


def overlaps(first: ndarray, second: ndarray) -> bool:
    if not (first.size and second.size) or (distance := _distance(first, second)) is None:
        return False
    (a, b), (c, d) = (
        [end * it.itemsize for end in _layout.bounds(it.shape, it._steps)] for it in (first, second)
    )
    return a < distance + d and distance + c < b


def _clobbers(output: ndarray, operand: ndarray) -> bool:
    """Whether one work-item would write what another reads."""
    if operand is output or not overlaps(output, operand):
        return False
    layouts = [(it.shape, it.strides, it.itemsize) for it in (output, operand)]
    return layouts[0] != layouts[1] or _distance(output, operand) != 0


def check_writeable(array: ndarray) -> None:
    if not array.writeable:
        raise ValueError("the array is read-only")


def apply(
    name: str,
    statement: str,
    variables: tuple[Variable, ...],
    context: Context,
    inputs: Sequence[Operand],
    outputs: Sequence[ndarray] = (),
    preamble: str = "",
) -> list[ndarray]:
    """The variables are the inputs' and then the outputs', which are made if none are given."""
    if outputs:
        shape = outputs[0].shape
        for output in outputs:
            check_writeable(output)
            if output.shape != shape:
                raise ValueError(f"the outputs have the shapes {shape} and {output.shape}")
        inputs = [
            it.copy()
            if isinstance(it, ndarray) and any(_clobbers(out, it) for out in outputs)
            else it
            for it in inputs
        ]
    else:
        shape = common_shape(inputs)
        outputs = [allocate(context, shape, it.dtype) for it in variables[len(inputs) :]]

    arguments: list[Storage | np.generic] = []
    stored: list[DType | None] = []
    offsets, steps = [], []
    for variable, operand in zip(variables, (*inputs, *outputs), strict=True):
        if isinstance(operand, ndarray):
            arguments.append(operand._storage)
            stored.append(operand.dtype)
            offsets.append(operand._offset)
            steps.append(_layout.broadcast_strides(operand.shape, operand._steps, shape))
        else:
            arguments.append(_scalar_type(variable.dtype).type(variable.dtype.type(operand)))
            stored.append(None)
    sizes, strides = _layout.collapse(shape, steps)
    rank = 0 if all(it == [1] for it in strides) else len(sizes)
    program = _program(
        name, statement, preamble, variables, tuple(stored), rank, context.workgroup_size
    )
    if count := math.prod(shape):
        numbers = [count, *offsets, *(layout_numbers(sizes, strides) if rank else ())]
        program.launch(context, -(-count // (context.workgroup_size * _DEPTH)), arguments, numbers)
    return list(outputs)
