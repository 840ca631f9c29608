"""NumPy's basic indexing, as one op call."""

from __future__ import annotations

import operator
from typing import Any

import torch

from torch_cann_ops._ops import strided_slice
from torch_cann_ops._windows import INT64_MAX, INT64_MIN


def _integer(value: Any, what: str) -> Any:
    if isinstance(value, (int, torch.SymInt)) and not isinstance(value, bool):
        return value
    is_mask = isinstance(value, bool) or getattr(value, "dtype", None) in (torch.bool, bool)
    if is_mask or not hasattr(value, "__index__") or getattr(value, "ndim", 0) > 0:
        raise IndexError(
            f"sliced: {what}, but got {type(value).__name__} {value!r}. "
            "For advanced indexing, index the tensor itself."
        )
    return operator.index(value)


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


def _without_ellipsis(items: tuple[Any, ...], rank: int) -> tuple[Any, ...]:
    ellipses = [position for position, item in enumerate(items) if item is Ellipsis]
    named = len([item for item in items if item is not None]) - len(ellipses)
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
        starts, ends, axes, steps = [], [], [], []
        kept: list[int | None] = []  # the result's axes: one of the input's, or a new one
        axis = 0
        for item in _without_ellipsis(index if isinstance(index, tuple) else (index,), x.dim()):
            if item is None:
                kept.append(None)
                continue
            is_slice = isinstance(item, slice)
            if is_slice:
                kept.append(axis)
            if not (is_slice and item.start is None and item.stop is None and item.step is None):
                bounds = _slice_bounds(item) if is_slice else _index_bounds(item, axis, x.size(axis))
                starts.append(bounds[0])
                ends.append(bounds[1])
                steps.append(bounds[2])
                axes.append(axis)
            axis += 1
        result = strided_slice(x, starts, ends, axes, steps)
        if kept == list(range(x.dim())):
            return result
        return result.view([1 if dim is None else result.size(dim) for dim in kept])
