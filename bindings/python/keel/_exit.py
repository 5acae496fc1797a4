"""What Keel does when the interpreter ends, while Python's callbacks can still run.

The runtime finishes copies to files at the exit, but a copy may be behind such a callback. So
Python's exit waits for those copies first, and only then stops the callbacks.
"""

from . import _keel


def _finish() -> None:
    try:
        copies = _keel.prepare_exit()
        try:
            copies.at(1).wait()
        except BaseException:  # After Ctrl-C, the runtime must not wait for them again.
            copies.fail("the exit was interrupted")
            raise
    finally:
        _keel.close_callbacks()


class LastHandler:
    """An atexit handler that works after all the others, since those may still use Keel.

    atexit calls the handlers that were registered before Keel's import later than this one. It
    drops its references once it has called them all.
    """

    is_exiting = False  # multiprocessing drops the handlers of a forked child, without an exit.

    def __call__(self) -> None:
        self.is_exiting = True

    def __del__(self) -> None:
        if self.is_exiting:
            _finish()
