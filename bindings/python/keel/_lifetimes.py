"""Keeps host memory alive for as long as a queue has borrowed it.

A queued copy may use a Python object's memory after the program has dropped the object. So the
extension holds a reference to it, called a loan, under the point at which the operation ends.

A successful wait releases the loans up to its point. Nobody may ever wait for some points, so each
wait and each new loan also polls a few other loans. That costs the same however many are open.

This module needs nothing of a signal or a queue but its handle.
"""

import gc
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from . import _keel
from ._errors import Error, TimedOutError

QueueHandle = TypeVar("QueueHandle", bound=_keel.Handle)

# A routine poll stops once it has found this many loans whose work is still running.
_POLL_LIMIT = 2


def has_ended(signal: _keel.Handle, value: int) -> bool:
    """Whether a point is reached or has failed."""
    try:
        _keel.signal_wait(signal, value, 0)
    except TimedOutError:
        return False
    except Error:
        pass
    return True


def lend(
    memory: object,
    timeline: _keel.Handle,
    enqueue: Callable[[QueueHandle, Any], int],
    queue: QueueHandle,
    operation: object,
) -> int:
    """Calls `enqueue`, a function of the extension, and holds `memory` until the point it gives."""
    _release_finished(_POLL_LIMIT)
    return _keel.lend(memory, timeline, enqueue, queue, operation)


def _release_finished(most_pending: int) -> None:
    """Releases finished loans, queue by queue, until this many have been found still running."""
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


def release_up_to(signal: _keel.Handle, value: int) -> None:
    """Releases every loan up to a point that has been reached, and polls a few others."""
    _keel.end_loans(signal, value)
    _release_finished(_POLL_LIMIT)


_reclaiming = threading.local()


def reclaim() -> None:
    """Frees all that can be freed. The extension calls this before it retries an allocation."""
    # Polling a queue that has failed with OutOfMemoryError would call this function again.
    if getattr(_reclaiming, "now", False):
        return
    try:
        _reclaiming.now = True
        _release_finished(_keel.loan_count())
        gc.collect()
    finally:
        _reclaiming.now = False
