"""Signals, points, and the ways to wait for them."""

from __future__ import annotations

import array
import itertools
import math
import threading
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, final

from . import _keel, _lifetimes
from ._errors import AbortedError, Error, InvalidArgumentError, TimedOutError
from ._handles import wraps

Result = TypeVar("Result")

_FOREVER = 2**64 - 1
_SLICE_SECONDS = 0.05


def nanoseconds(seconds: float | None) -> int:
    return _FOREVER if seconds is None or seconds >= 1e10 else max(0, round(seconds * 1e9))


def interruptibly(wait: Callable[[int], Result], timeout: float | None) -> Result:
    """Waits in slices, between which Python runs its signal handlers."""
    if threading.current_thread() is threading.main_thread():
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while timeout is None or timeout > _SLICE_SECONDS:
            try:
                return wait(nanoseconds(_SLICE_SECONDS))
            except TimedOutError:
                timeout = deadline - time.monotonic()
    return wait(nanoseconds(timeout))


def in_background(function: Callable[[], None]) -> None:
    """Waits for a call that cannot be made in slices. After Ctrl-C the call goes on by itself."""
    if threading.current_thread() is not threading.main_thread():
        return function()
    failures: list[Exception] = []
    ended = threading.Lock()

    def run() -> None:
        try:
            function()
        except Exception as failure:
            failures.append(failure)
        finally:
            ended.release()

    ended.acquire()
    try:
        threading.Thread(target=run, daemon=True).start()
    except RuntimeError:  # The interpreter is exiting, or has no thread to give.
        run()
    while not ended.acquire(timeout=_SLICE_SECONDS):
        pass
    if failures:
        raise failures.pop()


class _HostFunction(threading.local):
    timeline: Signal | None = None  # Of the queue that this thread's host function holds up.


host_function = _HostFunction()


def refuse_deadlock(signal: Signal, value: int, timeout: float | None) -> None:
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
        _lifetimes.settle(self.signal, self.value)

    def __await__(self) -> Generator[Any, None, None]:
        from ._event_loop import until  # asyncio is slow to import.

        return until(self).__await__()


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
        _lifetimes.settle(signal, value)


def wait_any(points: Iterable[Point], timeout: float | None = None) -> int:
    """Gives the lowest index whose point is reached, or raises that point's failure."""
    columns = _columns(points)
    index = interruptibly(lambda limit: _keel.signal_wait_any(*columns, limit), timeout)
    _lifetimes.settle(columns[1][index], columns[2][index])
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
