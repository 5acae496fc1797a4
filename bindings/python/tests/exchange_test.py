"""DLPack with NumPy. cuda_libraries_test.py has the GPU libraries."""

import threading
import weakref

import keel
import keel.array as ka
import numpy as np
import pytest


def test_numpy_shares_pinned_arrays_after_their_work(device):
    array = ka.zeros((4, 6), "i4", device=device, memory="pinned")
    gate = keel.Signal()
    array.queue.wait(gate.at(1))
    array[1].fill(5)
    threading.Timer(0.05, gate.raise_to, [1]).start()
    host = np.from_dlpack(array[1::-1, ::2])
    assert host.tolist() == [[5, 5, 5], [0, 0, 0]]
    assert np.shares_memory(host, np.from_dlpack(array))
    assert not np.shares_memory(host, np.from_dlpack(array, copy=True))


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "i8", "f8", "c8"])
def test_types_and_odd_shapes_survive_both_ways(device, dtype):
    for shape in (), (0, 3), (2, 3):
        host = np.arange(np.prod(shape)).astype(dtype).reshape(shape)
        array = ka.from_dlpack(host, device=device)
        np.testing.assert_array_equal(np.from_dlpack(array, device="cpu"), host, strict=True)


def test_device_memory_reaches_the_host_only_as_a_copy(device):
    array = ka.asarray([1, 2], device=device)
    assert np.from_dlpack(array, device="cpu").tolist() == [1, 2]
    with pytest.raises(BufferError, match="is on the DLPack device"):
        np.from_dlpack(array, device="cpu", copy=False)
    assert hasattr(array, "__cuda_array_interface__") == (device["driver"] == "cuda")


def test_numpy_memory_is_used_in_place_and_freed_once_unused(device):
    host, freed = np.zeros((4, 4), "u4"), threading.Event()
    if not device.capability("registered_in_kernels"):
        with pytest.raises(BufferError, match="would need a copy"):
            ka.from_dlpack(host, device=device, copy=False)
        return
    weakref.finalize(host, freed.set)
    array = ka.from_dlpack(host[::-2, 1:3], device=device, copy=False)
    array[0] = 7
    array.queue.finish()
    assert host.tolist() == [[0] * 4] * 3 + [[0, 7, 7, 0]]
    del host
    assert not freed.is_set()
    del array
    assert freed.wait(30)


def test_read_only_stays_read_only(device):
    host = np.broadcast_to(np.int32(3), (2, 2))
    assert ka.from_dlpack(host, device=device).tolist() == [[3, 3], [3, 3]]
    with pytest.raises(BufferError, match="would need a copy"):
        ka.from_dlpack(host, device=device, copy=False)
    array = ka.broadcast_to(ka.ones(2, device=device, memory="pinned"), (3, 2))
    assert not np.from_dlpack(array).flags.writeable
    with pytest.raises(BufferError, match="needs DLPack 1.0"):
        array.__dlpack__()


@pytest.mark.parametrize("version", [None, (1, 0)])
@pytest.mark.parametrize("consumed", [False, True])
def test_a_capsule_holds_the_memory_until_it_or_its_consumer_dies(device, version, consumed):
    array = ka.ones((2, 3), "f4", device=device, memory="pinned")
    alive, holder = weakref.ref(array.buffer), array.T.__dlpack__(max_version=version)
    del array
    if consumed:
        capsule = holder
        holder, *tensor = keel._keel.dlpack_import(capsule)
        assert tensor[1:] == [(1, 0), (2, 32, 1), (3, 2), (1, 3), 0]
        with pytest.raises(BufferError, match="not an unused DLPack capsule"):
            keel._keel.dlpack_import(capsule)
        del capsule
    assert alive() is not None
    del holder
    assert alive() is None


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_mapped_file_is_pinned_or_copied(device, tmp_path, mode):
    np.arange(5000, dtype="i4").tofile(tmp_path / "file")
    mapped = np.memmap(tmp_path / "file", "i4", mode)
    assert ka.from_dlpack(mapped[1000:1003], device=device).tolist() == [1000, 1001, 1002]
