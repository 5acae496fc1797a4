"""Holds buffers until all the work that their GPU has now is done, on whatever stream.

A background thread waits for the device and then drops them. CUDA holds up other threads' launches
during that wait, so it is made at most once a second, unless the memory is needed sooner. The
thread ends when it has nothing to hold.
"""

import _thread
import os
import threading
import time
from queue import Empty, SimpleQueue

from .._buffers import Buffer
from .._errors import Error
from . import _hip, _libcuda

PAUSE_SECONDS = 1.0
_SHARE_OF_MEMORY = 1 / 16  # More than this is not held through a pause.


class _Holder:
    # Finalizers come here in the middle of any code, so nothing that they call may wait for a lock.
    def __init__(self) -> None:
        self.running = threading.Lock()
        # An event asks for a wait at once, and is set after it.
        self._inbox: SimpleQueue[Buffer | threading.Event] = SimpleQueue()
        self._pause_ends = 0.0

    def post(self, item: Buffer | threading.Event) -> None:
        self._inbox.put(item)
        if self.running.acquire(blocking=False):
            try:
                _thread.start_new_thread(self._run, ())
            except RuntimeError:  # The next item tries again.
                self.running.release()

    def _run(self) -> None:
        while True:
            try:
                self._let_go(*self._gather())
            finally:
                self.running.release()
            if self._inbox.empty() or not self.running.acquire(blocking=False):
                return

    def _gather(self) -> tuple[list[Buffer], threading.Event | None]:
        buffers: list[Buffer] = []
        share = 0.0
        while True:
            left = self._pause_ends - time.monotonic() if share < _SHARE_OF_MEMORY else 0
            try:
                item = self._inbox.get(timeout=max(left, 0))
            except Empty:
                return buffers, None
            if isinstance(item, threading.Event):
                return buffers, item
            buffers.append(item)
            share += item.size / item.device["total_memory"]

    def _let_go(self, buffers: list[Buffer], asked: threading.Event | None) -> None:
        for device in {buffer.device for buffer in buffers}:
            try:
                (_hip if device["driver"] == "hsa" else _libcuda).wait_for_all_streams(device)
            except MemoryError:  # The wait takes a little memory itself.
                time.sleep(PAUSE_SECONDS)
                for buffer in buffers:
                    self._inbox.put(buffer)
                break
            except Error:  # The device is lost, and runs nothing more.
                pass
        self._pause_ends = time.monotonic() + PAUSE_SECONDS
        buffers.clear()
        if asked:
            asked.set()


_holder = _Holder()
os.register_at_fork(after_in_child=lambda: _Holder.__init__(_holder))


def hold(buffer: Buffer) -> None:
    _holder.post(buffer)


def hurry(timeout: float) -> None:
    """For want of memory: waits until what is held now has been dropped."""
    if _holder.running.locked():
        _holder.post(done := threading.Event())
        done.wait(timeout)
