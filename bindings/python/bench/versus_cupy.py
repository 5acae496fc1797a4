"""Times Keel against CuPy and cuda.core on an NVIDIA GPU, and checks each result."""

import os
import runpy
import statistics
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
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
        print(f"{title:28} {name:10} {median:9.2f} µs {median / ours:6.2f} x Keel's time")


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


def race_with_cupy(
    title: str, steps: int, ours: Callable[[], object], theirs: Callable[[], object]
) -> None:
    race(
        title,
        steps,
        {"Keel": (ours, ka.queue().finish), "CuPy": (theirs, cupy.cuda.Stream.null.synchronize)},
    )


def arrays(
    title: str,
    shape: tuple[int, ...],
    steps: int,
    work: Callable[[Any, Any, Any], Any],
    captured: bool = False,
) -> None:
    """`work` takes the module and two arrays. A captured product is Keel's own, not cuBLAS's."""
    theirs = [cupy.random.random(shape, "f4") for _ in range(2)]
    ours = [ka.array(it) for it in theirs]
    if captured:
        with ka.queue().capture() as graph:
            result = work(ka, *ours)
        race_with_cupy(title, steps, lambda: ka.queue().replay(graph), lambda: work(cupy, *theirs))
    else:
        race_with_cupy(title, steps, lambda: work(ka, *ours), lambda: work(cupy, *theirs))
        result = work(ka, *ours)
    assert cupy.allclose(cupy.from_dlpack(result), work(cupy, *theirs), rtol=1e-4), title


def decoding() -> None:
    """A model of distilgpt2's size, with random weights. Each call makes 63 steps.

    CuPy is not captured in either case.
    """
    gpt2 = runpy.run_path(str(Path(__file__).parents[3] / "examples/gpt2.py"))
    model = gpt2["random_model"](layers=6, heads=12, width=768, vocabulary=50257, length=64)
    ours, theirs = (gpt2["Decoder"](xp, model, 64) for xp in (ka, cupy))
    steps = {"plain": ours.step, "captured": ours.captured_step()}
    for title, step in steps.items():
        race_with_cupy(
            f"GPT-2, 63 tokens, {title}",
            1,
            partial(ours.generate, [7], step),
            lambda: theirs.generate([7]),
        )
    assert all(ours.generate([7], step) == theirs.generate([7]) for step in steps.values())


def main() -> None:
    os.environ["KEEL_DEVICE"] = "cuda"
    device = keel.device()
    print(f"{device['name']}, CuPy {cupy.__version__}, cuda.core {core.__version__}")
    gibibyte, square = (2**14, 2**14), (4096, 4096)
    cases: list[Callable[[], None]] = [
        partial(launches, device),
        partial(arrays, "x + y, 1 KiB each", (256,), 1000, lambda xp, x, y: x + y),
        partial(arrays, "x.sum(), 1 KiB", (256,), 1000, lambda xp, x, y: x.sum()),
        partial(arrays, "x + y, 1 GiB each", gibibyte, 10, lambda xp, x, y: x + y),
        partial(arrays, "x.T + y, 1 GiB each", gibibyte, 3, lambda xp, x, y: x.T + y),
        partial(arrays, "x.sum(), 1 GiB", gibibyte, 20, lambda xp, x, y: x.sum()),
        partial(arrays, "x.sum(0), 1 GiB", gibibyte, 10, lambda xp, x, y: x.sum(0)),
        partial(arrays, "x.sum(1), 1 GiB", gibibyte, 10, lambda xp, x, y: x.sum(1)),
        partial(arrays, "matrix @ vector, 4096", square, 200, lambda xp, x, y: x @ y[0]),
        partial(arrays, "vector @ matrix, 4096", square, 200, lambda xp, x, y: y[0] @ x),
        partial(arrays, "x @ y, 4096", square, 3, lambda xp, x, y: x @ y),
        partial(
            arrays, "x @ y, 4096, own kernel", square, 3, lambda xp, x, y: x @ y, captured=True
        ),
        partial(arrays, "cumsum, 2^26", (2**26,), 10, lambda xp, x, y: xp.cumsum(x)),
        partial(arrays, "sort, 2^26", (2**26,), 2, lambda xp, x, y: xp.sort(x)),
        decoding,
    ]
    failures = 0
    for case in cases:
        try:
            case()
        except Exception:  # The other cases are still worth their time.
            traceback.print_exc()
            failures += 1
    if failures:
        raise SystemExit(f"{failures} of {len(cases)} cases failed")


if __name__ == "__main__":
    main()
