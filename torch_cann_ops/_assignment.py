"""``sliced(x)[index] = value``, as a copy into a view that runs forwards. Dynamo traces this."""

from __future__ import annotations

from typing import Any

import torch

from torch_cann_ops._arguments import shown
from torch_cann_ops._basic_index import read_index
from torch_cann_ops._ops import flip
from torch_cann_ops._switch import enabled_on_this_thread
from torch_cann_ops._table import LONGEST_STEP, MAX_RANK


def _rising(x: torch.Tensor, axis: int, start: Any, end: Any, step: Any) -> torch.Tensor:
    """The elements of a slice, in rising order."""
    if step == 0:
        raise RuntimeError(f"sliced: steps must not be zero, but got 0 for axis {axis}")
    skipped = [slice(None)] * axis
    stride = abs(step) if abs(step) < LONGEST_STEP else LONGEST_STEP
    start, end = (
        max(min(bound, LONGEST_STEP), -LONGEST_STEP) if isinstance(bound, int) else bound
        for bound in (start, end)
    )
    if step > 0:
        return x[(*skipped, slice(start, end, stride))]
    # One past -1 is the far end, and not 0.
    low, high = (bound + 1 + (bound == -1) * LONGEST_STEP for bound in (end, start))
    span = x[(*skipped, slice(low, high))]
    return span[(*skipped, slice((span.shape[axis] - 1) % stride, None, stride))]


def _as_tensor(value: Any, x: torch.Tensor) -> Any:
    if isinstance(value, (torch.Tensor, bool, int, float, complex, torch.SymInt, torch.SymFloat)):
        return value
    if not isinstance(value, (list, tuple, range)) and not hasattr(value, "__array__"):
        raise TypeError(
            f"sliced: the value must be a tensor, an array or a number, but got {shown(value)}"
        )
    # torch takes no array with negative strides, and a copy has none.
    return torch.as_tensor(value.copy() if hasattr(value, "strides") else value, dtype=x.dtype)


def _may_share_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or a is b:
        return True
    if any(
        type(t) not in (torch.Tensor, torch.nn.Parameter)
        or not torch._C._has_storage(t)
        or torch._is_functional_tensor(t)
        for t in (a, b)
    ):
        return True
    first, second = a.untyped_storage(), b.untyped_storage()
    return first.data_ptr() < second.data_ptr() + second.nbytes() and (
        second.data_ptr() < first.data_ptr() + first.nbytes()
    )


def _check_broadcasts(value: torch.Tensor, target: torch.Tensor) -> None:
    wanted = [1] * (value.dim() - target.dim()) + list(target.shape)
    if any(size != 1 and size != goal for size, goal in zip(value.shape[::-1], wanted[::-1])):
        raise RuntimeError(
            f"sliced: the value must broadcast to the shape of the index, {list(target.shape)}, "
            f"but got shape {list(value.shape)}"
        )


def assign(x: torch.Tensor, index: Any, value: Any) -> None:
    """Gives NumPy's result, also where the value overlaps `x`."""
    lists, changes = read_index(x, index)
    target = x
    backwards = [False] * x.dim()
    for start, end, axis, step in zip(*lists):
        target = _rising(target, axis, start, end, step)
        backwards[axis] = bool(step < 0)
    for place, adds in changes:
        if adds:
            backwards.insert(place % (target.dim() + 1), False)
        else:
            del backwards[place]
        target = target.unsqueeze(place) if adds else target.select(place, 0)

    value = _as_tensor(value, x)
    if isinstance(value, torch.Tensor):
        if not torch.jit.is_tracing():
            _check_broadcasts(value, target)
        dims = [-back for back in range(1, min(value.dim(), target.dim()) + 1) if backwards[-back]]
        if dims or _may_share_memory(value, x):
            value = flip(value, dims) if value.dim() <= MAX_RANK else value.flip(dims)
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        target[...] = value
    else:
        with enabled_on_this_thread():
            target[...] = value
