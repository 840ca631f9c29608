"""The typed wrappers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, SupportsIndex

import torch
from torch.compiler import is_dynamo_compiling
from torch.fx import Proxy

from torch_cann_ops._native.load import shortcut_to
from torch_cann_ops._ops.arguments import check_tensor, flip_lists, slice_lists
from torch_cann_ops._ops.layouts import in_memory_order
from torch_cann_ops._ops.table import FLIP, SLICE_V2, STRIDED_SLICE, Op

Int = SupportsIndex | torch.SymInt
Ints = Iterable[Int] | Int
Bounds = Iterable[Int | None] | Int | None

_CONTIGUOUS = torch.contiguous_format
_flip, _slice_v2, _strided_slice = map(shortcut_to, ("flip", "slice_v2", "strided_slice"))


def _with_traced_entries(op: Op, lists: Any) -> list[list[Any]]:
    """Under torch.jit.trace a size is a tensor, and the trace must keep the link to it."""
    note = torch.ops.cann_internal.trace_entry
    return [
        [
            note(argument.name, len(values), position, value) if torch.is_tensor(value) else value
            for position, value in enumerate(values)
        ]
        for argument, values in zip(op.overload._schema.arguments[1:], lists)
    ]


def _call(op: Op, x: torch.Tensor, lists: Any) -> torch.Tensor:
    result: torch.Tensor = op.overload(
        x, *(_with_traced_entries(op, lists) if torch.jit.is_tracing() else lists)
    )
    return result


def run(op: Op, x: torch.Tensor, lists: Any, memory_format: Any = _CONTIGUOUS) -> torch.Tensor:
    """The way for every call that the shortcut leaves."""
    check_tensor(op.name, x)
    if memory_format is None or memory_format == _CONTIGUOUS:
        return _call(op, x, lists)
    if isinstance(x, Proxy):  # which has no rank or strides yet
        return x.tracer.create_proxy(
            "call_function", globals()[op.name], (x, *lists), {"memory_format": memory_format}
        )
    order, lists = in_memory_order(op, x, lists, memory_format)
    if order is None:
        return _call(op, x, lists)
    return _call(op, x.permute(order), lists).permute([order.index(dim) for dim in range(x.dim())])


def slice_v2(
    x: torch.Tensor,
    starts: Bounds,
    ends: Bounds,
    axes: Ints | None = None,
    steps: Bounds = None,
    *,
    memory_format: torch.memory_format = _CONTIGUOUS,
) -> torch.Tensor:
    """Takes ``starts[i]:ends[i]:steps[i]`` on each ``axes[i]``, as a new tensor.

    Args:
        x: A dense tensor of any dtype and strides, of rank at most 8.
        starts: The first indices. As in Python, negative bounds count from the end, bounds out of
            range are clamped, and None is the edge.
        ends: The indices to stop before.
        axes: Distinct axes; by default the first ``len(starts)``.
        steps: Positive steps; by default 1. `strided_slice` takes negative ones.
        memory_format: The result's layout. ``torch.preserve_format`` keeps the order of the
            strides of `x`.
    """
    if not is_dynamo_compiling():
        result = _slice_v2(x, starts, ends, axes, steps, memory_format)
        if result is not None:
            return result
    return run(SLICE_V2, x, slice_lists("slice_v2", starts, ends, axes, steps), memory_format)


def strided_slice(
    x: torch.Tensor,
    starts: Bounds,
    ends: Bounds,
    axes: Ints | None = None,
    steps: Bounds = None,
    *,
    memory_format: torch.memory_format = _CONTIGUOUS,
) -> torch.Tensor:
    """As `slice_v2`, with any non-zero steps and exactly Python's results.

    To run backwards through index 0, give None as the end.
    """
    if not is_dynamo_compiling():
        result = _strided_slice(x, starts, ends, axes, steps, memory_format)
        if result is not None:
            return result
    lists = slice_lists("strided_slice", starts, ends, axes, steps)
    return run(STRIDED_SLICE, x, lists, memory_format)


def flip(
    x: torch.Tensor, dims: Ints, *, memory_format: torch.memory_format = _CONTIGUOUS
) -> torch.Tensor:
    """Reverses `x` along `dims`, one axis or several distinct ones, as a new tensor.

    With ``memory_format=torch.preserve_format`` it keeps the layout, as `torch.flip` does on a CPU.
    """
    if not is_dynamo_compiling():
        result = _flip(x, dims, memory_format)
        if result is not None:
            return result
    return run(FLIP, x, flip_lists("flip", dims), memory_format)
