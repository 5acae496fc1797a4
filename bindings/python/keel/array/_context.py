"""The one queue that a device's arrays use, their memory, and their primitives."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, final

from .. import _devices, _keel
from .._buffers import Buffer, MemoryKind
from .._devices import Device
from .._errors import Error, OutOfMemoryError
from .._handles import HostMemory, wraps
from .._queues import Queue
from .._signals import Point, wait_while_advancing
from . import _held_buffers
from ._streams import Loan, retry_after_captures

DeviceLike = Device | str | None

PATIENCE_SECONDS = 5.0


_numbers = itertools.count()


@final
@wraps("primitives")
class Primitives(_keel.Handle):
    pass


@final
@wraps("formula")
class Formula(_keel.Handle):
    pass


class Context:
    """The extension reads `number`, `queue` and `primitives`, and calls `allocate`."""

    def __init__(self, device: Device) -> None:
        self.number = next(_numbers)
        self.device = device
        self.queue = device.queue()
        self.primitives = _keel.primitives_create(device)
        self.has_doubles = bool(device.capability("float64"))
        self._formulas: dict[Hashable, Formula] = {}

    def formula(self, create: Callable[..., Formula], *arguments: Any) -> Formula:
        """What `create` gives for this context and these arguments, which it is asked once."""
        key = create, arguments
        return self._formulas.get(key) or self._formulas.setdefault(key, create(self, *arguments))

    def run(self, primitive: Callable[..., None], *arguments: Any) -> None:
        """Calls one of the extension's primitives that take no formula."""
        primitive(self.queue, self.primitives, *arguments)

    def map(self, formula: Formula, *operands: _keel.Array | bytes) -> None:
        _keel.array_map(self.queue, formula, operands, len(operands))

    def allocate(self, size: int, kind: MemoryKind) -> Storage:
        retry_after_captures()
        try:
            buffer = self.queue.allocate(size, kind)
        except OutOfMemoryError:
            _held_buffers.hurry(PATIENCE_SECONDS)
            self._let_work_end()  # Unfinished work holds its temporaries.
            buffer = self.queue.allocate(size, kind)
        return Storage(self, buffer, size)

    def upload(self, memory: HostMemory, target: Buffer) -> Point:
        """Copies from the host. In a capture, each replay copies the bytes as they are now."""
        if self.queue.captured_nodes is None:
            return self.queue.copy(memory, target)
        pinned = self.device.allocate(target.size, "pinned")  # The graph holds it.
        memoryview(pinned)[:] = memoryview(memory).tobytes()
        return self.queue.copy(pinned, target)

    def wait_for(self, point: Point) -> None:
        """Puts the arrays' later work after a point. A graph cannot wait, so then the host does."""
        if self.queue.captured_nodes is None:
            self.queue.wait(point)
        else:
            point.wait()

    def _let_work_end(self) -> None:
        """Waits only while the queue advances, since its work may be waiting for the caller."""
        wait_while_advancing(self.queue.last_point, PATIENCE_SECONDS)


@dataclass(eq=False, slots=True)
class Storage:
    """The memory that an array shares with its views. The extension makes these too."""

    context: Context
    buffer: Buffer
    size: int
    imported: bool = False
    loan: Loan | None = None  # Set once the memory has been lent to another library.


_contexts: dict[Device, Context] = {}
os.register_at_fork(after_in_child=_contexts.clear)


def context_of(device: DeviceLike) -> Context:
    found = device if isinstance(device, Device) else _devices.device(device)
    return _contexts.get(found) or _contexts.setdefault(found, Context(found))


def queue(device: DeviceLike = None) -> Queue:
    """The queue on which this device's arrays do their work."""
    return context_of(device).queue


def set_queue(queue: Queue) -> None:
    """Moves the arrays of the queue's device onto it, after their earlier work has ended."""
    context = context_of(queue.device)
    is_capturing = False
    with contextlib.suppress(Error):  # This is also the way to replace a queue that has failed.
        is_capturing = context.queue.captured_nodes is not None
        context.queue.finish()
    if is_capturing:
        context.queue._refuse_in_capture("a change of the arrays' queue")
    context.queue = queue
