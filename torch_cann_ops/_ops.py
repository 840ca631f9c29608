"""The typed wrappers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, SupportsIndex

import torch
from torch.compiler import is_dynamo_compiling

from torch_cann_ops._arguments import as_list, slice_lists
from torch_cann_ops._native import load

Ints = Iterable[SupportsIndex | torch.SymInt]


def _plain(value: Any) -> Any:
    # Dynamo takes a NumPy integer for a tensor, which the dispatcher would refuse.
    is_array = not isinstance(value, (int, torch.SymInt)) and hasattr(value, "ndim")
    return value.item() if is_array else value


def _entry(name: str) -> Callable[..., torch.Tensor]:
    """Calls an op on a tensor and its lists, by the C++ shortcut where that applies."""
    op = getattr(torch.ops.cann, name).default
    shortcut = getattr(load.SHORTCUT, name, op)

    def call(x: torch.Tensor, *lists: Any) -> Any:
        if is_dynamo_compiling():
            return op(x, *[[_plain(value) for value in values] for values in lists])
        result = shortcut(x, *lists)
        return op(x, *lists) if result is None else result

    return call


_flip, _slice_v2, _strided_slice = map(_entry, ("flip", "slice_v2", "strided_slice"))


def slice_v2(
    x: torch.Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> torch.Tensor:
    """Takes ``starts[i]:ends[i]:steps[i]`` on each ``axes[i]``, as a new contiguous tensor.

    Args:
        x: A dense tensor of any dtype and strides, of rank at most 8.
        starts: The first indices. As in Python, negative bounds count from the end, and bounds
            out of range are clamped.
        ends: The indices to stop before.
        axes: Distinct axes; by default the first ``len(starts)``.
        steps: Positive steps; by default 1. `strided_slice` takes negative ones.
    """
    return _slice_v2(x, *slice_lists(starts, ends, axes, steps))


def strided_slice(
    x: torch.Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> torch.Tensor:
    """As `slice_v2`, with any non-zero steps and exactly Python's results.

    To run backwards through index 0, give an end below ``-size``, such as ``-2**63``.
    """
    return _strided_slice(x, *slice_lists(starts, ends, axes, steps))


def flip(x: torch.Tensor, dims: Ints | SupportsIndex) -> torch.Tensor:
    """Reverses `x` along `dims`, one axis or several distinct ones, as a new contiguous tensor."""
    return _flip(x, as_list(dims))
