"""Blocking calls that Ctrl-C can interrupt.

Python runs its signal handlers only on the main thread, and only between calls into C. So the main
thread never blocks in Keel for long: it either repeats a wait with a short timeout, or hands the
call to another thread and waits for that thread in the same way.
"""

import math
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from ._errors import TimedOutError

Result = TypeVar("Result")

_FOREVER = 2**64 - 1
_SLICE_SECONDS = 0.05


def nanoseconds(seconds: float | None) -> int:
    return _FOREVER if seconds is None or seconds >= 1e10 else max(0, round(seconds * 1e9))


def interruptibly(wait: Callable[[int], Result], timeout: float | None) -> Result:
    """Calls `wait` with a limit in nanoseconds, until it returns or `timeout` has passed."""
    if threading.current_thread() is threading.main_thread():
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while timeout is None or timeout > _SLICE_SECONDS:
            try:
                return wait(nanoseconds(_SLICE_SECONDS))
            except TimedOutError:
                timeout = deadline - time.monotonic()
    return wait(nanoseconds(timeout))


def in_background(function: Callable[[], None]) -> None:
    """Makes a call that cannot be repeated with short timeouts. After Ctrl-C it keeps running."""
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
