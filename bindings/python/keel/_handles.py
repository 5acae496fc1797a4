"""What the classes that wrap C handles share."""

import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

from . import _keel
from ._errors import InvalidArgumentError

Class = TypeVar("Class", bound=type)

# Anything with the buffer protocol, for which Python 3.11 has no type.
HostMemory = Any
# Text is source code. A file is named by a path object.
CodeSource = bytes | bytearray | memoryview | str | os.PathLike[str]

UNKNOWN = 2**64 - 1


def wraps(kind: str) -> Callable[[Class], Class]:
    """Makes the extension give this class for keel_KIND_t."""

    def register(cls: Class) -> Class:
        _keel.set_class(kind, cls)
        return cls

    return register


def set_label(handle: _keel.Handle, label: str) -> None:
    """Names an object in the reports of KEEL_DEBUG, and a queue in the trace of KEEL_TRACE."""
    _keel.set_label(handle.handle, label)


def known(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: None if value == UNKNOWN else value for name, value in fields.items()}


def describe_code(code: CodeSource) -> dict[str, Any]:
    if isinstance(code, os.PathLike):
        return {"path": os.fsdecode(code)}
    if isinstance(code, str) and re.fullmatch(r"[\w./~+-]+", code):
        raise InvalidArgumentError(f"{code!r} is not source. For a file, give a pathlib.Path.")
    data = code.encode() if isinstance(code, str) else memoryview(code).tobytes()
    return {"bytes": data, "size": len(data)}
