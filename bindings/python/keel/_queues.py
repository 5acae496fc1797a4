"""Queues, which run operations in order on one device."""

from __future__ import annotations

import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, Unpack, final

from . import _files, _keel, _lifetimes
from ._blocking import interruptibly
from ._buffers import Buffer, MemoryKind, kind_number
from ._errors import InvalidArgumentError, UnsupportedError
from ._graphs import Graph
from ._handles import HostMemory, wraps
from ._operations import (
    CopyOptions,
    LaunchOptions,
    check_buffer,
    describe_copy,
    describe_fill,
    describe_launch,
)
from ._signals import Point, Signal, host_function, refuse_deadlock

if TYPE_CHECKING:
    from ._devices import Device

_NEVER = 2**64 - 1  # A point that no queue reaches.


@dataclass(frozen=True)
class QueueStatistics:
    last_point: int
    pending: int
    commands: int
    batches: int


class Timestamp:
    """A reading of the device's clock. The difference of two is in seconds, and waits for both."""

    def __init__(self, point: Point, place: array.array[int]) -> None:
        self.point = point
        self._place = place

    def nanoseconds(self) -> int:
        self.point.wait()
        return self._place[0]

    def __sub__(self, earlier: Timestamp) -> float:
        return (self.nanoseconds() - earlier.nanoseconds()) / 1e9


