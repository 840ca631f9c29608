"""``sliced(x)[index] = value``, as a copy into an ascending view. Dynamo traces this."""

from __future__ import annotations

from typing import Any

import torch

from torch_cann_ops._enable.switch import assigning
from torch_cann_ops._ops.arguments import clamped, holds, shown
from torch_cann_ops._ops.basic_index import read_index, reshaped
from torch_cann_ops._ops.table import LONGEST_STEP, MAX_RANK, STRIDED_SLICE
from torch_cann_ops._ops.wrappers import flip, run


def _ascending(x: torch.Tensor, axis: int, start: Any, end: Any, step: Any) -> torch.Tensor:
    """The elements of a slice, in ascending order."""
    if step == 0:
        raise RuntimeError(f"sliced: steps must not be zero, but got 0 for axis {axis}")
    skipped = [slice(None)] * axis
    # aten.slice overflows near the limits of int64.
    start, end, step = (clamped(value, LONGEST_STEP) for value in (start, end, step))
    if step > 0:
        return x[(*skipped, slice(start, end, step))]
    # One past -1 is the far end, and not 0.
    low, high = (LONGEST_STEP if bound == -1 else bound + 1 for bound in (end, start))
    span = x[(*skipped, slice(low, high))]
    return span[(*skipped, slice((span.shape[axis] - 1) % -step, None, -step))]


def _first_tensor(value: Any) -> torch.Tensor | None:
    for item in value if isinstance(value, (list, tuple)) else []:
        if (found := _first_tensor(item)) is not None:
            return found
    return value if isinstance(value, torch.Tensor) else None


def _stacked(value: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """Unlike torch.as_tensor, this keeps gradients. Each item is rounded once, to the target."""
    if isinstance(value, (list, tuple)) and value:
        return torch.stack([_stacked(item, dtype, device) for item in value])
    item = value if isinstance(value, torch.Tensor) else torch.as_tensor(value, dtype=dtype)
    return item.to(dtype).to(device)


def _as_tensor_or_number(value: Any, x: torch.Tensor) -> Any:
    if isinstance(value, (torch.Tensor, bool, int, float, complex, torch.SymInt, torch.SymFloat)):
        return value
    if isinstance(value, (list, tuple)) and (first := _first_tensor(value)) is not None:
        return _stacked(value, x.dtype, first.device)
    if isinstance(value, (list, tuple, range)):
        return torch.as_tensor(value, dtype=x.dtype)
    if not hasattr(value, "ndim"):
        raise TypeError(
            f"sliced: the value must be a tensor, an array or a number, but got {shown(value)}"
        )
    # torch takes no array with negative strides, and a copy has none.
    return value.item() if value.ndim == 0 else torch.as_tensor(value.copy())


def _addresses(x: torch.Tensor) -> range | None:
    """Those of the storage, for a tensor that has bytes of its own. Raises if they are too few."""
    is_plain = type(x) in (torch.Tensor, torch.nn.Parameter) and not torch._is_functional_tensor(x)
    if not is_plain or not torch._C._has_storage(x) or x.is_meta:
        return None
    storage = x.untyped_storage()
    last = x.storage_offset() + sum((size - 1) * step for size, step in zip(x.shape, x.stride()))
    if x.numel() > 0 and (last + 1) * x.itemsize > storage.nbytes():
        raise RuntimeError(
            f"sliced: a tensor must lie in its storage, but one needs {(last + 1) * x.itemsize} "
            f"bytes and its storage has {storage.nbytes()}. Was the storage freed or shrunk?"
        )
    return range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())


def _may_overlap(target: range | None, value: torch.Tensor) -> bool:
    source = None if target is None else _addresses(value)
    return (
        target is None
        or source is None
        or (source.start < target.stop and target.start < source.stop)
    )


def _check_broadcasts(value: torch.Tensor, target: torch.Tensor) -> None:
    wanted = [1] * (value.dim() - target.dim()) + list(target.shape)
    if any(
        holds(size != 1) and holds(size != goal)
        for size, goal in zip(value.shape[::-1], wanted[::-1])
    ):
        raise RuntimeError(
            f"sliced: the value must broadcast to the shape of the index, {list(target.shape)}, "
            f"but got shape {list(value.shape)}"
        )


def _assign_by_indices(x: torch.Tensor, lists: Any, changes: Any, value: Any) -> None:
    """For torch.jit.trace, whose ONNX exporter silently drops a write through a chain of views."""
    rank = x.dim()
    places = [
        torch.arange(x.size(axis), device=x.device).view([-1] + [1] * (rank - 1 - axis))
        for axis in range(rank)
    ]
    indices = [reshaped(run(STRIDED_SLICE, place.expand_as(x), lists), changes) for place in places]
    value = value.to(x).clone() if isinstance(value, torch.Tensor) else x.new_full([], value)
    while value.dim() > (indices[0].dim() if indices else 0):
        value = value[0]
    if indices:
        x.index_put_(tuple(indices), value.expand_as(indices[0]))
    else:
        x.copy_(value)


def assign(x: torch.Tensor, index: Any, value: Any) -> None:
    """Gives NumPy's result, also where the value overlaps `x`."""
    lists, changes = read_index(x, index)
    value = _as_tensor_or_number(value, x)
    if torch.jit.is_tracing():
        _assign_by_indices(x, lists, changes, value)
        return
    target = x
    backwards = [False] * x.dim()
    for start, end, axis, step in zip(*lists):
        target = _ascending(target, axis, start, end, step)
        backwards[axis] = bool(step < 0)
    for place, adds in changes:
        if adds:
            backwards.insert(place % (len(backwards) + 1), False)
        else:
            backwards.pop(place)
    target = reshaped(target, changes)

    addresses = None if torch.compiler.is_compiling() else _addresses(target)
    if isinstance(value, torch.Tensor):
        _check_broadcasts(value, target)
        dims = [-back for back in range(1, min(value.dim(), target.dim()) + 1) if backwards[-back]]
        if _may_overlap(addresses, value) or dims:
            value = flip(value, dims) if value.dim() <= MAX_RANK else value.flip(dims)
    if torch.compiler.is_compiling():
        target[...] = value
    else:
        with assigning():
            target[...] = value
