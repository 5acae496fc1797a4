"""Keeps host memory alive for as long as a queue has borrowed it.

The extension records each loan under its point. A wait ends the loans that it covers. Each new
loan and each wait also looks at a few others, so that those which nobody waits for end too, at a
cost that does not grow with their number.
"""

import gc
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _keel
from ._errors import Error, TimedOutError

if TYPE_CHECKING:
    from ._queues import Queue
    from ._signals import Signal


def has_ended(signal: "Signal", value: int) -> bool:
    """Whether a point is reached or has failed."""
    try:
        _keel.signal_wait(signal, value, 0)
    except TimedOutError:
        return False
    except Error:
        pass
    return True


def lend(
    memory: object, enqueue: Callable[["Queue", Any], int], queue: "Queue", operation: object
) -> int:
    """Calls `enqueue`, a function of the extension, and holds `memory` until the point it gives."""
    collect(2)
    return _keel.lend(memory, queue.timeline, enqueue, queue, operation)


def collect(most_pending: int) -> None:
    """Ends loans, queue by queue, until this many have been found still running."""
    pending = None  # The point that was looked at last, if it is still running.
    for _ in range(_keel.loan_count()):
        point = _keel.oldest_loan(pending is not None)
        if point is None or point == pending or most_pending == 0:
            return
        if has_ended(*point):
            _keel.end_loans(*point)
            pending = None
        else:
            pending, most_pending = point, most_pending - 1


def settle(signal: "Signal", value: int) -> None:
    """Ends the loans that a reached point covers, whatever other queues still hold."""
    _keel.end_loans(signal, value)
    collect(2)


_reclaiming = threading.local()


def reclaim() -> None:
    # Asking after a loan whose queue has failed for want of memory leads back here.
    if getattr(_reclaiming, "now", False):
        return
    try:
        _reclaiming.now = True
        collect(_keel.loan_count())
        gc.collect()
    finally:
        _reclaiming.now = False
