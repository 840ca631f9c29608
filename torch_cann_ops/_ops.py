"""The typed wrappers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, SupportsIndex, Union

import torch
from torch.compiler import is_dynamo_compiling

from torch_cann_ops import _load  # noqa: F401  (it defines the ops)

Ints = Iterable[Union[SupportsIndex, torch.SymInt]]

_FLIP = torch.ops.cann.flip.default
_SLICE_V2 = torch.ops.cann.slice_v2.default
_STRIDED_SLICE = torch.ops.cann.strided_slice.default

# A small call's time is nearly all Python. So the wrappers pass lists on as they are, and call an
# overload's `_op`, which is all that calling the overload does; only dynamo needs the overload.
_LISTS = (list, tuple)


def as_list(values: Any) -> Any:
    """Any usual form of a list of ints, or one int, as the dispatcher takes it."""
    if isinstance(values, _LISTS):
        return values
    if isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0:
        return list(values)
    return [values]


def flip_lists(dims: Any) -> tuple[Any]:
    """A flip's one list."""
    return (as_list(dims),)


def slice_lists(
    starts: Any, ends: Any, axes: Any = None, steps: Any = None
) -> tuple[Any, Any, Any, Any]:
    """A slice's four lists, with the defaults filled in."""
    if type(starts) not in _LISTS:
        starts = as_list(starts)
    if type(ends) not in _LISTS:
        ends = as_list(ends)
    if type(axes) not in _LISTS:
        axes = list(range(len(starts))) if axes is None else as_list(axes)
    if type(steps) not in _LISTS:
        steps = [1] * len(starts) if steps is None else as_list(steps)
    return starts, ends, axes, steps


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
    op = _SLICE_V2 if is_dynamo_compiling() else _SLICE_V2._op
    result: torch.Tensor = op(x, *slice_lists(starts, ends, axes, steps))
    return result


def strided_slice(
    x: torch.Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> torch.Tensor:
    """As `slice_v2`, with any non-zero steps and exactly Python's results.

    To run backwards through index 0, give an end below ``-size``, such as ``-2**63``.
    """
    op = _STRIDED_SLICE if is_dynamo_compiling() else _STRIDED_SLICE._op
    result: torch.Tensor = op(x, *slice_lists(starts, ends, axes, steps))
    return result


def flip(x: torch.Tensor, dims: Ints | SupportsIndex) -> torch.Tensor:
    """Reverses `x` along `dims`, one axis or several distinct ones, as a new contiguous tensor."""
    op = _FLIP if is_dynamo_compiling() else _FLIP._op
    result: torch.Tensor = op(x, dims if type(dims) in _LISTS else as_list(dims))
    return result
