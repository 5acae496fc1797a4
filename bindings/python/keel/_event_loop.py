"""Awaits points in asyncio, with one descriptor for each loop and no thread."""

import asyncio

from ._signals import Point, Waiter


class _Watch:
    """Exists while one loop awaits some point."""

    def __init__(self) -> None:
        self.waiter = Waiter()
        self.futures: dict[int, asyncio.Future[None]] = {}

    def wake(self) -> None:
        for tag in self.waiter.take():
            future = self.futures.pop(tag)
            if not future.done():
                future.set_result(None)


_watches: dict[asyncio.AbstractEventLoop, _Watch] = {}


async def until(point: Point) -> None:
    if not point.done:
        loop = asyncio.get_running_loop()
        watch = _watches.get(loop) or _Watch()
        tag = watch.waiter.arm(point)
        if not watch.futures:
            _watches[loop] = watch
            loop.add_reader(watch.waiter, watch.wake)
        watch.futures[tag] = loop.create_future()
        try:
            await watch.futures[tag]
        finally:
            if watch.futures.pop(tag, None) is not None:
                watch.waiter.cancel(tag)
            if not watch.futures and _watches.get(loop) is watch:
                del _watches[loop]
                loop.remove_reader(watch.waiter)
    point.wait(0)
