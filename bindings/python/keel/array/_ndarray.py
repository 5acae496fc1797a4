"""The array class: its layout, its views, and Python's operators and protocols.

The functions that compute on arrays are built on this class, so this module cannot import them.
An operator such as `+` finds its function by name in FUNCTIONS instead, which the package fills in
once all of them are defined.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from numbers import Number
from types import ModuleType
from typing import Any, final

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike, NDArray

from .. import _keel
from .._buffers import Buffer, MemoryKind
from .._devices import Device
from .._errors import NotFoundError, UnavailableError
from .._queues import Queue
from . import _layout, _streams
from ._context import Context, DeviceLike, Storage, context_of
from ._dtypes import DTYPES, NUMBERS, DType, real_of, storable
from ._layout import Shape, ShapeLike

API_VERSIONS = "2021.12", "2022.12", "2023.12", "2024.12", "2025.12"

# The public functions of keel.array, and those that index and export an array.
FUNCTIONS: dict[str, Callable[..., Any]] = {}

_OPERANDS = int, float, np.generic, np.ndarray, Sequence, Number


def _method(name: str) -> Callable[..., ndarray]:
    def method(self: ndarray, /, *arguments: Any, **options: Any) -> Any:
        return FUNCTIONS[name](self, *arguments, **options)

    method.__doc__ = f"As keel.array.{name}."
    return method


def _unusual(name: str, first: Any, second: Any, out: ndarray | None = None) -> Any:
    """An operator whose operands the extension does not know."""
    for it in first, second:
        if not isinstance(it, (ndarray, *_OPERANDS)) or isinstance(it, str | bytes):
            return NotImplemented
    return FUNCTIONS[name](first, second, out=out)


def _operators(name: str) -> tuple[Callable[[ndarray, Any], ndarray], ...]:
    """The plain, the reflected and the in-place form of an elementwise function."""
    quick_map = _keel.quick_map

    def plain(self: ndarray, other: Any, /) -> Any:
        result = quick_map(FUNCTIONS[name], None, None, self, other)
        return _unusual(name, self, other) if result is None else result

    def reflected(self: ndarray, other: Any, /) -> Any:
        result = quick_map(FUNCTIONS[name], None, None, other, self)
        return _unusual(name, other, self) if result is None else result

    def in_place(self: ndarray, other: Any, /) -> Any:
        out = None if self._is_element else self
        result = quick_map(FUNCTIONS[name], None, out, self, other)
        return _unusual(name, self, other, out) if result is None else result

    return plain, reflected, in_place


def _comparison(name: str) -> Callable[[ndarray, Any], ndarray]:
    plain = _operators(name)[0]

    def compare(self: ndarray, other: Any, /) -> Any:
        try:
            return plain(self, other)
        except OverflowError:  # The function can compare with an integer of any size.
            return _unusual(name, self, other)

    return compare


@final
class ndarray(_keel.Array):
    """An n-dimensional array on one device. Make one with `asarray`, `zeros` and the like."""

    __slots__ = ("__weakref__",)

    @property
    def writeable(self) -> bool:
        return self._writeable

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
    def device(self) -> Device:
        return self._context.device

    @property
    def queue(self) -> Queue:
        return self._context.queue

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
        """What a launch is told of the elements. A complex number counts as its parts."""
        if self._argument is None:
            self._argument = self.buffer, NUMBERS[real_of(self.dtype)]
        return self._argument

    # Views

    def _view(self, shape: Shape, steps: Shape, offset: int = 0) -> ndarray:
        return over(self._storage, self.dtype, shape, steps, self._offset + offset, self._writeable)

    def __getitem__(self, key: Any, /) -> ndarray:
        """As in NumPy. One element is a value that never changes, as NumPy's scalars are."""
        view = _keel.quick_index(self, key)
        if view is None:
            selected: ndarray = FUNCTIONS["get_selection"](self, key)
            return selected
        if view.ndim or any(it is ... for it in (key if isinstance(key, tuple) else [key])):
            return view
        element = view.copy()
        element._is_element, element._writeable = True, False
        return element

    def __setitem__(self, key: Any, value: Any, /) -> None:
        view = _keel.quick_index(self, key)
        if view is None:
            FUNCTIONS["set_selection"](self, key, value)
        else:
            FUNCTIONS["copyto"](view, value)

    def __contains__(self, value: Any) -> bool:
        return bool(FUNCTIONS["equal"](self, value).any())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no dimensions has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[ndarray]:
        return (self[row] for row in range(len(self)))

    def reshape(self, shape: ShapeLike, *more: int, copy: bool | None = None) -> ndarray:
        """A view if the strides allow one, and otherwise a copy."""
        view = _keel.quick_reshape(self, (shape, *more) if more else shape)
        if view is not None and not copy:
            return view
        wanted = _layout.as_tuple(shape, *more)
        view = _keel.quick_reshape(self.copy() if copy else self, wanted)
        if view is None and copy is False:
            raise ValueError(f"these strides cannot be given the shape {wanted} without a copy")
        view = _keel.quick_reshape(self.copy(), wanted) if view is None else view
        if view is None:
            raise ValueError(f"no array can have the shape {wanted}")
        return view

    def ravel(self) -> ndarray:
        return (self if self.contiguous else self.copy()).reshape(self.size)

    def flatten(self) -> ndarray:
        return self.reshape(self.size, copy=True)

    def transpose(self, axes: ShapeLike | None = None, *more: int) -> ndarray:
        view = _keel.quick_transpose(self, (axes, *more) if more else axes)
        if view is not None:
            return view
        order = _layout.as_tuple(axes, *more)
        if len(order) != self.ndim:
            raise ValueError(f"{len(order)} axes are given for an array of {self.ndim}")
        return self.transpose(normalize_axis_tuple(order, self.ndim))

    @property
    def T(self) -> ndarray:
        return self.transpose()

    @property
    def mT(self) -> ndarray:
        if self.ndim < 2:
            raise ValueError(f"an array of the shape {self.shape} is not made of matrices")
        return self.transpose((*range(self.ndim - 2), -1, -2))

    def _part(self, place: int) -> ndarray:
        steps = tuple(2 * it for it in self._steps)
        dtype, offset = real_of(self.dtype), 2 * self._offset + place
        return over(self._storage, dtype, self.shape, steps, offset, self._writeable)

    @property
    def real(self) -> ndarray:
        return self._part(0) if self.dtype.kind == "c" else self[...]

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> ndarray:
        if self.dtype.kind == "c":
            return self._part(1)
        zeros: ndarray = FUNCTIONS["zeros_like"](self)
        zeros._writeable = False
        return zeros

    @imag.setter
    def imag(self, value: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError(f"an array of {self.dtype} has no imaginary part to set")
        self.imag[...] = value

    def view(self, dtype: DTypeLike) -> ndarray:
        """The same bits as another type of the same size."""
        dtype = storable(dtype)
        if dtype.itemsize != self.itemsize:
            raise ValueError(f"{dtype} and {self.dtype} differ in size")
        return over(self._storage, dtype, self.shape, self._steps, self._offset, self._writeable)

    # Copies

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> ndarray:
        if not copy and np.dtype(dtype) == self.dtype:
            return self
        result = allocate(self._context, self.shape, storable(dtype))
        FUNCTIONS["copyto"](result, self)
        return result

    def copy(self) -> ndarray:
        return self.astype(self.dtype)

    def fill(self, value: Any) -> None:
        FUNCTIONS["copyto"](self, value)

    def sort(self, axis: int = -1) -> None:
        """Sorts in place."""
        self[...] = FUNCTIONS["sort"](self, axis)

    def to_device(self, device: DeviceLike, *, stream: None = None) -> ndarray:
        if stream is not None:
            raise ValueError("arrays take no stream: they work on their device's queue")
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

    def __complex__(self) -> complex:
        return complex(self.item())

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

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"the standard has the versions {API_VERSIONS}, not {api_version!r}")
        return sys.modules["keel.array"]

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
    __eq__ = _comparison("equal")  # type: ignore[assignment]
    __ne__ = _comparison("not_equal")  # type: ignore[assignment]
    __lt__, __le__ = _comparison("less"), _comparison("less_equal")
    __gt__, __ge__ = _comparison("greater"), _comparison("greater_equal")
    __neg__, __pos__ = _method("negative"), _method("positive")
    __abs__, __invert__ = _method("absolute"), _method("invert")

    def __matmul__(self, other: Any, /) -> ndarray:
        result = _keel.quick_matmul(self, other)
        return _unusual("matmul", self, other) if result is None else result

    def __rmatmul__(self, other: Any, /) -> Any:
        return _unusual("matmul", other, self)

    def __imatmul__(self, other: Any, /) -> ndarray:
        result: ndarray = _unusual("matmul", self, other, self)
        return result

    sum, prod, min, max = _method("sum"), _method("prod"), _method("min"), _method("max")
    any, all, argmin, argmax = _method("any"), _method("all"), _method("argmin"), _method("argmax")
    mean, var, std, clip = _method("mean"), _method("var"), _method("std"), _method("clip")
    cumsum, cumprod, argsort = _method("cumsum"), _method("cumprod"), _method("argsort")
    take, repeat, nonzero = _method("take"), _method("repeat"), _method("nonzero")
    squeeze, swapaxes, diagonal = _method("squeeze"), _method("swapaxes"), _method("diagonal")
    conj, round, dot = _method("conj"), _method("round"), _method("dot")


_keel.set_array_hooks(
    ndarray,
    Storage,
    DTYPES,
    {np.dtype(code).type: NUMBERS[np.dtype(code)] for code in "?bBhHiIlLqQefdFD"},
    _streams.behind_captures,
)


def over(
    storage: Storage,
    dtype: DType,
    shape: Shape,
    steps: Shape | None = None,
    offset: int = 0,
    writeable: bool = True,
) -> ndarray:
    """An array in this memory. The steps and the offset count elements."""
    return _keel.new_array(storage, NUMBERS[dtype], shape, steps, offset, writeable)


def allocate(
    context: Context, shape: Shape, dtype: DType, memory: MemoryKind = "device"
) -> ndarray:
    size = math.prod(shape) * dtype.itemsize
    if size >= 2**63:
        raise ValueError(f"an array of the shape {shape} is too big")
    return over(context.allocate(size, memory), dtype, shape)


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
