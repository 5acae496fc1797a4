"""Waits, threads, Ctrl-C, asyncio, fork and exit."""

import asyncio
import gc
import itertools
import os
import select
import signal
import sys
import threading
import weakref

import keel
import pytest


def test_signals_rise_fail_and_time_out():
    gate = keel.Signal(2)
    assert (gate.value, gate.at(2).done, gate.at(3).done) == (2, True, False)
    for timeout in 0, 0.12:
        with pytest.raises(TimeoutError, match="waiting for 3 on a signal that is at 2"):
            gate.at(3).wait(timeout)
    gate.fail(keel.CancelledError("no longer wanted"))
    gate.at(2).wait()
    with pytest.raises(keel.CancelledError, match="no longer wanted"):
        gate.at(3).wait()


@pytest.mark.parametrize(
    ("given", "raised"),
    [(keel.OutOfMemoryError, keel.OutOfMemoryError), (keel.Error, keel.AbortedError)],
)
def test_a_failure_reaches_a_copy_from_the_host(queue, given, raised):
    gate = keel.Signal()
    queue.wait(gate.at(1))
    copied = queue.copy(b"1234", queue.device.allocate(4))
    gate.fail(given("no room"))
    with pytest.raises(raised, match="no room"):
        copied.wait()


def test_threads_that_start_together_get_one_default_instance(run_python):
    program = """
        import keel, concurrent.futures
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            print(len(set(pool.map(keel.device, [None] * 4))))
    """
    assert run_python(program) == "1\n"


def test_waits_release_the_gil():
    gates = [keel.Signal() for _ in range(3)]
    threading.Timer(0.01, gates[1].raise_to, [1]).start()
    assert keel.wait_any(gate.at(1) for gate in gates) == 1
    waiting = threading.Thread(target=keel.wait_all, args=[[gate.at(1) for gate in gates]])
    waiting.start()
    waiting.join(0.1)
    assert waiting.is_alive()
    gates[0].raise_to(1)
    gates[2].raise_to(1)
    waiting.join()


def test_a_full_queue_lets_its_host_functions_run(device):
    queue, order = device.queue(max_pending=2), []
    for turn in range(100):
        queue.call(lambda turn=turn: order.append(turn))
    queue.finish()
    assert order == list(range(100))


WAITS = {
    "point": lambda queue: queue.last_point.wait(),
    "all": lambda queue: keel.wait_all([queue.last_point]),
    "any": lambda queue: keel.wait_any([queue.last_point], timeout=500),
    "finish": lambda queue: queue.finish(),
    "read": lambda queue: queue.read(queue.allocate(1 << 20)),
    "write": lambda queue: queue.write(queue.allocate(4), b"1234"),
    "native": lambda queue: queue.native().__enter__(),
}


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_a_wait_and_harms_nothing(queue, wait):
    gate = keel.Signal()
    queue.wait(gate.at(1))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        WAITS[wait](queue)
    signal.signal(signal.SIGINT, before)
    gate.raise_to(1)
    queue.finish()


@pytest.mark.parametrize("wait", sorted(WAITS.keys() - {"any"}))
def test_a_host_function_cannot_wait_for_itself(queue, wait):
    gate = keel.Signal()
    earlier = queue.wait(gate.at(1))

    def function():
        earlier.wait()
        with pytest.raises(keel.InvalidArgumentError, match="cannot wait for its own queue"):
            WAITS[wait](queue)

    called = queue.call(function)
    gate.raise_to(1)
    called.wait(30)


def test_an_exception_in_a_host_function_is_shown_and_aborts_the_queue(queue, monkeypatch):
    shown, gate, done = [], keel.Signal(), keel.Signal()
    monkeypatch.setattr(sys, "unraisablehook", lambda it: shown.append(it.exc_type))
    queue.wait(gate.at(1))
    queue.call(lambda: 1 / 0)
    skipped, freed = lambda: shown.append("ran"), threading.Event()
    weakref.finalize(skipped, freed.set)
    queue.call(skipped)
    del skipped
    queue.signal(done.at(1))
    gate.raise_to(1)
    with pytest.raises(keel.AbortedError):
        done.at(1).wait()
    assert freed.wait(30)
    assert shown == [ZeroDivisionError]


def test_a_refused_host_function_is_let_go(queue):
    queue.cancel()
    function = lambda: None  # noqa: E731
    before = sys.getrefcount(function)
    with pytest.raises(keel.CancelledError):
        queue.call(function)
    assert sys.getrefcount(function) == before


def test_a_waiter_is_readable_while_it_has_tags():
    waiter, gate = keel.Waiter(), keel.Signal()
    first, second = waiter.arm(gate.at(1)), waiter.arm(gate.at(1))
    assert select.select([waiter], [], [], 0)[0] == []
    waiter.cancel(first)
    gate.raise_to(1)
    assert select.select([waiter], [], [], 30)[0] == [waiter]
    assert waiter.take() == [second]


