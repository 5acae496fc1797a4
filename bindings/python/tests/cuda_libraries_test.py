"""Keel with PyTorch, CuPy, JAX, Triton and Numba. Needs them all, and an NVIDIA GPU."""

import gc
import os
import subprocess
import threading
import time
import weakref
from types import SimpleNamespace

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import keel
import keel.array as ka
import numpy as np
import pytest
import torch
from guide_test import BLOCKS
from polling import eventually

COUNT = 1 << 20
# Long enough that work which is not ordered after it would overtake it.
SLOW = """extern "C" __global__ void slow(float* x, float value) {
  for (long long start = clock64(); clock64() - start < 200000000;) {}
  for (int i = threadIdx.x; i < 1 << 20; i += blockDim.x) x[i] = value;
}"""


@pytest.fixture(autouse=True)
def warm(monkeypatch):
    """A library's first use of a kernel can wait for the whole GPU, which would hide a race."""
    monkeypatch.setenv("KEEL_DEVICE", "cuda")
    torch.ones(COUNT, device="cuda").sum().item()
    cupy.ones(COUNT, "f4").sum().item()
    ka.ones(COUNT, "f4").sum().item()


def slowly_filled(value):
    array = ka.zeros(COUNT, "f4")
    kernel = array.device.load(SLOW).kernel()
    return array, array.queue.launch(kernel, 1, 256, array, value)


class InterfaceOnly:
    def __init__(self, array):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__


def unordered(array):
    data = array.buffer.device_address, False
    return {"version": 3, "shape": array.shape, "typestr": array.dtype.str, "data": data}


def cupy_stream(side):
    return cupy.cuda.Stream(non_blocking=True) if side else cupy.cuda.Stream.null


def torch_stream(side):
    return torch.cuda.stream(torch.cuda.Stream() if side else torch.cuda.default_stream())


@pytest.mark.parametrize("side", [False, True], ids=["default stream", "side stream"])
@pytest.mark.parametrize(
    ("library", "stream"), [(torch, torch_stream), (cupy, cupy_stream)], ids=["torch", "cupy"]
)
def test_a_consumer_waits_for_keel_on_the_gpu(library, stream, side):
    with stream(side):
        array, point = slowly_filled(3.0)
        shared = library.from_dlpack(array)
        assert not point.done
        assert shared.sum().item() == 3 * COUNT
        assert shared.__cuda_array_interface__["data"][0] == array.buffer.device_address


def test_the_race_is_real_without_a_stream():
    array, _ = slowly_filled(3.0)
    assert torch.from_dlpack(array.__dlpack__(stream=-1)).sum().item() != 3 * COUNT
    with pytest.raises(ValueError, match="0 is not a CUDA stream"):
        array.__dlpack__(stream=0)


@pytest.mark.parametrize("side", [False, True], ids=["default stream", "side stream"])
def test_keel_waits_for_torch_on_the_gpu(side):
    with torch_stream(side):
        tensor = torch.zeros(COUNT, device="cuda")
        torch.cuda._sleep(200_000_000)
        tensor.fill_(2)
        array = ka.from_dlpack(tensor)
        assert not torch.cuda.current_stream().query()
    assert array.sum().item() == 2 * COUNT
    assert array.buffer.device_address == tensor.data_ptr()


@pytest.mark.parametrize("side", [False, True], ids=["default stream", "side stream"])
@pytest.mark.parametrize("wrap", [lambda it: it, InterfaceOnly], ids=["dlpack", "interface"])
def test_keel_waits_for_cupy_on_the_gpu(wrap, side):
    with cupy_stream(side) as stream:
        source = cupy.zeros(COUNT, "f4")
        cupy.RawKernel(SLOW, "slow")((1,), (256,), (source, np.float32(2)))
        array = ka.asarray(wrap(source))
        assert not stream.done
        assert array.sum().item() == 2 * COUNT
    assert array.buffer.device_address == source.data.ptr


@pytest.mark.parametrize(
    "consume", [cupy.asarray, lambda it: torch.as_tensor(it, device="cuda")], ids=["cupy", "torch"]
)
def test_the_cuda_array_interface_is_ordered_after_keel(consume):
    array, _ = slowly_filled(5.0)
    shared = consume(InterfaceOnly(array))
    assert shared.sum().item() == 5 * COUNT
    shared[1] = 9
    torch.cuda.synchronize()
    assert array[:3].tolist() == [5, 9, 5]


