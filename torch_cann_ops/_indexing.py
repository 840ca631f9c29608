"""NumPy's basic indexing, as one op call."""

from __future__ import annotations

import operator
from typing import Any

import torch

from torch_cann_ops._ops import strided_slice
from torch_cann_ops._table import INT64_MAX, INT64_MIN


def _integer(value: Any, what: str) -> Any:
    number = value
    if not isinstance(value, (int, torch.SymInt)):
        if getattr(value, "ndim", None) == 0:
            number = value.item()  # unlike operator.index, this can be traced
        elif hasattr(value, "__index__") and not hasattr(value, "ndim"):
            number = operator.index(value)
    if isinstance(number, bool) or not isinstance(number, (int, torch.SymInt)):
        raise IndexError(
            f"sliced: {what}, but got {type(value).__name__} {value!r}. "
            "For advanced indexing, index the tensor itself."
        )
    return number


def _slice_field(value: Any, default: int) -> Any:
    if value is None:
        return default
    value = _integer(value, "a slice must hold ints or None")
    # Python clamps any bound, but the op takes int64. A traced one is int64 already.
    return value if torch.compiler.is_compiling() else max(min(value, INT64_MAX), INT64_MIN)


def _slice_bounds(item: slice) -> tuple[Any, Any, Any]:
    step = _slice_field(item.step, 1)
    first, last = (0, INT64_MAX) if step > 0 else (INT64_MAX, INT64_MIN)
    return _slice_field(item.start, first), _slice_field(item.stop, last), step


def _index_bounds(item: Any, axis: int, size: int) -> tuple[Any, Any, Any]:
    index = _integer(item, "an index must be an int, a slice, ... or None")
    if index < -size or index >= size:
        raise IndexError(f"sliced: index {index} is out of range for axis {axis} of size {size}")
    # A step beyond any size takes one element, whatever the index's sign.
    return index, INT64_MAX, INT64_MAX


def _is(item: Any, marker: Any) -> bool:
    # Under torch.compile, `is` on a slice would fix its bounds to their present values.
    return not isinstance(item, (slice, int)) and item is marker


def _without_ellipsis(items: tuple[Any, ...], rank: int) -> tuple[Any, ...]:
    ellipses = [position for position, item in enumerate(items) if _is(item, Ellipsis)]
    named = len([item for item in items if not _is(item, None)]) - len(ellipses)
    if len(ellipses) > 1:
        raise IndexError(f"sliced: an index may hold one ..., but got {len(ellipses)}")
    if named > rank:
        raise IndexError(f"sliced: a tensor of rank {rank} takes {rank} indices, but got {named}")
    at = ellipses[0] if ellipses else len(items)
    return (*items[:at], *[slice(None)] * (rank - named), *items[at + 1 :])


class sliced:  # noqa: N801  (it reads as a function)
    """``sliced(x)[..., ::-2, 1:]`` indexes as NumPy does, and gives a new contiguous tensor.

    The index may hold slices with any non-zero step, ints, one ``...``, and ``None``.
    """

    def __init__(self, x: torch.Tensor) -> None:
        if not isinstance(x, torch.Tensor):
            raise TypeError(f"sliced: x must be a tensor, but got {type(x).__name__}")
        self._x = x

    def __getitem__(self, index: Any) -> torch.Tensor:
        x = self._x
        items = _without_ellipsis(index if isinstance(index, tuple) else (index,), x.dim())
        starts, ends, axes, steps = [], [], [], []
        for axis, item in enumerate([item for item in items if not _is(item, None)]):
            if not isinstance(item, slice):
                start, end, step = _index_bounds(item, axis, x.size(axis))
            elif item.start is None and item.stop is None and item.step is None:
                continue
            else:
                start, end, step = _slice_bounds(item)
            starts.append(start)
            ends.append(end)
            axes.append(axis)
            steps.append(step)
        result = strided_slice(x, starts, ends, axes, steps)
        # What remains only drops and adds axes of size 1.
        axis = 0
        for item in items:
            if _is(item, None):
                result = result.unsqueeze(axis)
            elif not isinstance(item, slice):
                result = result.select(axis, 0)
                continue
            axis += 1
        return result
