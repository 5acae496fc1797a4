"""Times Keel against CuPy and cuda.core on an NVIDIA GPU, and checks each result."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import cuda.core as core
import cupy
import keel
import keel.array as ka
import numpy as np

SAXPY = """extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}"""
ROUNDS = 9

Contender = tuple[Callable[[], object], Callable[[], object]]  # One step, and the wait for all.


def race(title: str, steps: int, contenders: dict[str, Contender]) -> None:
    """Prints each one's median time for a step. They take turns, after a round of warming up."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS + 1):
        for name, (step, finish) in contenders.items():
            start = time.perf_counter()
            for _ in range(steps):
                step()
            finish()
            times[name].append((time.perf_counter() - start) / steps * 1e6)
    ours = statistics.median(times["Keel"][1:])
    for name, found in times.items():
        median = statistics.median(found[1:])
        print(f"{title:22} {name:10} {median:9.2f} µs {median / ours:6.2f} x Keel's time")


def launches(device: keel.Device) -> None:
    steps, a, n = 20_000, np.float32(1), np.int32(256)
    queue, kernel = ka.queue(device), device.load(SAXPY).kernel()
    result = ka.zeros(256, "f4", device=device)
    x, y = ka.ones_like(result).buffer, result.buffer

    raw = cupy.RawKernel(SAXPY, "saxpy")
    ones, sums = cupy.ones(256, "f4"), cupy.zeros((2, 256), "f4")
    row, ones_address, row_address = sums[0], ones.data.ptr, sums[1].data.ptr

    gpu = core.Device()
    gpu.set_current()
    stream, shape = gpu.create_stream(), core.LaunchConfig(grid=1, block=256)
    program = core.Program(SAXPY, "c++", core.ProgramOptions(arch=f"sm_{gpu.arch}"))
    compiled = program.compile("cubin").get_kernel("saxpy")
    cupy.cuda.Stream.null.synchronize()

    race(
        "launch, 4 arguments",
        steps,
        {
            "Keel": (lambda: queue.launch(kernel, 1, 256, a, x, y, n), queue.finish),
            "CuPy": (
                lambda: raw((1,), (256,), (a, ones, row, n)),
                cupy.cuda.Stream.null.synchronize,
            ),
            "cuda.core": (
                lambda: core.launch(stream, shape, compiled, a, ones_address, row_address, n),
                stream.sync,
            ),
        },
    )
    assert {*result.tolist(), *sums.ravel().tolist()} == {steps * (ROUNDS + 1)}


def arrays(
    device: keel.Device,
    title: str,
    shape: tuple[int, ...],
    steps: int,
    work: Callable[[Any, Any], Any],
) -> None:
    theirs = [cupy.random.random(shape, "f4") for _ in range(2)]
    ours = [ka.array(it, device=device) for it in theirs]
    race(
        title,
        steps,
        {
            "Keel": (lambda: work(*ours), ka.queue(device).finish),
            "CuPy": (lambda: work(*theirs), cupy.cuda.Stream.null.synchronize),
        },
    )
    assert cupy.allclose(cupy.from_dlpack(work(*ours)), work(*theirs), rtol=1e-4)


def main() -> None:
    device = keel.device("cuda")
    print(f"{device['name']}, CuPy {cupy.__version__}, cuda.core {core.__version__}")
    launches(device)
    gibibyte = 2**14, 2**14
    arrays(device, "x + y, 1 GiB each", gibibyte, 20, lambda x, y: x + y)
    arrays(device, "x.sum(), 1 GiB", gibibyte, 20, lambda x, y: x.sum())
    arrays(device, "x.sum(0), 1 GiB", gibibyte, 5, lambda x, y: x.sum(0))
    arrays(device, "x + y, 1 KiB each", (256,), 1000, lambda x, y: x + y)
    arrays(device, "x @ y, 4096 x 4096", (4096, 4096), 3, lambda x, y: x @ y)


if __name__ == "__main__":
    main()
