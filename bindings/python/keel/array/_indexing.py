"""Indexing by arrays of integers and by masks, with NumPy's rules.

Such an index is split into its basic parts, which give a view, and its arrays, which a gather or a
scatter applies to that view's first axes. Indices on the host are checked there. For those on the
device, the kernel sets a flag if one is out of range, and the host waits for that.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from .. import _keel
from . import _maths
from ._creation import arange, zeros
from ._dtypes import BITS, BOOL, INDEX, NUMBERS
from ._elementwise import array_of, arrays_of, copyto, deliver, fitted, gather
from ._layout import Shape
from ._ndarray import allocate, ndarray, upload
from ._reductions import count_nonzero

Index = ndarray | NDArray[Any]

_FROM_END = 1


def flatnonzero(x: Any, /) -> ndarray:
    mask = array_of(x).astype(BOOL, copy=False).reshape(-1)
    mask.queue._refuse_in_capture("a result whose shape depends on an array's values")
    positions = allocate(mask._context, (int(count_nonzero(mask)),), INDEX)
    if positions.size:
        mask._context.run(_keel.array_compact, mask, positions, None)
    return positions


def nonzero(x: Any, /) -> tuple[ndarray, ...]:
    x = array_of(x)
    if x.ndim == 0:
        raise ValueError("an array of no dimensions has no indices")
    rest, indices = flatnonzero(x), []
    for size in x.shape[:0:-1]:
        indices.append(rest % size)
        rest //= size
    return rest, *reversed(indices)


def _out_of_bounds(index: Index, axis: int, size: int) -> IndexError | None:
    for end in (int(index.min()), int(index.max())) if index.size else ():
        if not -size <= end < size:
            return IndexError(f"index {end} is out of bounds for axis {axis} with size {size}")
    return None


class Selection:
    """The elements of `view` that one index array for each of `axes` selects.

    The shape that the indices broadcast to takes the place of those axes, after `place` others.
    """

    def __init__(
        self,
        view: ndarray,
        axes: Sequence[int],
        indices: Sequence[Index],
        place: int,
        named: Sequence[int] = (),
    ) -> None:
        """`named` has the axes' numbers for messages. Without it, the indices need no check."""
        try:
            self._picked: Shape = np.broadcast_shapes(*(it.shape for it in indices))
        except ValueError:
            shapes = [it.shape for it in indices]
            raise IndexError(f"indices of the shapes {shapes} do not broadcast") from None
        self._view = view.transpose((*axes, *(it for it in range(view.ndim) if it not in axes)))
        self._place, self._unchecked = place, []
        for index, axis, size in zip(indices, named, self._view.shape, strict=False):
            if isinstance(index, ndarray):
                self._unchecked.append((index, axis, size))
            elif error := _out_of_bounds(index, axis, size):
                raise error
        arrays = [
            it if isinstance(it, ndarray) else upload(view._context, it.astype(INDEX))
            for it in indices
        ]
        gather([view, *arrays])
        if len({it.dtype for it in arrays}) > 1:  # A uint64 must not turn negative.
            arrays = [_maths.minimum(it, 2**62) if it.dtype == BITS else it for it in arrays]
            arrays = [it.astype(INDEX, copy=False) for it in arrays]
        self._indices = tuple(arrays)
        rest = self._view.shape[len(axes) :]
        self.shape = *rest[:place], *self._picked, *rest[place:]

    def _picked_first(self, array: ndarray) -> ndarray:
        start, end = self._place, self._place + len(self._picked)
        return array.transpose((*range(start, end), *range(start), *range(end, array.ndim)))

    def _run(self, primitive: Any, other: ndarray | bytes) -> None:
        context, fault = self._view._context, None
        if self._unchecked and context.queue.captured_nodes is None:
            fault = zeros((), np.uint32, device=context.device)
        desc = {"flags": _FROM_END, "indexed": self._view, "fault": fault}
        desc |= {"indices": self._indices, "index_count": len(self._indices)}
        context.run(primitive, desc | {"index_type": NUMBERS[self._indices[0].dtype]}, other)
        if fault is not None and fault:
            for unchecked in self._unchecked:
                if error := _out_of_bounds(*unchecked):
                    raise error
            raise IndexError("an index is out of bounds")

    def read(self) -> ndarray:
        result = allocate(self._view._context, self.shape, self._view.dtype)
        self._run(_keel.array_gather, self._picked_first(result))
        return result

    def write(self, value: Any) -> None:
        source = fitted(value, self._view, len(self.shape))
        if not isinstance(source, ndarray):
            return self._run(_keel.array_scatter, source.tobytes())
        if source.ndim > len(self.shape):
            raise ValueError(f"cannot broadcast the shape {source.shape} to {self.shape}")
        source = source.astype(self._view.dtype, copy=False)
        padded = source[(*[None] * (len(self.shape) - source.ndim), ...)]
        self._run(_keel.array_scatter, self._picked_first(padded))


def _plain_part(part: Any) -> Any:
    """None, an ellipsis, a slice, an int, or an array of integers or booleans."""
    if part is None or part is ... or isinstance(part, slice):
        return part
    if not isinstance(part, ndarray | np.ndarray | Sequence | bool | np.bool_) and hasattr(
        part, "__index__"
    ):
        return operator.index(part)
    index = part if isinstance(part, ndarray) else np.asarray(part)
    if isinstance(part, Sequence) and index.size == 0:
        return index.astype(INDEX)
    if index.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices, ..., None and arrays of integers or booleans can be indices, "
            f"not {index.dtype if index.ndim or index is part else type(part)}"
        )
    can_read = not isinstance(index, ndarray) or index.queue.captured_nodes is None
    return int(index) if index.ndim == 0 and index.dtype != BOOL and can_read else index