@final
@wraps("queue")
class Queue(_keel.Launcher):
    """Work starts by itself. Each operation gives its point, and holds what it uses until then."""

    @cached_property
    def timeline(self) -> Signal:
        return _keel.queue_timeline(self)

    @cached_property
    def device(self) -> Device:
        return _keel.queue_device(self)

    @property
    def last_point(self) -> Point:
        return self._point(self.statistics().last_point)

    def _point(self, value: int) -> Point:
        return Point(self.timeline, value)

    # `launch` is implemented in the extension, for speed. It calls this for the rarer options.
    def _launch_with_options(self, call: tuple[object, ...], options: LaunchOptions) -> Point:
        return self._point(_keel.queue_launch(self, describe_launch(call, options)))

    def copy(
        self,
        source: Buffer | HostMemory,
        target: Buffer | HostMemory,
        **options: Unpack[CopyOptions],
    ) -> Point:
        """Each side is a buffer of any device, or host memory, to be left alone until the point."""
        copy, borrowed = describe_copy(source, target, options)
        if not borrowed:
            return self._point(_keel.queue_copy(self, copy))
        return self._point(_lifetimes.lend(borrowed, self.timeline, _keel.queue_copy, self, copy))

    def write(self, buffer: Buffer, memory: HostMemory) -> None:
        """Copies from the host, and waits."""
        self._refuse_in_capture("a blocking write")
        self.copy(memory, buffer).wait()

    def read(self, buffer: Buffer) -> bytearray:
        """Copies to the host, and waits."""
        check_buffer(buffer)
        self._refuse_in_capture("a blocking read")
        memory = bytearray(buffer.size)
        self.copy(buffer, memory).wait()
        return memory

    def copy_from_file(self, file: int | IO[bytes], buffer: Buffer, position: int = 0) -> Point:
        """Fills the buffer from the file's byte `position` on. The file can be closed at once."""
        check_buffer(buffer)
        place = _files.descriptor_of(file), position
        return self._point(_keel.queue_copy_from_file(self, *place, buffer, 0, buffer.size))

    def copy_to_file(self, buffer: Buffer, file: int | IO[bytes], position: int = 0) -> Point:
        """Writes the buffer at the file's byte `position`. The file can be closed at once.

        Wait for the point to be sure of the file. The exit also waits for it.
        """
        check_buffer(buffer)
        place = _files.descriptor_of(file), position
        return self._point(_keel.queue_copy_to_file(self, *place, buffer, 0, buffer.size))

    def fill(self, buffer: Buffer, pattern: HostMemory) -> Point:
        """The pattern is an int for one byte, or 1, 2, 4, 8 or 16 bytes, such as a NumPy scalar."""
        return self._point(_keel.queue_fill(self, describe_fill(buffer, pattern)))

    def wait(self, point: Point) -> Point:
        """Holds later operations, but not the host, until a point of any signal is reached."""
        return self._point(_keel.queue_wait(self, point.signal, point.value))

    def signal(self, point: Point) -> Point:
        """Raises the point's signal to its value."""
        return self._point(_keel.queue_signal(self, point.signal, point.value))

    def call(self, function: Callable[[], object]) -> Point:
        """Runs a function on a Keel thread. An exception is printed, and aborts the queue."""
        if not callable(function):
            raise TypeError(f"{function!r} is not callable")
        timeline = self.timeline

        def run_host_function() -> None:
            host_function.timeline = timeline
            try:
                function()
            finally:
                host_function.timeline = None

        return self._point(_keel.queue_call(self, True, True, (run_host_function,)))

    def timestamp(self) -> Timestamp:
        place = array.array("Q", [0])
        value = _lifetimes.lend(
            place, self.timeline, _keel.queue_timestamp, self, _keel.address_of(place)
        )
        return Timestamp(self._point(value), place)

    def allocate(self, size: int, kind: MemoryKind = "device") -> Buffer:
        """Memory that this queue can use at once, and all else after its `last_point`."""
        return _keel.queue_allocate(self, {"size": size, "kind": kind_number(kind)})[0]

    def replay(self, graph: Graph) -> Point:
        if isinstance(graph, Graph):  # The extension refuses anything else.
            graph._check_complete()
        return self._point(_keel.queue_replay(self, graph))

    @contextmanager
    def capture(self) -> Iterator[Graph]:
        """Records what the block enqueues as a graph, and runs none of it.

        The graph is ready when the block ends. An exception discards it.
        """
        graph = Graph(self.device)
        graph._awaits_capture = True
        begun: list[None] = []
        ended: list[Graph] = []
        try:
            begun.extend(map(_keel.queue_begin_capture, [self]))  # In one step, as in `native`.
            yield graph
            ended.extend(map(_keel.queue_end_capture, [self]))
        finally:
            if begun and not ended:
                with suppress(InvalidArgumentError):  # An end that fails has discarded it.
                    _keel.queue_discard_capture(self)
        _keel.swap_graphs(graph, ended[0])
        graph._awaits_capture = False

    @property
    def captured_nodes(self) -> int | None:
        """The nodes captured so far, which is the number of the next. None outside a capture."""
        info = _keel.queue_capture_info(self)
        return int(info["node_count"]) if info["is_capturing"] else None

    def _refuse_in_capture(self, what: str) -> None:
        if self.captured_nodes is not None:
            raise UnsupportedError(
                f"{what} cannot be captured: captured work does not run until its graph is "
                "replayed. Do this before or after the capture."
            )

    def finish(self, timeout: float | None = None) -> None:
        """Waits for all that is enqueued."""
        refuse_deadlock(self.timeline, _NEVER, timeout)
        reached = _keel.queue_statistics(self)["last_point"]
        interruptibly(lambda limit: _keel.queue_finish(self, limit), timeout)
        _lifetimes.release_up_to(self.timeline, reached)

    def wait_for_room(self, timeout: float | None = None) -> None:
        """Waits, as enqueueing would, until fewer than `max_pending` operations are unfinished."""
        interruptibly(lambda limit: _keel.queue_wait_for_room(self, limit), timeout)

    def cancel(self) -> None:
        _keel.queue_cancel(self)

    def statistics(self) -> QueueStatistics:
        return QueueStatistics(**_keel.queue_statistics(self))

    @contextmanager
    def native(self, timeout: float | None = None) -> Iterator[int]:
        """Lends the vendor's stream. What is put on it runs between earlier and later work."""
        refuse_deadlock(self.timeline, _NEVER, timeout)
        lent: list[dict[str, Any]] = []

        def begin(limit: int) -> None:
            # `map` makes the call and stores its result with no Python code in between, so Ctrl-C
            # cannot leave the stream lent without our knowing.
            lent.extend(map(_keel.queue_begin_native, [self], [limit]))

        try:
            interruptibly(begin, timeout)
            yield lent[0]["handles"][0]
        finally:
            if lent:
                _keel.queue_end_native(self)

    def wait_native(self, event: int, value: int = 0) -> Point:
        return self._point(_keel.queue_wait_native(self, event, value))

    def signal_native(self, event: int, value: int = 0) -> Point:
        return self._point(_keel.queue_signal_native(self, event, value))

    def __repr__(self) -> str:
        return f"<keel.Queue on {self.device.id}>"
