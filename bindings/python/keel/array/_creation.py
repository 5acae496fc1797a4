"""Makes arrays, and moves their elements."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike, NDArray

from .._buffers import Buffer, MemoryKind
from . import _exchange, _layout
from ._context import Context, DeviceLike, Storage, context_of
from ._elementwise import Variable, apply, check_writeable, gather, overlaps
from ._layout import ShapeLike
from ._ndarray import allocate, ndarray, storable, upload
from ._programs import DType


def _shape(given: ShapeLike) -> _layout.Shape:
    shape = _layout.as_tuple(given)
    if any(size < 0 for size in shape):
        raise ValueError(f"the shape {shape} has a negative size")
    return shape


def empty(
    shape: ShapeLike,
    dtype: DTypeLike = float,
    *,
    device: DeviceLike = None,
    memory: MemoryKind = "device",
) -> ndarray:
    return allocate(context_of(device), _shape(shape), storable(dtype), memory)


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    memory: MemoryKind = "device",
) -> ndarray:
    dtype = np.asarray(fill_value).dtype if dtype is None else dtype
    result = empty(shape, dtype, device=device, memory=memory)
    copyto(result, fill_value)
    return result


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike = float,
    *,
    device: DeviceLike = None,
    memory: MemoryKind = "device",
) -> ndarray:
    return full(shape, 0, np.dtype(dtype), device=device, memory=memory)


def ones(
    shape: ShapeLike,
    dtype: DTypeLike = float,
    *,
    device: DeviceLike = None,
    memory: MemoryKind = "device",
) -> ndarray:
    return full(shape, 1, np.dtype(dtype), device=device, memory=memory)


def empty_like(model: Any, dtype: DTypeLike | None = None) -> ndarray:
    model, device = (
        (model, model.device) if isinstance(model, ndarray) else (np.asarray(model), None)
    )
    return empty(model.shape, model.dtype if dtype is None else dtype, device=device)


def full_like(model: Any, fill_value: Any, dtype: DTypeLike | None = None) -> ndarray:
    result = empty_like(model, dtype)
    copyto(result, fill_value)
    return result


def zeros_like(model: Any, dtype: DTypeLike | None = None) -> ndarray:
    return full_like(model, 0, dtype)


def ones_like(model: Any, dtype: DTypeLike | None = None) -> ndarray:
    return full_like(model, 1, dtype)


def _ramp(result: ndarray, start: float, step: float) -> ndarray:
    context = result._storage.context
    if result.dtype.kind != "f" and isinstance(start, int) and isinstance(step, int):
        dtype: DType = np.dtype(np.uint64)
        start, step = start % 2**64, step % 2**64
    else:
        dtype = np.dtype(np.float64 if context.device.capability("float64") else np.float32)
    variables = (
        Variable("start", dtype),
        Variable("delta", dtype),
        Variable("z", dtype, False, True),
    )
    return apply("ramp", "z = start + i * delta", variables, context, (start, step), (result,))[0]


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> ndarray:
    if stop is None:
        start, stop = 0, start
    start, stop, step = (np.asarray(it).item() for it in (start, stop, step))
    if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int):
        count = -((start - stop) // step)
    else:
        count = math.ceil((stop - start) / step)
    if dtype is None:
        dtype = np.result_type(np.int64, *map(np.asarray, (start, stop, step)))
    return _ramp(empty(max(count, 0), dtype, device=device), start, step)


def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike = float,
    *,
    device: DeviceLike = None,
) -> ndarray:
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"linspace gives floating-point numbers, not {np.dtype(dtype)}")
    start, stop, num = float(start), float(stop), operator.index(num)
    result = _ramp(empty(num, dtype, device=device), start, (stop - start) / max(num - endpoint, 1))
    if endpoint and num > 1:
        result[-1] = stop
    return result


def eye(
    rows: int,
    columns: int | None = None,
    k: int = 0,
    dtype: DTypeLike = float,
    *,
    device: DeviceLike = None,
) -> ndarray:
    result = zeros((rows, rows if columns is None else columns), dtype, device=device)
    k = operator.index(k)
    corner = result[max(-k, 0) :, max(k, 0) :]
    corner._view((min(corner.shape),), (sum(corner._steps),)).fill(1)
    return result


def frombuffer(buffer: Buffer, dtype: DTypeLike = float) -> ndarray:
    """An array over a buffer's memory, with no copy."""
    dtype = storable(dtype)
    count, rest = divmod(buffer.size, dtype.itemsize)
    if rest or (buffer.device_address or 0) % dtype.itemsize:
        raise ValueError(f"{buffer} does not start and end at multiples of {dtype.itemsize} bytes")
    return ndarray(Storage(context_of(buffer.device), buffer, buffer.size), dtype, (count,), (1,))


