"""Keeps host memory alive for as long as a queue has borrowed it."""

import atexit
import contextlib
import gc
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from . import _keel
from ._errors import Error, TimedOutError

if TYPE_CHECKING:
    from ._signals import Signal


class _Loan:
    __slots__ = ("memory", "timeline", "value")

    def __init__(self, memory: object, timeline: "Signal") -> None:
        self.memory = memory
        self.timeline = timeline
        self.value = 2**64 - 1


_loans: deque[_Loan] = deque()


def has_ended(signal: "Signal", value: int) -> bool:
    """Whether a point is reached or has failed."""
    try:
        _keel.signal_wait(signal, value, 0)
    except TimedOutError:
        return False
    except Error:
        pass
    return True


def lend(memory: object, timeline: "Signal", enqueue: Callable[[], int]) -> int:
    """Holds `memory` until the point that `enqueue` gives."""
    collect(2)
    # Recorded first, so that a KeyboardInterrupt can leak the memory but not free it.
    loan = _Loan(memory, timeline)
    _loans.append(loan)
    try:
        loan.value = enqueue()
    except (Error, OverflowError, TypeError, ValueError):
        loan.value, loan.memory = 0, None
        raise
    return loan.value


def collect(most_pending: int) -> None:
    """Ends loans, oldest first, until this many have been found still running."""
    for _ in range(len(_loans)):
        with contextlib.suppress(IndexError, ValueError):  # Another thread was quicker.
            loan = _loans[0]
            if has_ended(loan.timeline, loan.value):
                _loans.remove(loan)
                continue
            _loans.rotate(-1)
            most_pending -= 1
            if most_pending == 0:
                return


def settle(signal: "Signal", value: int) -> None:
    """Ends the loans that a reached point covers, whatever other queues still hold."""
    collect(2)
    for loan in _loans.copy():
        if loan.value <= value and loan.timeline == signal:
            loan.memory = None


_reclaiming = threading.local()


def reclaim() -> None:
    # Asking after a loan whose queue has failed for want of memory leads back here.
    if getattr(_reclaiming, "now", False):
        return
    try:
        _reclaiming.now = True
        collect(len(_loans))
        gc.collect()
    finally:
        _reclaiming.now = False


# Queues go on while the interpreter frees its objects.
atexit.register(_keel.keep_forever, _loans)
