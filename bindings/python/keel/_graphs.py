"""Graphs, which record operations once to be replayed many times."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack, final

from . import _keel
from ._buffers import Buffer
from ._errors import InvalidArgumentError
from ._handles import HostMemory, wraps
from ._modules import Kernel
from ._operations import (
    CopyOptions,
    Extent,
    LaunchOptions,
    describe_copy,
    describe_fill,
    describe_launch,
)

if TYPE_CHECKING:
    from ._devices import Device


@final
@wraps("graph")
class Graph(_keel.Handle):
    """Each method adds a node that runs `after` earlier ones, and gives its number.

    With `replace`, it changes that node for later replays instead.
    """

    _awaits_capture = False  # It only stands in for the graph that Queue.capture is to make.

    def __new__(cls, device: Device) -> Graph:
        return _keel.graph_create(device)

    def launch(
        self,
        kernel: Kernel,
        grid: Extent,
        workgroup_size: Extent | None,
        /,
        *arguments: object,
        after: Sequence[int] = (),
        replace: int | None = None,
        **options: Unpack[LaunchOptions],
    ) -> int:
        launch = describe_launch((kernel, grid, workgroup_size, *arguments), options)
        return self._record({"launch": launch}, after, replace)

    def copy(
        self,
        source: Buffer | HostMemory,
        target: Buffer,
        *,
        after: Sequence[int] = (),
        replace: int | None = None,
        **options: Unpack[CopyOptions],
    ) -> int:
        return self._record({"copy": describe_copy(source, target, options)[0]}, after, replace)

    def fill(
        self,
        buffer: Buffer,
        pattern: HostMemory,
        *,
        after: Sequence[int] = (),
        replace: int | None = None,
    ) -> int:
        return self._record({"fill": describe_fill(buffer, pattern)}, after, replace)

    def _check_complete(self) -> None:
        if self._awaits_capture:
            raise InvalidArgumentError(
                "a captured graph can be used only once its `with` block has ended without an error"
            )

    def _record(self, node: dict[str, Any], after: Sequence[int], replace: int | None) -> int:
        self._check_complete()
        earlier = list(after)
        node |= {"dependencies": earlier, "dependency_count": len(earlier)}
        if replace is None:
            return _keel.graph_add(self, node)
        _keel.graph_update(self, replace, node)
        return replace
