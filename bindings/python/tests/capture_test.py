"""`with queue.capture()`, for a queue's own operations and for array code."""

import keel
import keel.array as ka
import numpy as np
import pytest


def test_capture_takes_uploads_indirect_grids_and_printing(device, queue) -> None:
    source = r"""#include <keel/kernel.h>
        kernel void f(KEEL_SERVICES) { printf("x"); }"""
    kernel, grid, printed = device.load(source).kernel(), device.allocate(12), []
    with queue.capture() as graph:
        queue.copy(np.uint32([3, 1, 1]), grid)
        queue.launch(kernel, 1, 1, grid_from=grid, on_print=printed.append)
    queue.replay(graph)
    graph.copy(np.uint32([2, 1, 1]), grid, replace=0)
    queue.replay(graph).wait()
    assert printed == ["xxx", "xx"]


def test_captured_work_runs_only_when_replayed_and_can_be_replaced(queue: keel.Queue) -> None:
    source, target = queue.allocate(4), queue.allocate(4)
    before = queue.fill(target, 0)
    assert queue.captured_nodes is None
    with queue.capture() as graph:
        assert queue.fill(source, 1) == before
        assert queue.captured_nodes == 1
        queue.copy(source, target)
    assert queue.read(target) == bytes(4)
    queue.replay(graph)
    assert queue.read(target) == b"\1" * 4
    graph.fill(source, 2, replace=0)
    queue.replay(graph)
    assert queue.read(target) == b"\2" * 4


def test_what_blocks_is_refused_and_the_capture_goes_on(queue: keel.Queue) -> None:
    buffer = queue.allocate(4)
    with queue.capture() as graph:
        for refused in (
            lambda: queue.read(buffer),
            lambda: queue.write(buffer, b"abcd"),
            lambda: queue.call(print),
            queue.finish,
            queue.timestamp,
        ):
            with pytest.raises(keel.UnsupportedError, match="cannot be captured"):
                refused()
        with pytest.raises(keel.InvalidArgumentError, match="already capturing"), queue.capture():
            pass
        with pytest.raises(keel.InvalidArgumentError, match="once its `with` block has ended"):
            queue.replay(graph)
        queue.fill(buffer, 3)
    queue.replay(graph)
    assert queue.read(buffer) == b"\3" * 4


def test_an_exception_discards_the_capture_and_its_memory(queue: keel.Queue) -> None:
    pool = queue.device.pool()
    before = pool.statistics().used_bytes
    with pytest.raises(KeyError), queue.capture() as graph:
        queue.fill(queue.allocate(4 << 20), 1)
        raise KeyError
    assert pool.statistics().used_bytes <= before
    with pytest.raises(keel.InvalidArgumentError, match="without an error"):
        queue.replay(graph)
    buffer = queue.allocate(4)
    queue.fill(buffer, 5)
    assert queue.read(buffer) == b"\5" * 4


def test_a_cancel_fails_the_block(queue: keel.Queue) -> None:
    with pytest.raises(keel.CancelledError), queue.capture():
        queue.cancel()
    assert queue.captured_nodes is None


def test_array_code_gives_numpys_result_for_each_new_input(device: keel.Device) -> None:
    weights = np.arange(12, dtype=np.float32).reshape(4, 3)
    x = ka.zeros((2, 4), np.float32, device=device)
    with ka.queue(device).capture() as graph:
        bias = ka.asarray(np.float32([1, 2, 3]), device=device)
        bias += 1  # Each replay starts from the host's values again.
        result = ((x @ weights) + bias).max(axis=1)
        empty = ka.asarray(np.zeros((0, 2), np.float32), device=device)
    captured, weights[:] = weights.copy(), -1
    for scale in 1, -2:
        host = scale * np.arange(8, dtype=np.float32).reshape(2, 4)
        x[...] = host
        ka.queue(device).replay(graph)
        assert result.tolist() == (host @ captured + [2, 3, 4]).max(axis=1).tolist()
    assert empty.get().shape == (0, 2)


def test_many_axes_are_captured(device: keel.Device) -> None:
    host = np.arange(2**9, dtype=np.int32).reshape((2,) * 9)
    x = ka.asarray(host, device=device)
    with ka.queue(device).capture() as graph:
        result = x.T + x
    ka.queue(device).replay(graph)
    assert (result.get() == host.T + host).all()


def test_a_captured_loop_reuses_its_temporaries(device: keel.Device) -> None:
    x = start = ka.zeros(1 << 18, np.float32, device=device)
    before = device.pool().statistics().used_bytes
    with ka.queue(device).capture() as graph:
        for _ in range(20):
            x = x + 1 + 2
    assert device.pool().statistics().used_bytes < before + 4 * start.nbytes
    ka.queue(device).replay(graph)
    assert (x.get() == 60).all()


def test_arrays_refuse_to_leave_a_capture(device: keel.Device) -> None:
    x = ka.ones(3, np.float32, device=device)
    refusals = [x.get, lambda: bool(x[0]), lambda: ka.set_queue(device.queue())]
    refusals += [lambda it=it: x.to_device(it) for it in keel.devices() if it != device]
    with ka.queue(device).capture():
        for refused in refusals:
            with pytest.raises(keel.UnsupportedError, match="cannot be captured"):
                refused()
    assert x.tolist() == [1, 1, 1]
