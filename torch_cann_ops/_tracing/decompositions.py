"""Our ops in terms of aten's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._ops import OperatorBase

from torch_cann_ops._ops.table import LONGEST_STEP, OPS, Op, Range, ShapeRule

aten = torch.ops.aten


def _ascending(found: Range) -> tuple[Any, Any, Any]:
    """Bounds that lie on the axis for every size, so that aten.slice narrows no range of sizes."""
    stride = torch.sym_min(abs(found.step), LONGEST_STEP)
    span = torch.sym_max((found.length - 1) * stride + 1, 0)
    start = found.start if found.step > 0 else found.start + 1 - span
    start = torch.sym_min(torch.sym_max(start, 0), found.size)
    return start, start + span, stride


def _decompose(op: Op, x: torch.Tensor, *lists: Any) -> torch.Tensor:
    ranges = op.window(x.shape, *lists)
    axes = op.touched_axes(x.dim(), lists)
    backwards = [axis for axis in axes if ranges[axis].step < 0]
    if op.shape_rule is ShapeRule.LENGTHS:
        for axis in axes:
            x = aten.slice(x, axis, *_ascending(ranges[axis]))
    if backwards:
        x = aten.flip(x, backwards)
    if op.shape_rule is ShapeRule.SIZES:
        for axis in axes:
            zeros = x.new_zeros([*x.shape[:axis], ranges[axis].size, *x.shape[axis + 1 :]])
            x = aten.slice_scatter(zeros, x, axis, *_ascending(ranges[axis]))
    return x.clone(memory_format=torch.contiguous_format)


def decompositions() -> dict[OperatorBase, Callable[..., Any]]:
    """A table for `ExportedProgram.run_decompositions`. The program then needs only torch."""
    return {op.overload: functools.partial(_decompose, op) for op in OPS}
