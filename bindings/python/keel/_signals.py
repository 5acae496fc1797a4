"""Signals, points, and the ways to wait for them.

A point is a value on a signal. A thread can block until it is reached, and a coroutine can await
it. Every successful wait also releases the host memory that the finished work had borrowed.
"""

from __future__ import annotations

import array
import itertools
import threading
import weakref
from collections.abc import Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, final

from . import _keel, _lifetimes
from ._blocking import interruptibly
from ._errors import AbortedError, Error, InvalidArgumentError, TimedOutError
from ._handles import wraps

if TYPE_CHECKING:
    import asyncio


class _HostFunction(threading.local):
    timeline: Signal | None = None  # Of the queue whose host function this thread is running.


host_function = _HostFunction()


def refuse_deadlock(signal: Signal, value: int, timeout: float | None) -> None:
    """Raises if a host function would wait for ever for later work of its own queue."""
    held = host_function.timeline
    if held is not None and signal == held and timeout is None and not held.at(value).done:
        raise InvalidArgumentError(
            "a host function cannot wait for its own queue, which is waiting for it. "
            "Copy to the host before queue.call, or use another queue."
        )


@final
@wraps("signal")
class Signal(_keel.Handle):
    """A 64-bit value that only rises, or else fails for good."""

    def __new__(cls, value: int = 0) -> Signal:
        return _keel.signal_create(value)

    @property
    def value(self) -> int:
        return _keel.signal_read(self)

    def at(self, value: int) -> Point:
        return Point(self, value)

    def raise_to(self, value: int) -> None:
        _keel.signal_raise(self, value)

    def fail(self, error: Error | str) -> None:
        """Makes all points that are not yet reached raise this error, or an AbortedError."""
        status = error.status if isinstance(error, Error) else 0
        _keel.signal_fail(self, status or AbortedError.status, str(error))


@final
@dataclass(frozen=True, slots=True)
class Point:
    """Reached once a signal is at or above a value. It can be awaited in asyncio."""

    signal: Signal
    value: int

    @property
    def done(self) -> bool:
        """Whether it is reached or has failed."""
        return _lifetimes.has_ended(self.signal, self.value)

    def wait(self, timeout: float | None = None) -> None:
        """Waits for at most `timeout` seconds, and raises the signal's failure."""
        refuse_deadlock(self.signal, self.value, timeout)
        interruptibly(lambda limit: _keel.signal_wait(self.signal, self.value, limit), timeout)
        _lifetimes.release_up_to(self.signal, self.value)

    def __await__(self) -> Generator[Any, None, None]:
        return _until_reached(self).__await__()


def wait_while_advancing(point: Point, patience: float) -> None:
    """Waits until the point is reached, or its signal stands still for `patience` seconds."""
    reached = -1
    while reached < (reached := point.signal.value):
        with suppress(TimedOutError):
            point.wait(patience)
            return


def _columns(points: Iterable[Point]) -> tuple[int, list[Signal], list[int]]:
    listed = list(points)
    return len(listed), [point.signal for point in listed], [point.value for point in listed]


def wait_all(points: Iterable[Point], timeout: float | None = None) -> None:
    columns = _columns(points)
    highest = dict(sorted(zip(*columns[1:], strict=True), key=lambda pair: pair[1]))
    for signal, value in highest.items():
        refuse_deadlock(signal, value, timeout)
    interruptibly(lambda limit: _keel.signal_wait_all(*columns, limit), timeout)
    for signal, value in highest.items():
        _lifetimes.release_up_to(signal, value)


def wait_any(points: Iterable[Point], timeout: float | None = None) -> int:
    """Gives the lowest index whose point is reached, or raises that point's failure."""
    columns = _columns(points)
    index = interruptibly(lambda limit: _keel.signal_wait_any(*columns, limit), timeout)
    _lifetimes.release_up_to(columns[1][index], columns[2][index])
    return index


@final
@wraps("waiter")
class Waiter(_keel.Handle):
    """Brings points into any event loop: it is readable while there are tags to take."""

    _tags = itertools.count()

    def __new__(cls) -> Waiter:
        return _keel.waiter_create()

    def fileno(self) -> int:
        return _keel.waiter_descriptor(self)

    def arm(self, point: Point) -> int:
        """Gives a tag, which becomes ready once the point is reached or has failed."""
        tag = next(self._tags)
        _keel.waiter_arm(self, point.signal, point.value, tag)
        return tag

    def cancel(self, tag: int) -> None:
        _keel.waiter_cancel(self, tag)

    def take(self, most: int = 256) -> list[int]:
        tags = array.array("Q", [0]) * most
        return tags[: _keel.waiter_take(self, _keel.address_of(tags), most)].tolist()


class _LoopWatch:
    """The points that one asyncio loop is awaiting.

    They all share one Waiter, whose descriptor the loop polls, so awaiting needs no thread and only
    one descriptor. A watch exists only while its loop awaits some point.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop  # Keeps the loop alive, so that no other loop can get its id.
        self.waiter = Waiter()
        self.futures: dict[int, asyncio.Future[None]] = {}

    def wake(self) -> None:
        for tag in self.waiter.take():
            future = self.futures.pop(tag)
            if not future.done():
                future.set_result(None)


# Keyed by the id of the loop. The loop's reader callback is what keeps a watch alive, so the watch
# and its descriptor are freed even if the loop is closed in the middle of an await.
_watches: weakref.WeakValueDictionary[int, _LoopWatch] = weakref.WeakValueDictionary()


async def _until_reached(point: Point) -> None:
    import asyncio  # It is slow to import, and most programs never await a point.

    if not point.done:
        loop = asyncio.get_running_loop()
        watch = _watches.get(id(loop)) or _LoopWatch(loop)
        tag = watch.waiter.arm(point)
        if not watch.futures:
            _watches[id(loop)] = watch
            loop.add_reader(watch.waiter, watch.wake)
        watch.futures[tag] = loop.create_future()
        try:
            await watch.futures[tag]
        finally:
            if watch.futures.pop(tag, None) is not None:
                watch.waiter.cancel(tag)
            if not watch.futures and _watches.get(id(loop)) is watch:
                del _watches[id(loop)]
                loop.remove_reader(watch.waiter)
    # This returns at once. A timeout of 0 would count as a poll, and the exit would then print a
    # copy's failure a second time.
    point.wait()
