"""The C++ argument rules and windows, for the Python code that must agree with the kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload

from torch_cann_ops._native import load  # noqa: F401  (it defines the ops)

MAX_RANK = 8
INT64_MAX = 2**63 - 1
INT64_MIN = -(2**63)
# Longer than any axis, yet safe for another runtime to multiply by a stride.
LONGEST_STEP = 2**40

# Whatever the library defines, so that a new op has its transforms without being listed here.
OPS: dict[str, OpOverload] = {
    name: getattr(torch.ops.cann, name).default for name in torch.ops.cann_internal.op_names()
}
SLICE_BACKWARD = OPS["slice_backward"]


class Range(NamedTuple):
    """`length` indices from `start` on, `step` apart, on an axis of `size`. Any may be symbolic."""

    size: Any
    start: Any
    step: Any
    length: Any


def window(op: OpOverload, sizes: Sequence[Any], *lists: Any) -> list[Range]:
    """What `op` takes from each axis. Raises what `op` raises for bad arguments."""
    fields = getattr(torch.ops.cann_internal, f"{op._opname}_window")(sizes, *lists)
    return [Range(*fields[first : first + 4]) for first in range(0, len(fields), 4)]


def axes_position(op: OpOverload) -> int:
    """Which of the op's lists names the axes. Every other list has one entry for each of them."""
    names = [argument.name for argument in op._schema.arguments[1:]]
    return names.index("dims" if "dims" in names else "axes")


def touched_axes(op: OpOverload, rank: int, lists: Sequence[Any]) -> list[int]:
    """The axes that valid arguments name, counted from the front."""
    return [axis % rank for axis in lists[axes_position(op)]] if rank > 0 else []
