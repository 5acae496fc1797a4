"""What pending waits, awaits and copies cost each, at one count and at ten times that.

Usage: python3 scaling.py [COUNT]. It uses the default device. A ratio near 1 is linear cost.
"""

import asyncio
import statistics
import sys
import time
from collections.abc import Callable

import keel

ROUNDS = 3


def copies_waited_for_in_turn(device: keel.Device, count: int) -> None:
    queue, gate, buffer = device.queue(), keel.Signal(), device.allocate(4)
    queue.wait(gate.at(1))
    points = [queue.copy(bytes(4), buffer) for _ in range(count)]
    gate.raise_to(1)
    for point in points:
        point.wait()


def waits_beside_held_copies(device: keel.Device, count: int) -> None:
    queue, gate, buffer = device.queue(), keel.Signal(), device.allocate(4)
    queue.wait(gate.at(1))
    for _ in range(count):
        queue.copy(bytes(4), buffer)
    for _ in range(count):
        gate.at(0).wait()
    gate.raise_to(1)
    queue.finish()


def awaits_that_end_one_by_one(device: keel.Device, count: int) -> None:
    async def main() -> None:
        gate = keel.Signal()
        tasks = [asyncio.ensure_future(gate.at(it)) for it in range(count, 0, -1)]
        for value in range(1, count + 1):
            await asyncio.sleep(0)
            gate.raise_to(value)
        await asyncio.gather(*tasks)

    asyncio.run(main())


def one_wait_for_many_signals(device: keel.Device, count: int) -> None:
    queue, points = device.queue(), [keel.Signal().at(1) for _ in range(count)]
    for point in points:
        queue.signal(point)
    keel.wait_all(points)


def buffers_held_until_a_point(device: keel.Device, count: int) -> None:
    gate = keel.Signal()
    for value in range(count, 0, -1):
        device.allocate(4).retain_until(gate.at(value))
    for value in range(1, count + 1):
        gate.raise_to(value)


def microseconds_each(
    case: Callable[[keel.Device, int], None], device: keel.Device, count: int
) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        case(device, count)
        times.append(time.perf_counter() - start)
    return statistics.median(times) / count * 1e6


def main() -> None:
    device, count = keel.device(), int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print(f"{'µs each on ' + device.id:32}{count:>9}{10 * count:>9}    ratio")
    for case in (
        copies_waited_for_in_turn,
        waits_beside_held_copies,
        awaits_that_end_one_by_one,
        one_wait_for_many_signals,
        buffers_held_until_a_point,
    ):
        few, many = (microseconds_each(case, device, it) for it in (count, 10 * count))
        print(f"{case.__name__.replace('_', ' '):32}{few:9.1f}{many:9.1f}{many / few:9.2f}")


if __name__ == "__main__":
    main()
