"""Compiles source ahead of time, with no device."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from . import _keel
from ._handles import CodeSource, describe_code, wraps


@wraps("bundle")
class _BundleHandle(_keel.Handle):
    pass


@dataclass(frozen=True)
class Bundle:
    code: bytes = field(repr=False)  # Device.load takes it with no compiler.
    log: str  # The compilers' warnings.


def compile(
    source: CodeSource, targets: str | Sequence[str] = (), options: str | None = None
) -> Bundle:
    """Compiles for such targets as "sm_90", "gfx90a", "vulkan" and "opencl", or all usual ones."""
    names = [targets] if isinstance(targets, str) else list(targets)
    handle = _keel.compile(
        describe_code(source) | {"options": options, "targets": names, "target_count": len(names)}
    )
    info = _keel.bundle_info(handle)
    return Bundle(_keel.bytes_at(info["bytes"], info["size"]), info["log"])
