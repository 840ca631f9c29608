"""The typed wrappers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, SupportsIndex

import torch
from torch.compiler import is_dynamo_compiling

from torch_cann_ops import _load  # noqa: F401  (it defines the ops)

Ints = Iterable[SupportsIndex | torch.SymInt]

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


def _plain(value: Any) -> Any:
    # Dynamo takes a NumPy integer for a tensor, which the dispatcher would refuse.
    is_array = not isinstance(value, (int, torch.SymInt)) and hasattr(value, "ndim")
    return value.item() if is_array else value


def _call(op: Any, x: torch.Tensor, lists: tuple[Any, ...]) -> torch.Tensor:
    if is_dynamo_compiling():
        return op(x, *[[_plain(v) for v in values] for values in lists])  # type: ignore[no-any-return]
    return op._op(x, *lists)  # type: ignore[no-any-return]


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
    return _call(_SLICE_V2, x, slice_lists(starts, ends, axes, steps))


def strided_slice(
    x: torch.Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> torch.Tensor:
    """As `slice_v2`, with any non-zero steps and exactly Python's results.

    To run backwards through index 0, give an end below ``-size``, such as ``-2**63``.
    """
    return _call(_STRIDED_SLICE, x, slice_lists(starts, ends, axes, steps))


def flip(x: torch.Tensor, dims: Ints | SupportsIndex) -> torch.Tensor:
    """Reverses `x` along `dims`, one axis or several distinct ones, as a new contiguous tensor."""
    return _call(_FLIP, x, (dims if type(dims) in _LISTS else as_list(dims),))