def test_points_are_awaited_while_other_tasks_run(device, queue):
    gate, pinned = keel.Signal(), device.allocate(4, "pinned")

    async def consume():
        queue.wait(gate.at(600))
        await queue.fill(pinned, 7)
        return bytes(pinned)

    async def produce():
        for value in range(0, 601, 300):
            await asyncio.sleep(0)
            gate.raise_to(value)

    async def main():
        return await asyncio.gather(consume(), produce(), *map(gate.at, range(600)))

    assert asyncio.run(main())[0] == b"\7\7\7\7"


def test_an_await_can_be_cancelled_and_can_fail():
    gate = keel.Signal()

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(gate.at(1), 0.01)
        asyncio.get_running_loop().call_later(0.01, gate.fail, "the disk is full")
        with pytest.raises(keel.AbortedError, match="the disk is full"):
            await gate.at(1)
        assert not keel._signals._watches

    asyncio.run(main())


def test_a_loop_that_closes_under_an_await_leaves_no_descriptor():
    gate = keel.Signal()

    async def wait():
        await gate.at(1)

    def abandon():
        loop = asyncio.new_event_loop()
        task = loop.create_task(wait())
        loop.run_until_complete(asyncio.sleep(0.001))
        assert not task.done()
        loop.close()

    def descriptors():
        gc.collect()
        return len(os.listdir("/proc/self/fd"))

    before = descriptors()
    for _ in range(5):
        abandon()
    assert descriptors() <= before


def test_exit_is_clean_with_work_callbacks_and_waits_under_way(run_python):
    program = """
        import keel, threading, time
        def poll(queue):
            while True:
                queue.statistics()
        gate = keel.Signal()
        for device in keel.devices():
            queue, buffer = device.queue(), device.register(bytearray(1 << 24))
            threading.Thread(target=gate.at(1).wait, daemon=True).start()
            threading.Thread(target=poll, args=[queue], daemon=True).start()
            for _ in range(50):
                queue.copy(buffer, bytearray(1 << 20), extent=1 << 20)
                queue.call(lambda: time.sleep(0.01))
        print("leaving")
    """
    assert run_python(program) == "leaving\n"


def test_work_runs_after_the_last_thread_has_gone_to_sleep_for_good(run_python):
    program = """
        import keel, time
        queue = keel.device().queue()
        queue.call(lambda: print("before")).wait()
        time.sleep(9)  # Up to two sweeps of 3 s, and then 2 s without work.
        queue.call(lambda: print("after")).wait()
    """
    assert run_python(program).split() == ["before", "after"]


def test_a_forked_child_gets_an_error_and_the_parent_goes_on(run_python):
    program = """
        import keel, os, sys
        queue = keel.device().queue()
        if os.fork() == 0:
            for use in queue.finish, keel.device:
                try:
                    use()
                except keel.ForkedError:
                    print("forked")
            sys.exit()
        assert os.wait()[1] == 0
        queue.call(lambda: print("parent")).wait()
    """
    assert run_python(program).split() == ["forked", "forked", "parent"]


@pytest.fixture
def ctrl_c_soon():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start
    signal.signal(signal.SIGINT, before)


ENQUEUES = {
    "call": lambda queue: queue.call(print),
    "copy": lambda queue: queue.copy(b"1234", queue.device.allocate(4)),
    "fill": lambda queue: queue.fill(queue.device.allocate(4), 0),
}


@pytest.mark.parametrize("enqueue", ENQUEUES)
def test_ctrl_c_ends_a_wait_for_room(device, enqueue, ctrl_c_soon):
    queue, leave = device.queue(max_pending=1), threading.Event()
    queue.call(leave.wait)
    with pytest.raises(TimeoutError, match="waiting for room"):
        queue.wait_for_room(0.01)
    with pytest.raises(KeyboardInterrupt):
        ctrl_c_soon()
        ENQUEUES[enqueue](queue)
    leave.set()
    queue.finish()
    assert queue.statistics().last_point == 1


def test_ctrl_c_ends_a_shutdown(ctrl_c_soon):
    instance, leave = keel.Instance(), threading.Event()
    called = instance.device().queue().call(leave.wait)
    with pytest.raises(KeyboardInterrupt):
        ctrl_c_soon()
        instance.shutdown(600)
    leave.set()
    called.wait(30)