def test_jax_both_ways():
    import jax.numpy as jnp

    jnp.ones(COUNT).sum().item()
    array, _ = slowly_filled(4.0)
    shared = jnp.from_dlpack(array)
    assert shared.sum().item() == 4 * COUNT
    assert shared.unsafe_buffer_pointer() == array.buffer.device_address
    doubled = shared * 2
    for source in doubled, InterfaceOnly(doubled):
        back = ka.asarray(source)
        assert back.sum().item() == 8 * COUNT
        assert back.buffer.device_address == doubled.unsafe_buffer_pointer()


def test_strides_types_and_empty_arrays():
    for dtype in "?", "i1", "f2", "f4", "i8":
        host = np.arange(24).astype(dtype).reshape(4, 6)
        for view in (lambda it: it.T[1::2], lambda it: it[:0], lambda it: it[1, 2, ...]):
            ours = view(ka.asarray(host))
            for library in torch, cupy:
                theirs = library.from_dlpack(ours)
                assert theirs.tolist() == view(host).tolist()
                np.testing.assert_array_equal(ka.from_dlpack(theirs).get(), view(host), strict=True)
    assert ka.asarray(InterfaceOnly(cupy.arange(5)[::-2])).tolist() == [4, 2, 0]
    with pytest.raises(BufferError, match="NumPy has no type"):
        ka.from_dlpack(torch.zeros(2, dtype=torch.bfloat16, device="cuda"))


def test_imported_memory_is_held_until_keel_has_finished_with_it():
    source, freed, gate = InterfaceOnly(cupy.ones(COUNT, "f4")), threading.Event(), keel.Signal()
    weakref.finalize(source, freed.set)
    array = ka.asarray(source)
    ka.queue().wait(gate.at(1))
    total = array.sum()
    del source, array
    held = not freed.wait(0.05)
    gate.raise_to(1)
    assert held
    assert total.item() == COUNT
    assert freed.wait(10)


def test_importing_does_not_wait_for_the_arrays_queue():
    gate, tensor = keel.Signal(), torch.ones(COUNT, device="cuda")
    ka.queue().wait(gate.at(1))
    raiser = threading.Timer(5, gate.raise_to, [1])
    raiser.start()
    total = ka.from_dlpack(tensor).sum()
    waited = gate.at(1).done
    raiser.cancel()
    gate.raise_to(1)
    assert (waited, total.item()) == (False, COUNT)


def test_exported_memory_is_not_reused_under_the_consumer():
    tensor = torch.from_dlpack(ka.ones(COUNT, "f4"))
    torch.cuda._sleep(400_000_000)
    total = tensor.sum()
    del tensor
    gc.collect()
    others = [ka.zeros(COUNT, "f4") for _ in range(8)]
    others[0].queue.finish()
    assert total.item() == COUNT


def test_cuda_events_order_both_ways():
    stream, event = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Event()
    array, _ = slowly_filled(3.0)
    array.queue.signal_native(event.ptr)
    with array.queue.native():
        stream.wait_event(event)
    with stream:
        shared = cupy.asarray(SimpleNamespace(__cuda_array_interface__=unordered(array)))
        assert shared.sum().item() == 3 * COUNT
        cupy.RawKernel(SLOW, "slow")((1,), (256,), (shared, np.float32(2)))
        event.record()
    array.queue.wait_native(event.ptr)
    assert array.sum().item() == 2 * COUNT


def test_variables_and_cooperative_launches():
    source = """__device__ int total;
        extern "C" __global__ void count() { atomicAdd(&total, gridDim.x); }"""
    module, queue = keel.device().load(source), ka.queue()
    queue.launch(module.kernel(), 4, 2, cooperative=True)
    clustered = bool(queue.device.capability("clusters"))
    queue.launch(module.kernel(), 6, 1, **({"cluster": 2} if clustered else {}))
    assert ka.frombuffer(module.variable("total"), "i4").item() == 4 * 2 * 4 + 6 * 6


