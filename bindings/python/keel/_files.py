"""What copies between files and buffers need on Python's side.

The runtime finishes copies to files at the exit, but by then Python's callbacks can no longer run.
A copy may be behind one, so Python's own exit waits for those copies first.
"""

import io
import sys
from typing import IO

from ._errors import Error
from ._signals import Point, wait_while_advancing

# There is a limit because the copy may be behind a signal that nobody will raise any more.
PATIENCE_SECONDS = 60.0

_writes: set[Point] = set()  # The last copy to a file of each queue.


def descriptor_of(file: int | IO[bytes]) -> int:
    if isinstance(file, int):
        return file
    inner = getattr(file, "file", file)  # A NamedTemporaryFile wraps the true one.
    # A compressed file has a descriptor too, but not of the bytes that it reads.
    if not isinstance(getattr(inner, "raw", inner), io.FileIO):
        raise TypeError(f"expected a descriptor or a plain binary file, not {type(file)}")
    file.flush()
    return file.fileno()


def track_write(point: Point) -> None:
    """Makes the exit wait for this point, and forgets those that it need not wait for."""
    for other in list(_writes):
        if other.value < point.value if other.signal == point.signal else other.done:
            _writes.discard(other)
    _writes.add(point)


def finish_writes() -> None:
    """Runs at exit. A copy whose queue stands still is left to the runtime."""
    unfinished = [point for point in list(_writes) if not point.done]
    _writes.clear()
    for point in unfinished:
        try:
            wait_while_advancing(point, PATIENCE_SECONDS)
        except Error as error:
            print(f"keel: a copy to a file has failed: {error}", file=sys.stderr)
