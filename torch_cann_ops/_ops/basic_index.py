"""NumPy's basic index, read once for `sliced` and for `explain`. Dynamo traces all of this."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Proxy

from torch_cann_ops._ops.arguments import INT64_MAX, as_integer, holds, shown, slice_lists


def _integer(value: Any, rule: str) -> Any:
    is_array = not isinstance(value, (int, torch.SymInt, Proxy)) and getattr(value, "ndim", 0) > 0
    number = None if is_array else as_integer(value)
    is_mask = isinstance(number, torch.Tensor) and number.dtype == torch.bool
    if number is None or isinstance(number, bool) or is_mask:
        raise IndexError(
            f"sliced: {rule}, but got {shown(value)}. "
            "For advanced indexing, index the tensor itself."
        )
    return number


def _field(value: Any) -> Any:
    if isinstance(value, torch.Tensor) and value.dim() > 0 and value.numel() == 1:
        value = value.reshape(())  # as torch's own slices allow
    return None if value is None else _integer(value, "a slice must hold ints or None")


def _is(item: Any, marker: Any) -> bool:
    # Under torch.compile, `is` on a slice would fix its bounds to their present values.
    return not isinstance(item, (slice, int)) and item is marker


def read_index(x: Any, index: Any) -> tuple[tuple[Any, ...], list[tuple[int, bool]]]:
    """The lists of `strided_slice`, and the axes of size 1 to add (True) or drop afterwards.

    A torch.fx proxy has no rank, so what follows a ``...`` is counted from the back.
    """
    items = index if isinstance(index, tuple) else (index,)
    ellipses = [position for position, item in enumerate(items) if _is(item, Ellipsis)]
    named = len([item for item in items if not _is(item, None)]) - len(ellipses)
    if len(ellipses) > 1:
        raise IndexError(f"sliced: an index may hold one ..., but got {len(ellipses)}")
    if not isinstance(x, Proxy) and named > x.dim():
        rank = x.dim()
        raise IndexError(f"sliced: a tensor of rank {rank} takes {rank} indices, but got {named}")

    split = ellipses[0] if ellipses else len(items)
    starts, ends, axes, steps, changes = [], [], [], [], []
    for part, axis, direction in ((items[:split], 0, 1), (items[:split:-1], -1, -1)):
        place = axis
        for item in part:
            if _is(item, None):
                changes.append((place, True))
                place += direction
                continue
            if isinstance(item, slice):
                bounds = _field(item.start), _field(item.stop), _field(item.step)
                place += direction
            else:
                bounds = _one_element(x, axis, item)
                changes.append((place, False))
            if any(bound is not None for bound in bounds):
                starts.append(bounds[0])
                ends.append(bounds[1])
                steps.append(bounds[2])
                axes.append(axis if isinstance(x, Proxy) else axis % x.dim())
            axis += direction
    return slice_lists("sliced", starts, ends, axes, steps), changes


def _one_element(x: Any, axis: int, item: Any) -> tuple[Any, Any, Any]:
    index = _integer(item, "an index must be an int, a slice, ... or None")
    if isinstance(x, Proxy) or isinstance(index, Proxy) or torch.jit.is_tracing():
        # A trace keeps no check. Out of range this slice is empty, so dropping its axis raises.
        return index, index + 1 + (index == -1) * INT64_MAX, 1
    size = x.size(axis)
    if holds(index < -size) or holds(index >= size):
        raise IndexError(
            f"sliced: index {index} is out of range for axis {axis % x.dim()} of size {size}"
        )
    if torch.compiler.is_compiling():  # where only the data may tell
        torch._check(index >= -size)
        torch._check(index < size)
    # A step beyond any size takes one element, whatever the index's sign.
    return index, INT64_MAX, INT64_MAX


def reshaped(x: torch.Tensor, changes: list[tuple[int, bool]]) -> torch.Tensor:
    """With the axes of size 1 that `read_index` adds and drops."""
    for place, adds in changes:
        x = x.unsqueeze(place) if adds else x.select(place, 0)
    return x
