"""What each op is. All Python code that tells the ops apart reads this table."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload

from torch_cann_ops._native import load  # noqa: F401  (it defines the ops)
from torch_cann_ops._ops import arguments

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
MAX_RANK: int = torch.ops.cann_internal.max_rank()
LONGEST_STEP: int = torch.ops.cann_internal.longest_step()


class Range(NamedTuple):
    """`length` indices from `start` on, `step` apart, on an axis of `size`. Any may be symbolic."""

    size: Any
    start: Any
    step: Any
    length: Any


class ShapeRule(enum.Enum):
    """How the result's shape follows from the window."""

    SAME = enum.auto()  # the input's, whatever the lists hold
    LENGTHS = enum.auto()  # of what the window shows
    SIZES = enum.auto()  # of the zeros into whose window the input is written


@dataclass(frozen=True)
class Op:
    """An op takes a tensor and some lists. One names axes, and the rest have an entry for each.

    Attributes:
        complete: Takes the arguments that follow the tensor in the op's wrapper, and gives the
            lists, with the defaults filled in.
    """

    name: str
    overload: OpOverload
    window_overload: OpOverload
    axes_position: int
    shape_rule: ShapeRule
    complete: Callable[..., tuple[Any, ...]]

    def window(self, sizes: Sequence[Any], *lists: Any) -> list[Range]:
        """What the op takes from each axis. Raises what the op raises for bad arguments."""
        # Past the dispatcher, so that no tracer records this as an op.
        fields = self.window_overload._op_dk(COMPOSITE, sizes, *lists)
        return [Range(*fields[first : first + 4]) for first in range(0, len(fields), 4)]

    def touched_axes(self, rank: int, lists: Sequence[Any]) -> list[int]:
        """The axes that valid arguments name, counted from the front."""
        return [axis % rank for axis in lists[self.axes_position]] if rank > 0 else []

    def with_axes(self, lists: Sequence[Any], axes: list[int]) -> list[Any]:
        """The same lists, for other axes."""
        return [axes if at == self.axes_position else values for at, values in enumerate(lists)]


def _op(name: str, axes_position: int, shape_rule: ShapeRule, complete: Any) -> Op:
    overload = getattr(torch.ops.cann, name).default
    window = getattr(torch.ops.cann_internal, f"{name}_window").default
    return Op(name, overload, window, axes_position, shape_rule, functools.partial(complete, name))


FLIP = _op("flip", 0, ShapeRule.SAME, arguments.flip_lists)
SLICE_V2 = _op("slice_v2", 2, ShapeRule.LENGTHS, arguments.slice_lists)
STRIDED_SLICE = _op("strided_slice", 2, ShapeRule.LENGTHS, arguments.slice_lists)
SLICE_BACKWARD = _op("slice_backward", 3, ShapeRule.SIZES, arguments.gradient_lists)

OPS = (FLIP, SLICE_V2, STRIDED_SLICE, SLICE_BACKWARD)
BY_QUALIFIED_NAME = {op.overload.name(): op for op in OPS}
