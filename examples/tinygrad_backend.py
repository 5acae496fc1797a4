"""Runs tinygrad 0.14 on any device of Keel. Import this, and name the device "KEEL".

tinygrad writes its kernels in OpenCL C, which Keel takes on every driver. KEEL_DEVICE chooses the
device. As a program, this fits a line by gradient descent.
"""

import sys
from typing import Any

import keel
from tinygrad.device import Allocator, BufferSpec, Compiled, Program, TinyELF
from tinygrad.helpers import PARALLEL
from tinygrad.renderer.cstyle import OpenCLRenderer
from tinygrad.tensor import Tensor


class KeelRenderer(OpenCLRenderer):
    global_max, local_max = (65535, 65535, 65535), (256, 256, 64)  # What every driver allows.


class KeelProgram(Program["KeelDevice"]):
    def __init__(self, device: "KeelDevice", code: TinyELF) -> None:
        self.queue, self.signature = device.queue, code.signature
        self.kernel = self.queue.device.load(code.lib, "-x cl").kernel()

    def __call__(
        self,
        *buffers: keel.Buffer,
        global_size: Any = 1,
        local_size: Any = 1,
        vals: Any = (),
        wait: bool = False,
        **_: Any,
    ) -> float | None:
        given = *buffers, *vals
        arguments = [given[slot] for _, slot, _, _ in self.signature]
        start = self.queue.timestamp() if wait else None
        self.queue.launch(self.kernel, global_size, local_size or 1, *arguments)
        return None if start is None else self.queue.timestamp() - start


class KeelAllocator(Allocator["KeelDevice"]):
    """Keel has a pool of its own, and frees a buffer when its last reference goes."""

    def _alloc(self, size: int, options: BufferSpec) -> keel.Buffer:
        return self.dev.queue.allocate(size)

    def _offset(self, buffer: keel.Buffer, size: int, offset: int) -> keel.Buffer:
        return buffer.view(offset, size)

    def _copyin(self, target: keel.Buffer, source: memoryview) -> None:
        self.dev.queue.write(target, source)

    def _copyout(self, target: memoryview, source: keel.Buffer) -> None:
        self.dev.queue.copy(source, target).wait()


class KeelDevice(Compiled):
    def __init__(self, name: str) -> None:
        device = keel.device()
        self.queue = device.queue()
        features = {"float16": "cl_khr_fp16", "float64": "cl_khr_fp64"}
        arch = ",".join(it for key, it in features.items() if device.capability(key))
        super().__init__(name, KeelAllocator(self), [KeelRenderer], KeelProgram, arch=arch)

    def synchronize(self) -> None:
        self.queue.finish()


sys.modules["tinygrad.runtime.ops_keel"] = sys.modules[__name__]  # Where tinygrad looks for it.
PARALLEL.value = 0  # Its worker processes could not import this module, and would never answer.


def fit_line(xs: list[float], ys: list[float], steps: int) -> list[float]:
    """The slope and the intercept."""
    inputs = Tensor([[x, 1.0] for x in xs], device="KEEL")
    targets, line = Tensor(ys, device="KEEL"), Tensor([0.0, 0.0], device="KEEL")
    for _ in range(steps):
        (gradient,) = (inputs @ line - targets).square().mean().gradient(line)
        line = (line - 0.4 * gradient).realize()
    return [line[0].item(), line[1].item()]


if __name__ == "__main__":
    print("y = {:.2f} x + {:.2f}".format(*fit_line([-1, 0, 1], [-1, 2, 5], steps=20)))