def test_an_interruption_at_any_step_of_a_copy_neither_leaks_nor_frees_its_memory(device, queue):
    buffer, gate = device.allocate(4), keel.Signal()

    def copy_until(step, memory):
        def trace(frame, event, argument):
            nonlocal step
            frame.f_trace_opcodes = True
            if (step := step - 1) == 0:
                raise KeyboardInterrupt
            return trace

        sys.settrace(trace)
        try:
            queue.copy(memory, buffer)
        except KeyboardInterrupt:
            return False
        finally:
            sys.settrace(None)
        return True

    def is_borrowed(memory):
        try:
            memory.append(0)
        except BufferError:
            return True
        return False

    for step in itertools.count(1):
        memory, held = bytearray(4), queue.wait(gate.at(step))
        whole = copy_until(step, memory)
        assert is_borrowed(memory) == (queue.last_point != held)
        gate.raise_to(step)
        queue.finish()
        assert not is_borrowed(memory)
        if whole:
            break
    assert step > 100


def test_exit_leaves_behind_callbacks_that_do_not_return(run_python):
    program = """
        import keel, threading, time
        def spin():
            while True:
                time.sleep(0.001)
        for stuck in threading.Event().wait, spin:
            started = threading.Event()
            keel.device().queue().call(lambda: (started.set(), stuck()))
            started.wait()
        last = threading.Event()
        def finish():
            last.set()
            time.sleep(0.3)
            print("finished", flush=True)
        keel.device().queue().call(finish)
        last.wait()
    """
    assert run_python(program) == "finished\n"


def test_exit_waits_for_copies_to_files(device, run_python, tmp_path):
    program = f"""
        import keel, time
        device = keel.device({device.id!r})
        for name in "ab":
            queue, buffer = device.queue(), device.allocate(3)
            with open({str(tmp_path)!r} + "/" + name, "wb") as file:
                for position in 0, 3:
                    queue.call(lambda: time.sleep(0.2))
                    queue.fill(buffer, ord(name))
                    queue.copy_to_file(buffer, file, position)
    """
    run_python(program)
    assert [(tmp_path / name).read_bytes() for name in "ab"] == [b"aaaaaa", b"bbbbbb"]


def test_exit_waits_for_copies_that_its_last_handler_enqueues(device, run_python, tmp_path):
    program = f"""
        import atexit, time
        @atexit.register
        def save():
            queue, buffer = device.queue(), device.allocate(1)
            with open({str(tmp_path / "saved")!r}, "wb") as file:
                for position in range(2000):
                    if position % 500 == 0:
                        queue.call(lambda: time.sleep(0.05))
                    queue.copy(bytearray([position % 251]), buffer)
                    queue.copy_to_file(buffer, file, position)
        import keel
        device = keel.device({device.id!r})
    """
    run_python(program)
    assert list((tmp_path / "saved").read_bytes()) == [position % 251 for position in range(2000)]


@pytest.mark.parametrize(
    ("obstacle", "message"),
    [
        ("queue.wait(gate.at(1))", "keel: a copy to a file"),
        ("atexit.register(time.sleep, 0.3)", "No space left on device"),
        ("queue.call(lambda: time.sleep(0.3))", "No space left on device"),
    ],
)
def test_exit_tells_of_a_copy_to_a_file_that_is_lost(run_python, obstacle, message):
    program = f"""
        import atexit, keel, os, time
        os.dup2(1, 2)
        queue, buffer, gate = keel.device().queue(), keel.device().allocate(3), keel.Signal()
        {obstacle}
        queue.copy_to_file(buffer, open("/dev/full", "wb"))
    """
    assert message in run_python(program)


def test_ctrl_c_ends_the_exits_wait_for_a_copy(run_python):
    program = """
        import atexit, keel, os, signal, sys, time
        os.dup2(1, 2)
        sys.unraisablehook = lambda report: print(report.exc_type.__name__, flush=True)
        queue, buffer = keel.device().queue(), keel.device().allocate(3)
        def interrupt():
            while not exiting:
                time.sleep(0.01)
            time.sleep(0.5)
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(1000)
        exiting = []
        atexit.register(exiting.append, True)
        queue.call(interrupt)
        queue.copy_to_file(buffer, open(os.devnull, "wb"))
    """
    output = run_python(program)
    assert "KeyboardInterrupt" in output
    assert "its queue was cancelled" in output


def test_callbacks_work_after_the_exit_handlers_are_cleared(run_python):
    program = """
        import atexit, keel
        atexit._clear()  # As multiprocessing does in a forked child.
        keel.device().queue().call(lambda: print("called")).wait()
    """
    assert run_python(program) == "called\n"


def test_exit_does_not_repeat_the_failure_of_a_copy_that_was_awaited(run_python):
    program = """
        import asyncio, keel, os
        os.dup2(1, 2)
        async def save():
            try:
                await keel.device().queue().copy_to_file(buffer, open("/dev/full", "wb"))
            except keel.Error:
                print("handled")
        buffer = keel.device().allocate(3)
        asyncio.run(save())
    """
    assert run_python(program) == "handled\n"
