"""KEEL_TRACE shows each batch as one slice, and loses no operation."""

import json
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keel
import pytest

Slice = dict[str, Any]
# Runs a program, and gives the queue's count of batches and its slices on the device and the host.
Tracer = Callable[[str], tuple[int, list[Slice], list[Slice]]]

# The gate holds the work back, which makes full batches whatever the timing.
PROGRAM = """
import keel
device = keel.device({device!r})
module = device.load('''
    kernel void up(global uint* x) {{ x[0] += 1; }}
    kernel void down(global uint* x) {{ x[0] -= 1; }}
''', "-x cl")
up, down = module.kernel("up"), module.kernel("down")
queue, x, gate = device.queue(), device.allocate(4), keel.Signal()
keel.set_label(queue, "traced")
{body}
gate.raise_to(1)
queue.finish()
print(queue.statistics().batches)
"""

MIXED = """
    queue.wait(gate.at(1))
    queue.fill(x, 0)
    for kernel in up, up, up, down, up:
        queue.launch(kernel, 1, 1, x)
"""


@pytest.fixture
def trace(
    device: keel.Device,
    run_python: Callable[[str], str],
    monkeypatch: pytest.MonkeyPatch,
    tmp_path: Path,
) -> Tracer:
    def run(body: str) -> tuple[int, list[Slice], list[Slice]]:
        monkeypatch.setenv("KEEL_TRACE", str(tmp_path / "trace.json"))
        batches = int(run_python(PROGRAM.format(device=device.id, body=textwrap.dedent(body))))
        events = json.loads((tmp_path / "trace.json").read_text())
        tracks = {it["args"]["name"]: it.get("tid") for it in events if it["ph"] == "M"}
        slices = [it for it in events if it["ph"] == "X" and it["pid"] == 1]
        on_device, on_host = (
            [it for it in slices if it["tid"] == tracks[f"{device.id} traced{suffix}"]]
            for suffix in ("", " (host times)")
        )
        return batches, on_device, on_host

    return run


def points_of(slices: list[Slice]) -> list[int]:
    return [
        point
        for arguments in (it["args"] for it in slices)
        for point in range(
            arguments.get("first_point") or arguments["point"],
            (arguments.get("last_point") or arguments["point"]) + 1,
        )
    ]


def test_a_batch_is_one_slice_that_names_what_it_holds(trace: Tracer) -> None:
    batches, (batch,), (wait,) = trace(MIXED)
    assert (batches, batch["name"]) == (1, "fill, up x4, down")
    assert batch["args"] == {
        "first_point": 2,
        "last_point": 7,
        "points": {"fill": "2", "up": "3-5, 7", "down": "6"},
    }
    assert batch["dur"] > 0
    assert (wait["name"], wait["args"]) == ("wait", {"point": 1})


def test_without_batching_each_operation_is_a_slice(
    trace: Tracer, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("KEEL_BATCHING", "0")
    _, slices, _ = trace(MIXED)
    assert [it["name"] for it in slices] == ["fill", "up", "up", "up", "down", "up"]
    assert [it["args"] for it in slices] == [{"point": point} for point in range(2, 8)]


def test_full_batches_keep_their_size_even_when_they_hold_timestamps(
    trace: Tracer, device: keel.Device
) -> None:
    size = device["batch_size"]
    batches, on_device, on_host = trace(f"""
        queue.wait(gate.at(1))
        for _ in range({2 * size + 1}):
            queue.launch(up, 1, 1, x)
        stamps = [queue.timestamp() for _ in range({size - 1})]
    """)
    assert batches == 3
    assert [it["name"] for it in on_device] == [f"up x{size}"] * 2
    assert [it["name"] for it in on_host] == ["wait", f"up, timestamp x{size - 1}"]
    assert sorted(points_of(on_device + on_host)) == list(range(1, 3 * size + 2))


def test_work_behind_a_wait_for_another_queue_is_timed(trace: Tracer) -> None:
    _, on_device, on_host = trace("""
        other, large = device.queue(), device.allocate(64 << 20)
        queue.wait(gate.at(1))
        queue.wait(other.fill(large, 1))
        for _ in range(3):
            queue.launch(up, 1, 1, x)
    """)
    assert [it["name"] for it in on_device] in (["wait, up x3"], ["up x3"])
    assert [(it["name"], it["args"]["point"]) for it in on_host] == [("wait", 1), ("wait", 2)]
