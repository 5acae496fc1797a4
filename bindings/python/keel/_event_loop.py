"""Awaits points in asyncio, with one descriptor for each loop and no thread."""

import asyncio
import weakref

from ._signals import Point, Waiter


class _Watch:
    """Exists while one loop awaits some point."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop  # So that no other loop gets its id.
        self.waiter = Waiter()
        self.futures: dict[int, asyncio.Future[None]] = {}

    def wake(self) -> None:
        for tag in self.waiter.take():
            future = self.futures.pop(tag)
            if not future.done():
                future.set_result(None)


# By the id of the loop, whose reader keeps the watch. So it goes if the loop closes under an await.
_watches: weakref.WeakValueDictionary[int, _Watch] = weakref.WeakValueDictionary()


async def until(point: Point) -> None:
    if not point.done:
        loop = asyncio.get_running_loop()
        watch = _watches.get(id(loop)) or _Watch(loop)
        tag = watch.waiter.arm(point)
        if not watch.futures:
            _watches[id(loop)] = watch
            loop.add_reader(watch.waiter, watch.wake)
        watch.futures[tag] = loop.create_future()
        try:
            await watch.futures[tag]
        finally:
            if watch.futures.pop(tag, None) is not None:
                watch.waiter.cancel(tag)
            if not watch.futures and _watches.get(id(loop)) is watch:
                del _watches[id(loop)]
                loop.remove_reader(watch.waiter)
    point.wait(0)