def _transfer(source: ndarray, context: Context, memory: MemoryKind) -> ndarray:
    if context.queue is not source.queue:
        for queue in context.queue, source.queue:
            queue._refuse_in_capture("moving an array to another device")
    result = allocate(context, source.shape, source.dtype, memory)
    buffer = source.ravel().buffer
    context.queue.wait(source.queue.last_point)
    source.queue.wait(context.queue.copy(buffer, result.buffer))  # Later work may write the source.
    return result


def asarray(
    value: Any,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    memory: MemoryKind | None = None,
) -> ndarray:
    """Copies from the host or another device. Shares the memory of arrays that are on this one."""
    if not isinstance(value, ndarray):
        shared = _exchange.from_gpu_library(value)
        if shared is None:
            return upload(context_of(device), np.asarray(value, dtype), memory or "device")
        value = shared
    result: ndarray = value if dtype is None else value.astype(dtype, copy=False)
    context = result._storage.context if device is None else context_of(device)
    if context is result._storage.context and memory in (None, result._storage.buffer.kind):
        return result
    return _transfer(result, context, memory or "device")


def array(value: Any, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> ndarray:
    """As asarray, but always a copy."""
    result = asarray(value, dtype, device=device)
    return result.copy() if result is value or result._storage.imported else result


def ascontiguousarray(value: Any, dtype: DTypeLike | None = None) -> ndarray:
    result = asarray(value, dtype)
    return result if result.contiguous else result.copy()


def asnumpy(value: Any) -> NDArray[Any]:
    return np.asarray(value)


def reshape(value: Any, shape: ShapeLike) -> ndarray:
    return asarray(value).reshape(shape)


def transpose(value: Any, axes: ShapeLike | None = None) -> ndarray:
    return asarray(value).transpose(axes)


def broadcast_to(value: Any, shape: ShapeLike) -> ndarray:
    source, wanted = asarray(value), _shape(shape)
    view = source._view(wanted, _layout.broadcast_strides(source.shape, source._steps, wanted))
    view._writeable = False
    return view


def copyto(target: ndarray, source: Any) -> None:
    """Broadcasts and converts, as `target[...] = source` does."""
    context, _ = gather([source] if isinstance(source, ndarray) else [], [target])
    check_writeable(target)
    source = source[...] if isinstance(source, ndarray) else np.asarray(source, target.dtype)
    while source.ndim > target.ndim and source.shape[0] == 1:
        source = source[0, ...]
    if not isinstance(source, ndarray) and source.ndim > 0:
        source = upload(context, source)

    if source.dtype == target.dtype:
        if target.contiguous and not isinstance(source, ndarray):
            context.queue.fill(target.buffer, source)
            return
        whole = source.shape == target.shape and target.contiguous and source.contiguous
        if whole and not overlaps(source, target):
            context.queue.copy(source.buffer, target.buffer)
            return
        bits = f"u{target.itemsize}"
        source, target = source.view(bits), target.view(bits)
    variables = Variable("x", target.dtype), Variable("z", target.dtype, False, True)
    operand = source if isinstance(source, ndarray) else source[()]
    apply("copy", "z = x", variables, context, (operand,), (target,))


def concatenate(arrays: Iterable[Any], axis: int | None = 0) -> ndarray:
    context, operands = gather(list(arrays))
    if not operands:
        raise ValueError("there is no array to concatenate")
    arrays = [asarray(it, device=context.device) for it in operands]
    if axis is None:
        arrays, axis = [it.ravel() for it in arrays], 0
    first = arrays[0]
    axis = normalize_axis_index(axis, first.ndim)
    if len({(it.ndim, it.shape[:axis], it.shape[axis + 1 :]) for it in arrays}) > 1:
        raise ValueError(f"the shapes {[it.shape for it in arrays]} differ outside axis {axis}")
    shape = *first.shape[:axis], sum(it.shape[axis] for it in arrays), *first.shape[axis + 1 :]
    result = empty(shape, np.result_type(*(it.dtype for it in arrays)), device=first.device)
    start = 0
    for part in arrays:
        result[(slice(None),) * axis + (slice(start, start := start + part.shape[axis]),)] = part
    return result
