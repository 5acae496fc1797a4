"""One exception for each status."""

from . import _keel


class Error(Exception):
    """A failure that Keel reports. `status` is its keel_status_t."""

    status = 0


class InvalidArgumentError(Error, ValueError):
    """The call is wrong on any device."""

    status = 1


class OutOfMemoryError(Error, MemoryError):
    """Raised after garbage has been collected and the call tried again."""

    status = 2


class UnsupportedError(Error):
    """Valid, but this device cannot do it."""

    status = 3


class NotFoundError(Error, LookupError):
    """No such device, kernel, variable, property or file."""

    status = 4


class BadCodeObjectError(Error):
    """Damaged, over a limit, or of no known format."""

    status = 5


class WrongTargetError(Error):
    """Sound code, but for another device."""

    status = 6


class CompileError(Error):
    """The message holds the compiler's log."""

    status = 7


class TimedOutError(Error, TimeoutError):
    """A wait ran out of time. The work goes on."""

    status = 8


class QueueFullError(Error):
    """The queue has `max_pending` unfinished operations."""

    status = 9


class CancelledError(Error):
    """The queue was cancelled, or nothing can raise the signal any more."""

    status = 10


class DeviceLostError(Error):
    """Permanent, for this device in this process."""

    status = 11


class ForkedError(Error):
    """The handle or driver belongs to the parent process."""

    status = 12


class UnavailableError(Error):
    """A driver or tool is missing or would not start."""

    status = 13


class ShutDownError(Error):
    """The instance has been shut down."""

    status = 14


class InputOutputError(Error, OSError):
    """A file could not be read or written."""

    status = 15


class AbortedError(Error):
    """A host function raised an exception, or the program failed the signal."""

    status = 16


class InternalError(Error):
    """A vendor error with no better status, or a fault in Keel."""

    status = 17


class AssertFailedError(Error):
    """An assert in a kernel failed."""

    status = 18


_BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}


def make_error(status: int, message: bytes) -> Error:
    error = _BY_STATUS.get(status, Error)(
        message.decode(errors="replace") or _keel.status_name(status)
    )
    error.status = status
    return error
