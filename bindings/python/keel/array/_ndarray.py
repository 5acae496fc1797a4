"""The array class: its layout, its views, and Python's operators and protocols.

The functions that compute on arrays are built on this class, so this module cannot import them.
An operator such as `+` finds its function by name in FUNCTIONS instead, which the package fills in
once all of them are defined.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from numbers import Number
from typing import Any, final

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike, NDArray

from .._buffers import Buffer, MemoryKind
from .._devices import Device
from .._errors import NotFoundError, UnavailableError
from .._modules import SCALAR_TYPES
from .._queues import Queue
from . import _layout
from ._context import Context, DeviceLike, Storage, context_of
from ._layout import Shape, ShapeLike
from ._programs import C_TYPES, DType

# The public functions of keel.array, and the three of _exchange.py that export an array.
FUNCTIONS: dict[str, Callable[..., Any]] = {}

_OPERANDS = int, float, np.generic, np.ndarray, Sequence, Number
# What a launch is told of the elements. A complex number counts as its parts.
_SCALAR_TYPES = {dtype: SCALAR_TYPES.index(dtype.name) for dtype in C_TYPES}
_SCALAR_TYPES[np.dtype(np.complex64)] = SCALAR_TYPES.index("float32")


def _method(name: str) -> Callable[..., ndarray]:
    def method(self: ndarray, /, *arguments: Any, **options: Any) -> ndarray:
        result: ndarray = FUNCTIONS[name](self, *arguments, **options)
        return result

    method.__doc__ = f"As keel.array.{name}."
    return method


def _operator(name: str, form: str = "plain") -> Callable[[ndarray, Any], ndarray]:
    def method(self: ndarray, other: Any, /) -> Any:
        if not isinstance(other, (ndarray, *_OPERANDS)) or isinstance(other, str | bytes):
            return NotImplemented
        function = FUNCTIONS[name]
        if form == "in place" and not self._is_element:
            return function(self, other, out=self)
        return function(other, self) if form == "reflected" else function(self, other)

    return method


def _operators(name: str) -> tuple[Callable[[ndarray, Any], ndarray], ...]:
    return _operator(name), _operator(name, "reflected"), _operator(name, "in place")


@final
class ndarray:
    """An n-dimensional array on one device. Make one with `asarray`, `zeros` and the like."""

    __slots__ = (
        "__weakref__",
        "_argument",
        "_buffer",
        "_dtype",
        "_is_element",
        "_offset",
        "_shape",
        "_steps",
        "_storage",
        "_writeable",
    )

    def __init__(
        self,
        storage: Storage,
        dtype: DType,
        shape: Shape,
        steps: Shape,
        offset: int = 0,
        writeable: bool = True,
    ) -> None:
        self._storage = storage
        self._steps = steps  # The strides and the offset count elements.
        self._offset = offset
        self._dtype = dtype
        self._shape = shape
        self._writeable = writeable
        self._is_element = False
        self._buffer: Buffer | None = None
        self._argument: tuple[Buffer, int] | None = None

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def writeable(self) -> bool:
        return self._writeable

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def strides(self) -> Shape:
        return tuple(step * self.itemsize for step in self._steps)

    @property
    def contiguous(self) -> bool:
        return _layout.is_dense(self.shape, self._steps)

    @property
    def device(self) -> Device:
        return self._storage.context.device

    @property
    def queue(self) -> Queue:
        return self._storage.context.queue

    @property
    def buffer(self) -> Buffer:
        """The elements of a contiguous array, as untyped bytes."""
        if self._buffer is None:
            if self._is_element:
                raise ValueError(
                    "x[i] is a copy of an element: use x[i, ...] for its memory, "
                    "or x[i].item() for its value"
                )
            if not self.contiguous:
                raise ValueError("the array is not contiguous: use keel.array.ascontiguousarray")
            buffer, size = self._storage.buffer, self.nbytes
            if size < self._storage.size:
                buffer = buffer.view(self._offset * self.itemsize if size else 0, size)
            self._buffer = buffer
        return self._buffer

    @property
    def __keel_argument__(self) -> tuple[Buffer, int]:
        if self._argument is None:
            self._argument = self.buffer, _SCALAR_TYPES[self._dtype]
        return self._argument

    # Views

    def _view(self, shape: Shape, steps: Shape, offset: int = 0) -> ndarray:
        return ndarray(
            self._storage, self.dtype, shape, steps, self._offset + offset, self.writeable
        )

    def _select(self, key: Any) -> ndarray:
        return self._view(*_layout.index(self.shape, self._steps, key))

    def __getitem__(self, key: Any) -> ndarray:
        """A view. But one element is a value that never changes, as NumPy's scalars are."""
        view = self._select(key)
        if view.shape or any(it is ... for it in (key if isinstance(key, tuple) else [key])):
            return view
        element = view.copy()
        element._is_element, element._writeable, element._buffer = True, False, None
        return element

    def __setitem__(self, key: Any, value: Any) -> None:
        FUNCTIONS["copyto"](self._select(key), value)

    def __contains__(self, value: Any) -> bool:
        return bool(FUNCTIONS["equal"](self, value).any())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no dimensions has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[ndarray]:
        return (self[row] for row in range(len(self)))

    def reshape(self, shape: ShapeLike, *more: int) -> ndarray:
        """A view if the strides allow one, and otherwise a copy."""
        wanted = _layout.resolve_shape(_layout.as_tuple(shape, *more), self.size)
        steps = _layout.reshaped_strides(self.shape, self._steps, wanted)
        return self.copy().reshape(wanted) if steps is None else self._view(wanted, steps)

    def ravel(self) -> ndarray:
        return (self if self.contiguous else self.copy()).reshape(self.size)

    def transpose(self, axes: ShapeLike | None = None, *more: int) -> ndarray:
        order = range(self.ndim)[::-1] if axes is None else _layout.as_tuple(axes, *more)
        if len(order) != self.ndim:
            raise ValueError(f"{len(order)} axes are given for an array of {self.ndim}")
        order = normalize_axis_tuple(tuple(order), self.ndim)
        return self._view(
            tuple(self.shape[it] for it in order), tuple(self._steps[it] for it in order)
        )

    @property
    def T(self) -> ndarray:
        return self.transpose()

    def view(self, dtype: DTypeLike) -> ndarray:
        """The same bits as another type of the same size."""
        view = self[...]
        view._dtype = storable(dtype)
        if view.itemsize != self.itemsize:
            raise ValueError(f"{view.dtype} and {self.dtype} differ in size")
        return view

    # Copies

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> ndarray:
        if not copy and np.dtype(dtype) == self.dtype:
            return self
        result = allocate(self._storage.context, self.shape, storable(dtype))
        FUNCTIONS["copyto"](result, self)
        return result

    def copy(self) -> ndarray:
        return self.astype(self.dtype)

    def fill(self, value: Any) -> None:
        FUNCTIONS["copyto"](self, value)

    def to_device(self, device: DeviceLike) -> ndarray:
        moved: ndarray = FUNCTIONS["asarray"](self, device=device)
        return moved

    def get(self) -> NDArray[Any]:
        """Waits, and gives a copy on the host."""
        self.queue._refuse_in_capture("reading an array on the host")
        result = np.empty(self.shape, self.dtype)
        self.queue.copy(self.ravel().buffer, result).wait()
        return result

    def item(self) -> Any:
        return self.get().item()

    def tolist(self) -> Any:
        return self.get().tolist()

    def __bool__(self) -> bool:
        return bool(self.get())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("only an integer array of no dimensions can stand for an integer")
        return operator.index(self.item())

    def __format__(self, specification: str) -> str:
        return format(self.get(), specification) if specification else str(self)

    def __copy__(self) -> ndarray:
        return self.copy()

    def __deepcopy__(self, memo: object) -> ndarray:
        return self.copy()

    def __reduce__(self) -> tuple[Callable[..., ndarray], tuple[object, ...]]:
        kind = self._storage.buffer.kind
        return unpickle, (self.get(), self.device.id, "pinned" if kind == "registered" else kind)

    def __repr__(self) -> str:
        text = np.array2string(self.get(), separator=", ", prefix="array(")
        return f"array({text}, dtype={self.dtype}, device={self.device.id!r})"

    # Other libraries' protocols

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("this would copy. For pinned memory, use numpy.from_dlpack.")
        return np.asarray(self.get(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.__name__ not in FUNCTIONS:
            return NotImplemented
        if "out" in options:
            (options["out"],) = options["out"]
        return FUNCTIONS[ufunc.__name__](*inputs, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        device: tuple[int, int] = FUNCTIONS["dlpack_device"](self._storage)
        return device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        return FUNCTIONS["to_dlpack"](self, stream, max_version, dl_device, copy)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        interface: dict[str, Any] = FUNCTIONS["to_cuda_interface"](self)
        return interface

    # Arithmetic

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("power")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("right_shift")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __eq__ = _operator("equal")  # type: ignore[assignment]
    __ne__ = _operator("not_equal")  # type: ignore[assignment]
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __neg__, __pos__ = _method("negative"), _method("positive")
    __abs__, __invert__ = _method("absolute"), _method("invert")

    sum, prod, min, max = _method("sum"), _method("prod"), _method("min"), _method("max")
    any, all, argmin, argmax = _method("any"), _method("all"), _method("argmin"), _method("argmax")
    mean, var, std, clip = _method("mean"), _method("var"), _method("std"), _method("clip")


def storable(given: DTypeLike) -> DType:
    dtype = np.dtype(given)
    if dtype.kind not in "biufc" or dtype.itemsize > 8:
        raise TypeError(f"an array holds numbers of up to 8 bytes, not {dtype}")
    return np.dtype(f"{dtype.kind}{dtype.itemsize}")  # In the machine's byte order.


def allocate(
    context: Context, shape: Shape, dtype: DType, memory: MemoryKind = "device"
) -> ndarray:
    storage = context.allocate(math.prod(shape) * dtype.itemsize, memory)
    return ndarray(storage, dtype, shape, _layout.dense_strides(shape))


def upload(context: Context, host: NDArray[Any], memory: MemoryKind = "device") -> ndarray:
    host = np.asarray(host, storable(host.dtype), order="C")
    result = allocate(context, host.shape, host.dtype, memory)
    uploaded = context.upload(host, result.buffer)
    if context.queue.captured_nodes is None:
        uploaded.wait()
    return result


def unpickle(host: NDArray[Any], device: str, memory: MemoryKind) -> ndarray:
    """Stored pickles name this function. Where their device is missing, the default one serves."""
    try:
        context = context_of(device)
    except (NotFoundError, UnavailableError):
        return upload(context_of(None), host)
    return upload(context, host, memory)
