"""The wrappers' `memory_format`. Any layout is the contiguous one with its axes permuted."""

from __future__ import annotations

from typing import Any

import torch

from torch_cann_ops._ops.arguments import holds, shown
from torch_cann_ops._ops.table import Op


def _by_falling_stride(x: torch.Tensor) -> list[int]:
    """An expanded axis has no place in memory, so it keeps its own."""
    placed = [axis for axis in range(x.dim()) if not holds(x.stride(axis) == 0)]
    order: list[int] = []
    # Not `sorted`, which dynamo cannot run on symbolic strides.
    for axis in placed:
        position = len(order)
        while position > 0 and _lies_outside(x, axis, order[position - 1]):
            position -= 1
        order.insert(position, axis)
    return [order[placed.index(axis)] if axis in placed else axis for axis in range(x.dim())]


def _lies_outside(x: torch.Tensor, axis: int, other: int) -> bool:
    if holds(x.stride(axis) == x.stride(other)):
        return holds(x.shape[other] == 1) and not holds(x.shape[axis] == 1)
    return holds(x.stride(axis) > x.stride(other))


def _axes_in_memory(name: str, x: torch.Tensor, memory_format: Any) -> list[int]:
    """The result's axes, from the outermost to the innermost."""
    if memory_format == torch.preserve_format:
        return _by_falling_stride(x)
    if memory_format != torch.channels_last and memory_format != torch.channels_last_3d:
        raise TypeError(
            f"{name}: memory_format must be a torch.memory_format, but got {shown(memory_format)}"
        )
    rank = 4 if memory_format == torch.channels_last else 5
    if x.dim() != rank:
        raise RuntimeError(
            f"{name}: memory_format {memory_format} needs an input of rank {rank}, but got rank "
            f"{x.dim()}"
        )
    return [0, *range(2, rank), 1]


def in_memory_order(
    op: Op, x: torch.Tensor, lists: Any, memory_format: Any
) -> tuple[list[int] | None, Any]:
    """The permutation of `x` to call the op on, if any, and the lists for that call."""
    if memory_format is None or memory_format == torch.contiguous_format:
        return None, lists
    order = _axes_in_memory(op.name, x, memory_format)
    rank, axes = len(order), lists[op.axes_position]
    named = [dim for axis in axes for dim in range(rank) if axis in (dim, dim - rank)]
    if len(set(named)) != len(axes) or order == list(range(rank)):
        return None, lists  # the op then reports bad axes as they were given
    return order, op.with_axes(lists, [order.index(dim) for dim in named])
