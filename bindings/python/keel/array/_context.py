"""The one queue that a device's arrays use, their memory, and their compiled kernels."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass

from .. import _devices
from .._buffers import Buffer, MemoryKind
from .._devices import Device
from .._errors import Error, OutOfMemoryError, TimedOutError
from .._handles import HostMemory
from .._modules import Kernel
from .._queues import Queue
from .._signals import Point
from . import _held_buffers
from ._streams import Loan, retry_after_captures

DeviceLike = Device | str | None

PATIENCE_SECONDS = 5.0


class Context:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.queue = device.queue()
        self.max_grid: int = device["max_grid_x"]
        # Of the arrays' kernels: a power of two.
        most = min(device["max_workgroup_size"], device["max_workgroup_size_x"], 256)
        self.workgroup_size: int = 1 << most.bit_length() - 1
        self.limits_loops: bool = (device["driver"], device["type"]) == ("vulkan", "cpu")
        self.kernels: dict[object, Kernel] = {}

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
        last, reached = self.queue.last_point, -1
        while reached < (reached := last.signal.value):
            with contextlib.suppress(TimedOutError):
                return last.wait(PATIENCE_SECONDS)


@dataclass(eq=False, slots=True)
class Storage:
    """The memory that an array shares with its views."""

    context: Context
    buffer: Buffer
    size: int
    imported: bool = False
    loan: Loan | None = None  # Set once the memory has been lent to another library.

    def distance_to(self, other: Storage) -> int | None:
        """The bytes from this start to that. Two imports of one memory have different buffers."""
        if other is self:
            return 0
        for key in "host_pointer", "device_address":
            if (start := self.buffer._info[key]) and (end := other.buffer._info[key]):
                return int(end - start)
        if self.buffer.kind == other.buffer.kind == "device":
            (first, start), (second, end) = self.buffer.native(), other.buffer.native()
            if first == second:
                return int(end - start)
        return None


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
