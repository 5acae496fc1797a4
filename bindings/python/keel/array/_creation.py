"""Makes arrays, and moves them between the host and devices."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._buffers import Buffer, MemoryKind
from . import _exchange, _formulas
from ._context import Context, DeviceLike, Formula, Storage, context_of
from ._dtypes import BITS, DOUBLE, SINGLE, DType, storable
from ._elementwise import copyto
from ._formulas import VALUE, WRITE, Variable
from ._layout import ShapeLike, checked_shape
from ._ndarray import allocate, ndarray, over, upload


def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    memory: MemoryKind = "device",
) -> ndarray:
    return allocate(context_of(device), checked_shape(shape), storable(dtype), memory)


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    memory: MemoryKind = "device",
) -> ndarray:
    dtype = _on_either(fill_value).dtype if dtype is None else dtype
    result = empty(shape, dtype, device=device, memory=memory)
    copyto(result, fill_value)
    return result


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    memory: MemoryKind = "device",
) -> ndarray:
    return full(shape, 0, np.dtype(dtype), device=device, memory=memory)


def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    memory: MemoryKind = "device",
) -> ndarray:
    return full(shape, 1, np.dtype(dtype), device=device, memory=memory)


def _on_either(value: Any) -> ndarray | NDArray[Any]:
    return value if isinstance(value, ndarray) else np.asarray(value)


def empty_like(x: Any, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> ndarray:
    model = _on_either(x)
    if device is None and isinstance(model, ndarray):
        device = model.device
    return empty(model.shape, model.dtype if dtype is None else dtype, device=device)


def full_like(
    x: Any, /, fill_value: Any, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> ndarray:
    result = empty_like(x, dtype, device=device)
    copyto(result, fill_value)
    return result


def zeros_like(x: Any, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> ndarray:
    return full_like(x, 0, dtype, device=device)


def ones_like(x: Any, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> ndarray:
    return full_like(x, 1, dtype, device=device)


def _ramp_formula(context: Context, dtype: DType, stored: DType) -> Formula:
    variables = [Variable(name, dtype, dtype, VALUE) for name in ("start", "delta")]
    variables.append(Variable("z", dtype, stored, WRITE))
    body = "z = i == 0 ? start : start + (R)i * delta"
    return _formulas.create(context, "ramp", variables, body, _formulas.declare_types(dtype))


def _ramp(result: ndarray, start: complex, step: complex) -> ndarray:
    context = result._context
    dtype: DType = DOUBLE if context.has_doubles else SINGLE
    if result.dtype.kind in "biu" and isinstance(start, int) and isinstance(step, int):
        dtype, start, step = BITS, start % 2**64, step % 2**64
    elif result.dtype.kind == "c":
        dtype = np.result_type(dtype, 1j)
    formula = context.formula(_ramp_formula, dtype, result.dtype)
    context.map(formula, dtype.type(start).tobytes(), dtype.type(step).tobytes(), result)
    return result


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
    elif count > 1 and np.dtype(dtype).kind in "iu":  # NumPy goes on from the first two elements.
        start, step = int(start), int(start + step) - int(start)
    return _ramp(empty(max(count, 0), dtype, device=device), start, step)


def linspace(
    start: complex,
    stop: complex,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> ndarray:
    is_complex = any(_on_either(it).dtype.kind == "c" for it in (start, stop))
    start, stop = (complex(it) if is_complex else float(it.real) for it in (start, stop))
    dtype, num = np.dtype(type(start) if dtype is None else dtype), operator.index(num)
    if dtype.kind not in ("c" if is_complex else "fc"):
        raise TypeError(f"linspace cannot give {dtype} for {type(start).__name__} numbers")
    result = _ramp(empty(num, dtype, device=device), start, (stop - start) / max(num - endpoint, 1))
    if endpoint and num > 1:
        result[-1] = stop
    return result


def eye(
    rows: int,
    columns: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> ndarray:
    result = zeros((rows, rows if columns is None else columns), dtype, device=device)
    result.diagonal(k).fill(1)
    return result


def frombuffer(buffer: Buffer, dtype: DTypeLike | None = None) -> ndarray:
    """An array over a buffer's memory, with no copy."""
    if not isinstance(buffer, Buffer):
        raise TypeError(
            f"expected a keel.Buffer, not {type(buffer)}. "
            "For host memory, use asarray(numpy.frombuffer(...))."
        )
    dtype = storable(dtype)
    count, rest = divmod(buffer.size, dtype.itemsize)
    if rest or (buffer.device_address or 0) % dtype.itemsize:
        raise ValueError(f"{buffer} does not start and end at multiples of {dtype.itemsize} bytes")
    return over(Storage(context_of(buffer.device), buffer, buffer.size), dtype, (count,))


def _transfer(source: ndarray, context: Context, memory: MemoryKind) -> ndarray:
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
    copy: bool | None = None,
    memory: MemoryKind | None = None,
) -> ndarray:
    """Copies from the host or another device. Shares the memory of arrays that are on this one."""
    source = value if isinstance(value, ndarray) else _exchange.from_gpu_library(value)
    if source is None:
        if copy is False:
            raise ValueError(f"{type(value)} is on the host, so this would copy")
        return upload(context_of(device), np.asarray(value, dtype), memory or "device")
    context = source._context if device is None else context_of(device)
    stays = context is source._context and memory in (None, source._storage.buffer.kind)
    dtype = source.dtype if dtype is None else storable(dtype)
    if stays and dtype == source.dtype and not copy:
        return source
    if copy is False:
        raise ValueError("another type, device or kind of memory needs a copy")
    if context is not source._context:
        return _transfer(source.astype(dtype, copy=False), context, memory or "device")
    result = allocate(context, source.shape, dtype, memory or "device")
    copyto(result, source)
    return result


def array(value: Any, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> ndarray:
    """As asarray, but always a copy."""
    return asarray(value, dtype, device=device, copy=True)


def astype(
    x: ndarray, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> ndarray:
    return asarray(x, dtype, device=device, copy=copy or None)


def ascontiguousarray(value: Any, dtype: DTypeLike | None = None) -> ndarray:
    result = asarray(value, dtype)
    return result if result.contiguous else result.copy()


def asnumpy(value: Any) -> NDArray[Any]:
    return np.asarray(value)