def test_a_triton_cubin_runs():
    import triton
    import triton.language as tl

    globals()["tl"] = tl  # Triton looks names up there.

    @triton.jit
    def softmax(x, y, columns, BLOCK: tl.constexpr):
        at = tl.arange(0, BLOCK)
        row = tl.load(x + tl.program_id(0) * columns + at, mask=at < columns, other=-1e30)
        powers = tl.exp(row - tl.max(row, 0))
        tl.store(y + tl.program_id(0) * columns + at, powers / tl.sum(powers, 0), mask=at < columns)

    compiled = softmax.warmup(torch.float32, torch.float32, 1001, BLOCK=1024, grid=(1,))
    kernel = keel.device().load(compiled.asm["cubin"]).kernel("softmax")
    host = np.random.default_rng(0).random((7, 1001), "f4")
    x, y = ka.asarray(host), ka.zeros(host.shape, "f4")
    scratch = [x.device.allocate(0)] * (len(kernel.info.parameters) - 3)  # Triton's own pointers.
    x.queue.launch(
        kernel,
        7,
        32 * compiled.metadata.num_warps,
        x,
        y,
        1001,
        *scratch,
        local_bytes=compiled.metadata.shared,
    )
    np.testing.assert_allclose(y.get(), np.exp(host) / np.exp(host).sum(1, keepdims=True), 1e-5)


def test_numba_ptx_runs(monkeypatch):
    # Numba's CUDA target refers to names that NumPy has since removed.
    for old, new in ("row_stack", np.vstack), ("trapz", np.trapezoid), ("in1d", np.isin):
        monkeypatch.setitem(vars(np), old, vars(np).get(old, lambda *given, new=new: new(*given)))
    from numba import cuda, types

    def scale(x, factor, count):
        i = cuda.grid(1)
        if i < count:
            x[i] *= factor

    signature = types.void(types.CPointer(types.float32), types.float32, types.int32)
    ptx, _ = cuda.compile_ptx_for_current_device(scale, signature)
    x = ka.arange(1000, dtype="f4")
    x.queue.launch(x.device.load(ptx).kernel(), 4, 256, x, 0.5, 1000)
    assert x.tolist() == [i / 2 for i in range(1000)]


def test_arrays_of_more_than_two_to_the_32_elements():
    x = ka.ones(2**32 + 5, "u1")
    x[-2:] += 1
    assert (x + x).sum().item() == 2 * (2**32 + 7)


def test_the_guide_runs_with_torch():
    assert any("torch" in block for block in BLOCKS)
    exec("\n".join(BLOCKS), {})


def test_cuda_source_converts_numbers_and_checks_arrays():
    source = """#include <keel/kernel.h>
        extern "C" __global__ void scale(float* x, float a, int n, KEEL_SERVICES) {
          if (assert(n > 0)) x[0] *= a * n;
        }"""
    kernel, queue = keel.device().load(source).kernel(), ka.queue()
    tensor = torch.ones(1, device="cuda")
    x = ka.asarray(tensor)
    queue.launch(kernel, 1, 1, x, 2, 3)
    queue.launch(kernel, 1, 1, tensor.data_ptr(), 5, 1)
    assert x.item() == 30
    for wrong in (x, 2, 3.0), (x, np.int32(2), 3), (1.0, 2, 3):
        with pytest.raises((TypeError, ValueError), match="takes"):
            queue.launch(kernel, 1, 1, *wrong)
    with pytest.raises(ValueError, match=r"\(x\) of scale points to float32.* is float64"):
        queue.launch(kernel, 1, 1, ka.asarray(cupy.ones(1)), 2, 3)


def test_a_long_matmul_is_accurate():
    total = ka.full(2**22, 0.1, "f4") @ ka.ones(2**22, "f4")
    assert total.item() == pytest.approx(2**22 * float(np.float32(0.1)), rel=2e-6)


def overwrite_free_memory():
    gc.collect()
    time.sleep(0.05)
    others = [ka.zeros(COUNT, "f4") for _ in range(10)]
    others[0].queue.finish()


def used_bytes():
    gc.collect()
    ka.empty(0).queue.finish()
    return keel.device().pool().statistics().used_bytes


def eventually_uses(most):
    return eventually(lambda: used_bytes() <= most, timeout=10)


@pytest.mark.parametrize(
    "consume",
    [torch.from_dlpack, lambda it: torch.as_tensor(InterfaceOnly(it), device="cuda")],
    ids=["dlpack", "interface"],
)
def test_memory_is_held_for_a_side_stream(consume):
    overwrite_free_memory()
    before = used_bytes()
    with torch_stream(True):
        torch.ones(COUNT, device="cuda").sum().item()
        tensor = consume(slowly_filled(1.0)[0])
        early = tensor.sum()
        torch.cuda._sleep(1_000_000_000)
        late = tensor.sum()
        del tensor
    overwrite_free_memory()
    torch.cuda.synchronize()
    assert (early.item(), late.item()) == (COUNT, COUNT)
    assert eventually_uses(before)


