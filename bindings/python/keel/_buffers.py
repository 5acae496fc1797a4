"""Buffers and the pools that they come from."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, final, get_args

from . import _keel
from ._errors import InvalidArgumentError
from ._handles import UNKNOWN, HostMemory, known, wraps
from ._signals import Point

if TYPE_CHECKING:
    from ._devices import Device

MemoryKind = Literal["device", "pinned", "fine_grained", "managed", "registered"]
_KINDS: tuple[MemoryKind, ...] = get_args(MemoryKind)


def kind_number(kind: MemoryKind) -> int:
    if kind not in _KINDS:
        raise InvalidArgumentError(f"{kind!r} is not a kind of memory: give one of {_KINDS}")
    return _KINDS.index(kind)


def hint_for(given: object) -> str:
    """What to add when an array of keel.array is refused."""
    return ": give its .buffer" if hasattr(type(given), "buffer") else ""


def host_bytes(memory: HostMemory, writable: bool) -> memoryview:
    """A view that keeps the memory in place."""
    try:
        view = memoryview(memory)
    except TypeError:
        raise TypeError(
            f"{type(memory)} is neither a buffer nor host memory with the buffer protocol"
            + hint_for(memory)
        ) from None
    if "O" in "".join(view.format.split(":")[::2]):  # The names of fields stand between colons.
        raise InvalidArgumentError("the host memory holds Python objects, not numbers")
    if not view.c_contiguous:
        raise InvalidArgumentError("the host memory is not contiguous in C order")
    if writable and view.readonly:
        raise InvalidArgumentError("the host memory is read-only")
    return view


@dataclass(frozen=True)
class SharedMemory:
    """What another driver or process needs to open a buffer. Close the descriptor after use."""

    descriptor: int
    block_size: int
    offset: int
    size: int
    physical_id: str

    def open(self, device: Device) -> Buffer:
        return _keel.buffer_open_shared(device, asdict(self))


@final
@wraps("buffer")
class Buffer(_keel.Memory):
    """A range of bytes. A slice is a view, and all kinds but "device" have the buffer protocol."""

    @cached_property
    def _info(self) -> dict[str, Any]:
        return _keel.buffer_info(self)

    @property
    def size(self) -> int:
        return int(self._info["size"])

    @property
    def kind(self) -> MemoryKind:
        return _KINDS[int(self._info["kind"])]

    @property
    def device(self) -> Device:
        device: Device = self._info["device"]
        return device

    @property
    def device_address(self) -> int | None:
        """What a kernel would use, if there is such an address."""
        return self._info["device_address"] or None

    def view(self, offset: int, size: int) -> Buffer:
        return _keel.buffer_view(self, offset, size)

    def __getitem__(self, part: slice) -> Buffer:
        if not isinstance(part, slice) or part.step not in (None, 1):
            raise TypeError("a buffer takes only slices of bytes, with no step")
        start, stop, _ = part.indices(self.size)
        return self.view(start, max(0, stop - start))

    def commit(self) -> Buffer:
        """Puts memory behind this growable buffer, or this slice of one, and returns it."""
        _keel.buffer_commit(self, 0, self.size)
        return self

    def decommit(self) -> None:
        """Gives that memory up, once the work that has been enqueued so far is done with it."""
        _keel.buffer_decommit(self, 0, self.size)

    def retain_until(self, point: Point) -> None:
        """Keeps the memory for work that reaches it only by its address."""
        _keel.buffer_retain_until(self, point.signal, point.value)

    def native(self) -> tuple[tuple[int, ...], int]:
        """The vendor's handles, as in keel/native.h, and where the buffer starts in the first."""
        native = _keel.buffer_native(self)
        return native["handles"], native["offset"]

    def export(self) -> SharedMemory:
        return SharedMemory(**_keel.buffer_export(self))

    def __repr__(self) -> str:
        return f"<keel.Buffer of {self.size} bytes, {self.kind}, on {self.device.id}>"


@dataclass(frozen=True)
class PoolStatistics:
    used_bytes: int
    held_bytes: int
    peak_held_bytes: int
    limit_bytes: int | None
    allocations: int
    vendor_allocations: int
    pending_bytes: int


class Pool:
    """One device's cache of one kind of memory."""

    def __init__(self, device: Device, kind: MemoryKind) -> None:
        self._key = device, kind_number(kind)

    def statistics(self) -> PoolStatistics:
        return PoolStatistics(**known(_keel.pool_statistics(*self._key)))

    def set_limit(self, size: int | None) -> None:
        _keel.pool_set_limit(*self._key, UNKNOWN if size is None else size)

    def trim(self, keep: int = 0) -> None:
        _keel.pool_trim(*self._key, keep)
