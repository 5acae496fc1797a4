"""Instances and devices, from which all else is made."""

from __future__ import annotations

import array
import enum
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, final

from . import _keel
from ._blocking import in_background, nanoseconds
from ._buffers import Buffer, MemoryKind, Pool, host_bytes, kind_number
from ._handles import UNKNOWN, CodeSource, HostMemory, describe_code, wraps
from ._modules import Module
from ._queues import Queue

_TEXT, _CAPABILITY = 1, 4


class Capability(enum.IntEnum):
    ABSENT = 0
    EMULATED = 1
    NATIVE = 2


def _value_of(entry: dict[str, Any]) -> Any:
    if entry["type"] == _CAPABILITY:
        return Capability(entry["number"])
    if entry["type"] == _TEXT:
        return entry["text"]
    return None if entry["number"] == UNKNOWN else entry["number"]


@final
@wraps("device")
class Device(_keel.Handle):
    """One GPU or CPU as one driver sees it. `device["name"]` gives a property."""

    @property
    def id(self) -> str:
        return _keel.device_id(self)

    def __getitem__(self, key: str) -> Any:
        return _value_of(_keel.device_property(self, key))

    def properties(self) -> dict[str, Any]:
        count = _keel.device_property_count(self)
        entries = (_keel.device_property_at(self, index) for index in range(count))
        return {entry["key"]: _value_of(entry) for entry in entries}

    def capability(self, key: str) -> Capability:
        return Capability(_keel.device_capability(self, key))

    def reaches(self, peer: Device) -> bool:
        """Whether this device's copies use the peer's memory directly, and not through the host."""
        return bool(_keel.device_reaches(self, peer))

    def processes(self) -> dict[int, int | None]:
        """The id of each process that uses the GPU, and the bytes that it holds if that is told."""
        room, count = 0, 64
        while count > room:
            room = count
            ids, sizes = array.array("I", [0]) * room, array.array("Q", [0]) * room
            count = _keel.device_processes(
                self, _keel.address_of(ids), _keel.address_of(sizes), room
            )
        return {ids[at]: None if sizes[at] == UNKNOWN else sizes[at] for at in range(count)}

    def allocate(
        self,
        size: int,
        kind: MemoryKind = "device",
        *,
        pooled: bool = True,
        exportable: bool = False,
        growable: bool = False,
    ) -> Buffer:
        flags = (not pooled) | exportable << 1 | growable << 2
        return _keel.buffer_allocate(
            self, {"size": size, "kind": kind_number(kind), "flags": flags}
        )

    def register(self, memory: HostMemory) -> Buffer:
        """Pins writable host memory in place, and keeps it alive for as long as it is used."""
        view = host_bytes(memory, writable=True)
        return _keel.buffer_register(self, _keel.address_of(view), view.nbytes, True, (view,))

    def pool(self, kind: MemoryKind = "device") -> Pool:
        return Pool(self, kind)

    def load(self, code: CodeSource, options: str | None = None) -> Module:
        """Loads a code object or source, given as bytes, as text or by a path object."""
        return _keel.module_load(self, {**describe_code(code), "options": options})

    def queue(
        self,
        *,
        priority: int = 0,
        max_pending: int = 0,
        blocking: bool = True,
        batched: bool = True,
    ) -> Queue:
        """Makes a new queue."""
        flags = (not blocking) | (not batched) << 1
        return _keel.queue_create(
            self, {"flags": flags, "priority": priority, "max_pending": max_pending}
        )

    def native(self) -> tuple[int, ...]:
        """The vendor's handles, as in keel/native.h."""
        return tuple(_keel.device_native(self)["handles"])

    def import_buffer(
        self, handles: Sequence[int], size: int, *, offset: int = 0, owner: object = None
    ) -> Buffer:
        """Borrows another library's memory, and keeps `owner` alive for as long as it is used."""
        return _keel.buffer_import(
            self, {"handles": handles, "offset": offset}, size, True, (owner,)
        )

    def import_queue(self, stream: int) -> Queue:
        return _keel.queue_import(self, {"handles": [stream]})

    def __repr__(self) -> str:
        return f"<keel.Device {self.id}: {self['name']}>"


@dataclass(frozen=True)
class Driver:
    name: str
    available: bool
    reason: str  # Why it is not, or why it left a device out.


@final
@wraps("instance")
class Instance(_keel.Handle):
    """Starts drivers and finds devices. `keel.device` and `keel.devices` use a default one."""

    def __new__(cls, drivers: str | Sequence[str] | None = None) -> Instance:
        names = drivers if drivers is None or isinstance(drivers, str) else ",".join(drivers)
        return _keel.instance_create({"drivers": names})

    @staticmethod
    def from_native(driver: str, handles: Sequence[int]) -> Instance:
        """An instance whose one device works in the caller's context."""
        return _keel.instance_import(driver, {"handles": handles})

    def drivers(self) -> list[Driver]:
        count = _keel.instance_driver_count(self)
        found = (_keel.instance_driver(self, index) for index in range(count))
        return [Driver(info["name"], info["status"] == 0, info["reason"]) for info in found]

    def devices(self) -> list[Device]:
        count = _keel.instance_device_count(self)
        return [_keel.instance_device(self, index) for index in range(count)]

    def device(self, id: str | None = None) -> Device:
        """Finds "cuda:0", or the first of "cuda", or else that of KEEL_DEVICE, or the best."""
        return _keel.instance_find_device(self, id)

    def shutdown(self, timeout: float = 5) -> None:
        """Finishes the work, or cancels it after `timeout` seconds. Exiting without it is safe."""
        in_background(lambda: _keel.instance_shutdown(self, nanoseconds(timeout)))


class _Default:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # Guards the making of `instance`, which releases the GIL.
        self.instance: Instance | None = None


_default = _Default()
os.register_at_fork(after_in_child=lambda: _Default.__init__(_default))


def default_instance() -> Instance:
    with _default.lock:
        if _default.instance is None:
            _default.instance = Instance()
        return _default.instance


def drivers() -> list[Driver]:
    return default_instance().drivers()


def devices() -> list[Device]:
    return default_instance().devices()


def device(id: str | None = None) -> Device:
    """Finds "cuda:0", or the first of "cuda", or else that of KEEL_DEVICE, or the best."""
    return default_instance().device(id)
