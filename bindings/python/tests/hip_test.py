"""DLPack with AMD's HIP runtime, on simulated GPUs of which HIP sees only the second."""

import ctypes
import threading
import time

import keel
import keel.array as ka
import numpy as np
import pytest
from keel import _keel

ROCM, ROCM_HOST = 10, 11
COUNT = 1024
hip = ctypes.CDLL("libamdhip64.so.6")
Pointer = ctypes.c_void_p


def call(name, *arguments):
    assert getattr(hip, name)(*arguments) == 0, name


def made(name, *arguments):
    handle = Pointer()
    call(name, ctypes.byref(handle), *arguments)
    return handle


class HeldStream:
    """A stream whose work starts only when `release` is called."""

    def __init__(self):
        self.handle = made("hipStreamCreateWithFlags", 1)
        self.released = threading.Event()
        self._hold = ctypes.CFUNCTYPE(None, Pointer)(lambda _: self.released.wait(30))
        call("hipLaunchHostFunc", self.handle, self._hold, None)

    def release_soon(self):
        threading.Timer(0.2, self.released.set).start()

    def fill(self, address, value):
        call("hipMemsetD32Async", Pointer(address), value, ctypes.c_size_t(COUNT), self.handle)


class HipArray:
    """What a ROCm library would export."""

    def __init__(self, address, device_type, stream=None):
        self.address, self.device, self.stream = address, (device_type, 0), stream

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, max_version=None):
        if self.stream:
            event = made("hipEventCreate")
            call("hipEventRecord", event, self.stream.handle)
            call("hipStreamWaitEvent", Pointer(stream), event, 0)
        return _keel.dlpack_export(
            self, self.address, self.device, (0, 32), (COUNT,), (1,), 0, True
        )


def read(address):
    words = np.empty(COUNT, np.int32)
    call("hipMemcpy", Pointer(words.ctypes.data), Pointer(address), ctypes.c_size_t(4 * COUNT), 4)
    return words


def test_an_import_follows_the_producers_stream_and_shares_its_memory():
    address = made("hipMalloc", ctypes.c_size_t(4 * COUNT)).value
    stream = HeldStream()
    stream.fill(address, 20)
    stream.release_soon()
    array = ka.from_dlpack(HipArray(address, ROCM, stream), copy=False)
    assert stream.released.is_set()
    assert array.device.id == "hsa:1"
    array += 1
    array.queue.finish()
    assert (read(address) == 21).all()


def test_hips_pinned_memory_is_shared_too():
    address = made("hipHostMalloc", ctypes.c_size_t(4 * COUNT), 0).value
    host = np.ctypeslib.as_array((ctypes.c_int32 * COUNT).from_address(address))
    host[:] = 3
    array = ka.from_dlpack(HipArray(address, ROCM_HOST), copy=False)
    array *= 2
    array.queue.finish()
    assert (host == 6).all()


def test_an_export_has_hips_number_and_is_held_for_hips_work():
    device = keel.device("hsa:1")
    array = ka.full(COUNT, 7, np.int32, device=device)
    assert array.__dlpack_device__() == (ROCM, 0)
    stream = HeldStream()
    owner, address, *_ = _keel.dlpack_import(array.__dlpack__(stream=stream.handle.value))
    try:
        assert ctypes.c_int32.from_address(address).value == 7  # Through the large BAR.
        del array, owner
        time.sleep(0.05)
        later = [ka.full(COUNT, 1, np.int32, device=device) for _ in range(4)]
        later[-1].queue.finish()
        assert ctypes.c_int32.from_address(address).value == 7
    finally:
        stream.released.set()
        call("hipStreamSynchronize", stream.handle)


def test_a_gpu_that_hip_does_not_see_is_not_exported():
    with pytest.raises(BufferError, match="HIP does not see hsa:0"):
        ka.zeros(1, device="hsa:0").__dlpack__()


def test_memory_that_hip_cannot_copy_is_exported_only_as_a_copy():
    buffer = keel.device("hsa:1").allocate(4 * COUNT, growable=True)
    buffer.commit()
    array = ka.frombuffer(buffer, np.int32)
    array[...] = 9
    with pytest.raises(BufferError, match="its copies crash on growable memory"):
        array.__dlpack__()
    _owner, address, *_ = _keel.dlpack_import(array.__dlpack__(copy=True))
    assert (read(address) == 9).all()
