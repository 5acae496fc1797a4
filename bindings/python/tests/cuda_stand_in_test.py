"""Streams and pinning on the stand-in for libcuda. cuda_libraries_test.py has the real thing."""

import ctypes
import sys
import threading
import time
from types import SimpleNamespace

import keel
import keel.array as ka
import numpy as np
import pytest
from keel.array import _held_buffers, _libcuda, _streams
from polling import eventually

DEVICE = keel.device("cuda:0")
SIZE = 1 << 16


def cuda(name: str, *arguments: object) -> None:
    with _libcuda._in_context_of(DEVICE):
        _libcuda._call(name, *arguments)


def new_stream() -> int:
    stream = ctypes.c_void_p()
    cuda("cuStreamCreateWithPriority", ctypes.byref(stream), 1, 0)
    return stream.value or 0


def used_bytes() -> int:
    ka.queue(DEVICE).finish()
    return DEVICE.pool().statistics().used_bytes


@pytest.fixture(autouse=True)
def legacy_stream(monkeypatch: pytest.MonkeyPatch) -> None:
    """The stand-in has no default stream, so an ordinary one plays it."""
    monkeypatch.setattr(_streams, "LEGACY", new_stream())


@pytest.fixture
def cupys_stream(monkeypatch: pytest.MonkeyPatch) -> int:
    current = SimpleNamespace(ptr=new_stream())
    module = SimpleNamespace(get_current_stream=lambda _: current, ExternalStream=int)
    monkeypatch.setitem(sys.modules, "cupy.cuda", module)
    return current.ptr


@pytest.mark.parametrize("protocol", ["dlpack", "interface"])
def test_memory_is_held_until_the_consumers_stream_has_passed(
    protocol: str, cupys_stream: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    gate, point_after = keel.Signal(), _streams.point_after
    monkeypatch.setattr(
        _streams,
        "point_after",
        lambda device, it: gate.at(1) if it == cupys_stream else point_after(device, it),
    )
    array = ka.empty(SIZE, "u1", device=DEVICE)
    if protocol == "dlpack":
        array.__dlpack__(stream=cupys_stream)
    else:
        assert array.__cuda_array_interface__["shape"] == (SIZE,)
    del array
    time.sleep(0.05)
    assert used_bytes() == SIZE
    gate.raise_to(1)
    assert eventually(lambda: used_bytes() == 0)


def test_a_stream_of_no_known_owner_is_not_used_again(monkeypatch: pytest.MonkeyPatch) -> None:
    idle, wait, stream = threading.Event(), _libcuda.wait_for_all_streams, new_stream()
    monkeypatch.setattr(_libcuda, "wait_for_all_streams", lambda it: idle.wait() and wait(it))
    capsule = ka.empty(SIZE, "u1", device=DEVICE).__dlpack__(stream=stream)
    asked: list[int] = []
    monkeypatch.setattr(_streams, "point_after", lambda _, it: asked.append(it))
    del capsule
    time.sleep(0.05)
    assert (asked, used_bytes()) == ([], SIZE)
    idle.set()
    assert eventually(lambda: used_bytes() == 0)


def test_waits_for_the_whole_device_are_gathered_until_memory_runs_out(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    waits: list[keel.Device] = []
    monkeypatch.setattr(_libcuda, "wait_for_all_streams", waits.append)
    monkeypatch.setattr(_held_buffers._holder, "_pause_ends", time.monotonic() + 600)
    stream, pool = new_stream(), DEVICE.pool()
    pool.trim()
    for _ in range(8):
        ka.empty(4 << 20, "u1", device=DEVICE).__dlpack__(stream=stream)
    assert (waits, used_bytes()) == ([], 32 << 20)
    pool.set_limit(pool.statistics().held_bytes)
    try:
        ka.empty(30 << 20, "u1", device=DEVICE)
    finally:
        pool.set_limit(None)
    assert waits == [DEVICE]


def test_an_exchange_leaves_a_capture_whole(cupys_stream: int) -> None:
    earlier = ka.empty(SIZE, "u1", device=DEVICE).__dlpack__(stream=cupys_stream)
    cuda("cuStreamBeginCapture", ctypes.c_void_p(cupys_stream), 0)
    ka.empty(SIZE, "u1", device=DEVICE).__dlpack__(stream=cupys_stream)
    del earlier
    with pytest.raises(BufferError, match="being captured"):
        ka.from_dlpack(SimpleNamespace(__dlpack_device__=lambda: (2, 0)))
    ka.empty(0, device=DEVICE)
    assert used_bytes() == 2 * SIZE
    cuda("cuStreamEndCapture", ctypes.c_void_p(cupys_stream), ctypes.byref(ctypes.c_void_p()))
    ka.empty(0, device=DEVICE)
    assert eventually(lambda: used_bytes() == 0)


def test_the_cuda_array_interface_takes_the_gpu_that_has_the_memory(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    buffer = keel.device("cuda:1").allocate(8)
    monkeypatch.setattr(_libcuda, "ordinal_of", {buffer.device_address: 1}.get)
    data = buffer.device_address, False
    interface = {"version": 3, "shape": (2,), "typestr": "<f4", "data": data, "stream": None}
    assert ka.asarray(SimpleNamespace(__cuda_array_interface__=interface)).device.id == "cuda:1"


def test_a_slice_is_shared_and_its_whole_array_can_still_be_copied() -> None:
    whole = np.arange(SIZE, dtype="u4")
    part = ka.from_dlpack(whole[100:200], device=DEVICE)
    whole[100] = 7
    assert part[:2].tolist() == [7, 101]
    target, stream = DEVICE.allocate(whole.nbytes), ctypes.c_void_p(new_stream())
    ends = target.device_address or 0, whole.ctypes.data, whole.nbytes
    cuda("cuMemcpyAsync", *map(ctypes.c_uint64, ends), stream)


def test_memory_of_an_unknown_allocation_is_copied() -> None:
    whole = np.arange(SIZE, dtype="u4")
    hidden = np.from_dlpack(whole)[100:200]
    part = ka.from_dlpack(hidden, device=DEVICE)
    whole[100] = 7
    assert part[:2].tolist() == [100, 101]
    with pytest.raises(BufferError, match="part of a larger array"):
        ka.from_dlpack(hidden, device=DEVICE, copy=False)


def test_a_growable_buffer_has_memory_where_it_is_committed() -> None:
    queue = DEVICE.queue()
    cache = DEVICE.allocate(1 << 36, growable=True)
    gate = keel.Signal()
    queue.wait(gate.at(1))
    queue.copy(b"abcdefgh", cache[-8:].commit())
    cache[-4:].decommit()
    with pytest.raises(keel.InvalidArgumentError, match="not committed"):
        queue.copy(b"abcdefgh", cache[-8:])
    result = DEVICE.allocate(4, "pinned")
    queue.copy(cache[-8:-4], result)
    before = DEVICE.pool().statistics().pending_bytes
    cache.decommit()
    assert DEVICE.pool().statistics().pending_bytes == before + DEVICE["growable_page_size"]
    gate.raise_to(1)
    queue.finish()
    assert bytes(result) == b"abcd"