def _parts_of(key: Any) -> tuple[Any, ...]:
    return tuple(map(_plain_part, key if isinstance(key, tuple) else (key,)))


def _is_array(part: Any) -> bool:
    return isinstance(part, ndarray | np.ndarray)


def _axes_taken(part: Any) -> int:
    if _is_array(part) and part.dtype == BOOL:
        return int(part.ndim)
    return int(part is not None and part is not ...)


def _check_mask(x: ndarray, mask: Index, axis: int) -> None:
    wanted = x.shape[axis : axis + mask.ndim]
    if len(wanted) < mask.ndim or any(
        a not in (b, 0) for a, b in zip(mask.shape, wanted, strict=True)
    ):
        raise IndexError(
            f"a mask of the shape {mask.shape} does not fit {x.shape} from axis {axis}"
        )


def _select(x: ndarray, parts: tuple[Any, ...]) -> Selection:
    spare = x.ndim - sum(map(_axes_taken, parts))
    if spare < 0:
        raise IndexError(f"too many indices for an array of {x.ndim} dimensions")
    basic: list[Any] = []
    indices: list[Index] = []
    axes: list[int] = []  # Of the view, for each index,
    named: list[int] = []  # and of x.
    advanced = []  # The place in `parts` and the view's axis, for arrays and for integers.
    axis = view_axis = 0
    for place, part in enumerate(parts):
        taken = spare if part is ... else _axes_taken(part)
        if _is_array(part) or type(part) is int:
            advanced.append((place, view_axis))
        if not _is_array(part):
            basic.append(part)
            view_axis += taken if part is ... else type(part) is not int
        else:
            arrays: Sequence[Index] = [part]
            if part.dtype == BOOL:
                _check_mask(x, part, axis)
                arrays = (part if part.ndim else part[None]).nonzero()
            basic += [slice(None)] * taken or [None]  # A lone boolean selects from a new axis.
            indices += arrays
            axes += range(view_axis, view_axis + len(arrays))
            named += range(axis, axis + len(arrays))
            view_axis += len(arrays)
        axis += taken
    are_adjacent = advanced[-1][0] - advanced[0][0] == len(advanced) - 1
    only_masks = all(it.dtype == BOOL for it in parts if _is_array(it))
    place = advanced[0][1] if are_adjacent else 0
    return Selection(x[tuple(basic)], axes, indices, place, () if only_masks else named)


def get_selection(x: ndarray, key: Any) -> ndarray:
    parts = _parts_of(key)
    return _select(x, parts).read() if any(map(_is_array, parts)) else x[parts]


def set_selection(x: ndarray, key: Any, value: Any) -> None:
    parts = _parts_of(key)
    if not any(map(_is_array, parts)):
        x[parts] = value
        return
    mask = parts[0]
    if len(parts) == 1 and mask.dtype == BOOL and mask.size:
        value = value if isinstance(value, ndarray) else np.asarray(value, x.dtype)
        if value.size == 1:  # This needs no count of the mask, and so no wait.
            _check_mask(x, mask, 0)
            where = mask[(..., *[None] * (x.ndim - mask.ndim))]
            return copyto(x, value.reshape(()), where=where)
    _select(x, parts).write(value)


def _integers(indices: Any) -> Index:
    index = indices if isinstance(indices, ndarray) else np.asarray(indices)
    if index.dtype.kind not in "iu" and (index.size or index is indices):
        raise IndexError(f"indices must be integers, not {index.dtype}")
    return index


def take(
    x: Any,
    indices: Any,
    /,
    axis: int | None = None,
    out: ndarray | None = None,
    mode: str = "raise",
) -> ndarray:
    """The modes "wrap" and "clip" bring indices into range, and so need not wait for a check."""
    x = array_of(x).reshape(-1) if axis is None else array_of(x)
    axis, index = normalize_axis_index(axis or 0, x.ndim), _integers(indices)
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"the mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    size, named = x.shape[axis], [axis]
    if mode != "raise" and size:
        index, named = index if index.dtype == BITS else index.astype(INDEX, copy=False), []
        index = index % size if mode == "wrap" else index.clip(0, size - 1)
    return deliver(Selection(x, [axis], [index], axis, named).read(), out)


def take_along_axis(x: Any, indices: Any, /, axis: int = -1) -> ndarray:
    x, index = arrays_of(x, _integers(indices))
    axis = normalize_axis_index(axis, x.ndim)
    if index.ndim != x.ndim:
        raise ValueError(f"the array has {x.ndim} dimensions, and the indices have {index.ndim}")
    grid = [
        index if it == axis else arange(size, device=x.device)[(..., *[None] * (x.ndim - 1 - it))]
        for it, size in enumerate(x.shape)
    ]
    return Selection(x, range(x.ndim), grid, 0, range(x.ndim)).read()


def pick(x: ndarray, positions: ndarray, axis: int = 0) -> ndarray:
    """As `take`, for positions that are known to be in range."""
    return Selection(x, [axis], [positions], axis).read()
