"""Describes launches, copies and fills to the extension, for queues and graphs alike."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from . import _keel
from ._buffers import Buffer, hint_for, host_bytes
from ._errors import InvalidArgumentError
from ._handles import HostMemory

Extent = int | Sequence[int]

_BUFFER, _LOCAL = 2, 3
_CLUSTER, _INDIRECT, _SERVICES = 1, 2, 3


@dataclass(frozen=True)
class Local:
    """An argument that gives a kernel's parameter this many bytes of local (shared) memory."""

    size: int

    @property
    def __keel_argument__(self) -> dict[str, Any]:
        return {"kind": _LOCAL, "size": self.size}


@dataclass(frozen=True)
class Binding:
    """An argument for one Vulkan binding, wherever it stands in the list."""

    buffer: Buffer
    binding: int
    set: int = 0

    @property
    def __keel_argument__(self) -> dict[str, Any]:
        return {"kind": _BUFFER, "flags": 1, **vars(self)}


class LaunchOptions(TypedDict, total=False):
    local_bytes: int  # Dynamic local memory.
    packed: HostMemory  # The argument block as the kernel reads it.
    uses: Sequence[Buffer]  # Those that the kernel reaches through stored addresses.
    cooperative: bool
    cluster: Extent
    grid_from: Buffer  # Three uint32, read when the launch's turn comes.
    on_print: Callable[[str], object]
    on_call: Callable[[int, int, int, int], int]  # Answers keel_call_host.


class CopyOptions(TypedDict, total=False):
    extent: Extent  # Bytes in a row, rows and slices. By default the whole of the source.
    source_pitch: Extent  # Bytes from one row to the next, and from one slice to the next.
    target_pitch: Extent


def _check_names(options: LaunchOptions | CopyOptions, kind: type) -> None:
    for name in options.keys() - kind.__annotations__.keys():
        raise TypeError(f"there is no option {name!r}: give {', '.join(kind.__annotations__)}")


def _listed(extent: Extent) -> list[int]:
    """Python's own integers, which cannot overflow."""
    return [*map(operator.index, extent if isinstance(extent, Sequence) else [extent])]


def describe_launch(call: tuple[object, ...], options: LaunchOptions) -> dict[str, Any]:
    _check_names(options, LaunchOptions)
    extensions: dict[int, dict[str, Any]] = {}
    uses = list(options.get("uses", ()))
    launch = {
        "call": call,
        "flags": bool(options.get("cooperative")),
        "local_bytes": options.get("local_bytes", 0),
        "indirect_buffers": uses,
        "indirect_count": len(uses),
        "extensions": extensions,
    }
    if "packed" in options:
        packed = memoryview(options["packed"]).tobytes()
        launch |= {"packed": packed, "packed_size": len(packed)}
    if "cluster" in options:
        size = _listed(options["cluster"])
        extensions[_CLUSTER] = {"size": size + [1] * (3 - len(size))}
    if "grid_from" in options:
        extensions[_INDIRECT] = {"buffer": options["grid_from"]}
    on_print, on_call = options.get("on_print"), options.get("on_call")
    for handler in on_print, on_call:
        if handler is not None and not callable(handler):
            raise TypeError(f"{handler!r} is not callable")
    if on_print is not None or on_call is not None:
        extensions[_SERVICES] = {
            "print": on_print is not None,
            "call": on_call is not None,
            "cleanup": True,
            "user_data": (on_print, on_call),
        }
    return launch


def _span(extent: list[int], pitch: list[int]) -> int:
    """The bytes from a box's first to its last."""
    row, rows, slices = [*extent, 1, 1][:3]
    row_pitch, slice_pitch = [*pitch, 0, 0][:2]
    row_pitch = row_pitch or row
    slice_pitch = slice_pitch or row_pitch * rows
    return row * rows * slices and row + (rows - 1) * row_pitch + (slices - 1) * slice_pitch


def describe_copy(
    source: Buffer | HostMemory, target: Buffer | HostMemory, options: CopyOptions
) -> tuple[dict[str, Any], list[memoryview]]:
    """Also gives the host memory that the copy borrows."""
    _check_names(options, CopyOptions)
    sides = {
        name: side if isinstance(side, Buffer) else host_bytes(side, writable=name == "target")
        for name, side in (("source", source), ("target", target))
    }
    sizes = {name: it.size if isinstance(it, Buffer) else it.nbytes for name, it in sides.items()}
    if "extent" not in options and sizes["source"] != sizes["target"]:
        raise InvalidArgumentError(
            "the source has {source} bytes and the target {target}. "
            "Slice one of them, or give the extent.".format(**sizes)
        )
    extent = _listed(options.get("extent", sizes["source"]))
    if not 1 <= len(extent) <= 3:
        raise InvalidArgumentError(f"the extent must have 1 to 3 dimensions, not {len(extent)}")
    copy: dict[str, Any] = {
        "extent": extent,
        "dimensions": len(extent),
        "source_pitch": _listed(options.get("source_pitch", ())),
        "target_pitch": _listed(options.get("target_pitch", ())),
    }
    borrowed = []
    for name, side in sides.items():
        if isinstance(side, Buffer):
            copy[name] = side
            continue
        if (span := _span(extent, copy[f"{name}_pitch"])) > side.nbytes:
            raise InvalidArgumentError(f"the copy spans {span} bytes of a {name} of {side.nbytes}")
        copy[f"{name}_memory"] = _keel.address_of(side)
        borrowed.append(side)
    return copy, borrowed


def check_buffer(buffer: Buffer) -> None:
    if not isinstance(buffer, Buffer):
        raise TypeError(f"expected a buffer, not {type(buffer)}{hint_for(buffer)}")


def describe_fill(buffer: Buffer, pattern: HostMemory) -> dict[str, Any]:
    check_buffer(buffer)
    if type(pattern) is int and 0 <= pattern <= 255:
        data = bytes([pattern])
    elif type(pattern) in (int, float, bool):
        raise InvalidArgumentError(
            f"the pattern {pattern} is no byte. Give it a type, such as numpy.float32({pattern})."
        )
    else:
        data = memoryview(pattern).tobytes()
    return {"buffer": buffer, "size": buffer.size, "pattern": data, "pattern_size": len(data)}
