"""What copies between files and buffers need on Python's side."""

import io
from typing import IO


def descriptor_of(file: int | IO[bytes]) -> int:
    if isinstance(file, int):
        return file
    inner = getattr(file, "file", file)  # A NamedTemporaryFile wraps the true one.
    # A compressed file has a descriptor too, but not of the bytes that it reads.
    if not isinstance(getattr(inner, "raw", inner), io.FileIO):
        raise TypeError(f"expected a descriptor or a plain binary file, not {type(file)}")
    file.flush()
    return file.fileno()
