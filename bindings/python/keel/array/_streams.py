"""Orders the arrays' work with other libraries' CUDA streams, and holds memory for those.

A consumer may drop an exported array while its own work on it is still queued. So when the last
reference goes, the memory is held until the streams that it was exported to have got that far.

That takes a call on each stream, and a call on a destroyed stream can crash. A stream is therefore
only used later if it is sure to live: a default stream, or one whose owner is at hand to be kept.
For any other, _held_buffers.py holds the memory until the whole device has got that far. That also
suits JAX, which computes on another stream than the one that it names. A stream that is being
captured into a graph is asked again when an array is next allocated.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections import deque
from collections.abc import Iterable

from .._buffers import Buffer
from .._devices import Device
from .._errors import Error, InvalidArgumentError
from .._queues import Queue
from .._signals import Point
from . import _held_buffers

LEGACY, PER_THREAD = 1, 2


def current_streams(device: Device) -> dict[int, object | None]:
    """The legacy stream, and those on which PyTorch and CuPy now work in this thread.

    Each comes with what keeps it alive, or with None if that is not the library.
    """
    streams: dict[int, object | None] = {}
    ordinal = device["cuda.ordinal"]
    torch, cupy = sys.modules.get("torch.cuda"), sys.modules.get("cupy.cuda")
    with contextlib.suppress(AttributeError):  # Another thread is still importing it.
        if torch and torch.is_initialized():
            stream = torch.current_stream(ordinal)
            # PyTorch never destroys its own. One that it borrows has its address as its id.
            streams[stream.cuda_stream] = stream if stream.stream_id != stream.cuda_stream else None
    with contextlib.suppress(AttributeError):
        if cupy:
            stream = cupy.get_current_stream(ordinal)
            if not isinstance(stream, cupy.ExternalStream):
                streams[stream.ptr] = stream
            streams.setdefault(stream.ptr, None)
    return {LEGACY: device, **{it: owner for it, owner in streams.items() if it > PER_THREAD}}


def checked(stream: int) -> int:
    """Each thread's default stream is ordered with the legacy one, which thus stands for it."""
    if stream <= 0:
        raise ValueError(f"{stream} is not a CUDA stream. The default streams are 1 and 2.")
    return LEGACY if stream == PER_THREAD else stream


def _bracket(foreign: Queue) -> Point:
    """Puts the queue's work on its stream, and gives a point for all that the stream has."""
    with foreign.native():
        pass
    return foreign.last_point


def point_after(device: Device, stream: int) -> Point:
    """Is reached when the work that is on the stream now has ended."""
    return _bracket(device.import_queue(stream))


def make_wait(stream: int, queue: Queue) -> None:
    """Holds the stream's later work until the queue's earlier work has ended."""
    try:
        foreign = queue.device.import_queue(stream)
    except InvalidArgumentError:  # It is being captured, or is another GPU's: the host waits.
        queue.finish()
        return
    foreign.wait(queue.last_point)
    _bracket(foreign)


class Loan:
    """Dies with the last array and the last consumer of a buffer, and then starts to hold it."""

    def __init__(self, buffer: Buffer) -> None:
        self._buffer = buffer
        self.streams: dict[int, object | None] = {LEGACY: buffer.device}

    def __del__(self) -> None:
        if sys.is_finalizing():
            return
        if any(owner is None for owner in self.streams.values()):
            _held_buffers.hold(self._buffer)
        elif not _hold_for(self._buffer, self.streams):
            behind_captures.append((self._buffer, self.streams))


behind_captures: deque[tuple[Buffer, dict[int, object | None]]] = deque()
os.register_at_fork(after_in_child=behind_captures.clear)


def _hold_for(buffer: Buffer, streams: Iterable[int]) -> bool:
    """False if a stream is being captured, and so cannot tell how far it is."""
    try:
        for stream in streams:
            buffer.retain_until(point_after(buffer.device, stream))
    except InvalidArgumentError:
        return False
    except Error:
        _held_buffers.hold(buffer)
    return True


def retry_after_captures() -> None:
    """For the program's own threads: another could run into the start of the next capture."""
    while behind_captures:
        try:
            loan = behind_captures.popleft()
        except IndexError:  # Another thread was quicker.
            return
        if not _hold_for(*loan):
            behind_captures.append(loan)
            return