@pytest.mark.parametrize("known", [True, False], ids=["CuPy's", "of no known owner"])
def test_memory_is_held_for_a_stream_that_is_destroyed_first(known):
    overwrite_free_memory()
    before, slow, scratch = used_bytes(), cupy.RawKernel(SLOW, "slow"), cupy.zeros(COUNT, "f4")
    copied, stream = cupy.zeros(COUNT, "f4"), cupy_stream(True)
    slow((1,), (256,), (scratch, np.float32(0)))
    cupy.cuda.Device().synchronize()
    with stream if known else cupy.cuda.Stream.null:
        shared = torch.from_dlpack(ka.ones(COUNT, "f4").__dlpack__(stream=stream.ptr))
    with stream:
        for _ in range(5):
            slow((1,), (256,), (scratch, np.float32(0)))
        cupy.cuda.runtime.memcpyAsync(copied.data.ptr, shared.data_ptr(), 4 * COUNT, 3, stream.ptr)
    del stream
    gc.collect()
    del shared
    overwrite_free_memory()
    cupy.cuda.Device().synchronize()
    assert copied.sum().item() == COUNT
    assert eventually_uses(before)


def test_memory_is_held_for_jax():
    import jax
    import jax.numpy as jnp

    @jax.jit
    def late_sum(x, square):
        square = jax.lax.fori_loop(0, 300, lambda _, it: it @ it, square)
        return (x + square[0, 0]).sum()

    square = jnp.zeros((4096, 4096))
    late_sum(jnp.ones(COUNT), square).item()
    overwrite_free_memory()
    before = used_bytes()
    total = late_sum(jnp.from_dlpack(ka.ones(COUNT, "f4")), square)
    overwrite_free_memory()
    assert total.item() == COUNT
    assert eventually_uses(before)


def test_exports_and_drops_during_a_graph_capture_leave_it_whole():
    before, graph, stream = used_bytes(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        dropped = torch.from_dlpack(ka.ones(COUNT, "f4"))
        (dropped + 1).sum().item()
    kept, _ = slowly_filled(3.0)
    with torch.cuda.graph(graph, stream=stream):
        shared = torch.from_dlpack(kept)
        del dropped
        time.sleep(0.2)
        result = shared + 1
        with pytest.raises(BufferError, match="being captured"):
            ka.from_dlpack(result)
    graph.replay()
    assert result.sum().item() == 4 * COUNT
    del shared, kept
    assert eventually_uses(before)


def test_importing_part_of_a_host_array_leaves_copies_of_the_whole_working():
    for whole in np.ones(COUNT, "f4"), torch.ones(COUNT):
        part = ka.from_dlpack(whole[100:1100])
        part += 1
        part.queue.finish()
        assert torch.as_tensor(whole).cuda().sum().item() == COUNT + 1000
    hidden = torch.from_numpy(whole := np.ones(COUNT, "f4"))[:1000]
    part = ka.from_dlpack(hidden)
    assert part.sum().item() == 1000
    assert torch.from_numpy(whole).cuda().sum().item() == COUNT
    with pytest.raises(BufferError, match="part of a larger array"):
        ka.from_dlpack(hidden, copy=False)


def test_pinning_a_small_array_leaves_copies_of_its_neighbours_working():
    hosts = [np.ones(700, "f4") for _ in range(16)]
    pinned = [ka.from_dlpack(it, copy=False) for it in hosts[::2]]
    assert [torch.from_numpy(it).cuda().sum().item() for it in hosts] == [700] * 16
    assert [it.sum().item() for it in pinned] == [700] * 8


def test_the_cuda_array_interface_finds_the_gpu_of_the_memory():
    from keel.array import _libcuda

    for ordinal in range(torch.cuda.device_count()):
        tensor = torch.ones(3, device=f"cuda:{ordinal}")
        assert _libcuda.ordinal_of(tensor.data_ptr()) == ordinal
        assert ka.asarray(InterfaceOnly(tensor)).device["cuda.ordinal"] == ordinal


@pytest.mark.parametrize(("form", "linkage"), [("-fatbin", 'extern "C"'), ("-cubin", "")])
def test_nvccs_code_tells_types_by_its_ptx_or_its_names(form, linkage, tmp_path):
    (tmp_path / "k.cu").write_text(linkage + " __global__ void k(float* x, float a) { *x *= a; }")
    command = ["nvcc", form, "-arch=" + keel.device()["target"], "k.cu", "-o", "k"]
    subprocess.run(command, cwd=tmp_path, check=True)
    x = ka.ones(1, "f4")
    x.queue.launch(x.device.load(tmp_path / "k").kernel(), 1, 1, x, 2)
    assert x.item() == 2
