"""Waits for what happens in the background, such as the release of exported memory."""

import time
from collections.abc import Callable


def eventually(condition: Callable[[], bool], timeout: float = 30) -> bool:
    """Whether the condition becomes true within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()
