"""Lets inductor fuse our ops with their neighbours, and keeps our kernel where there are none.

These are lowerings and not decompositions, because aten.slice guards on whether a bound is
clamped and would recompile, and because only a lowering can see the neighbours.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch._inductor.lowering import fallback_handler
from torch._inductor.utils import convert_shape_to_inductor
from torch._inductor.virtualized import V, ops
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._sympy.functions import FloorDiv, ModularIndexing

from torch_cann_ops._ops.table import FLIP, LONGEST_STEP, STRIDED_SLICE, Op, Range, ShapeRule
from torch_cann_ops._tracing.mutation import follows_a_write

_FUSIBLE_DTYPES = {
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
}

Load = Callable[[Sequence[Any]], Any]


def _feeds_a_loop(node: Node) -> bool:
    """Whether inductor generates code for something that reads this node."""
    for user in node.users:
        if user.op == "output" or user.target in lowering.needs_realized_inputs:
            continue
        if not getattr(user.target, "is_view", False) or _feeds_a_loop(user):
            return True
    return False


def _should_fuse(node: Node, x: ir.TensorBox, example: torch.Tensor, fields: list[Any]) -> bool:
    if example.device.type == "npu":
        return False  # generated code would lose the route
    if example.dtype not in _FUSIBLE_DTYPES or example.is_neg() or free_unbacked_symbols(fields):
        return False
    if follows_a_write(node):
        return False
    source: Any = x
    while isinstance(source, (ir.MutableBox, ir.BaseView)):
        source = source.data
    return example.device.type != "cpu" or isinstance(source, ir.Pointwise) or _feeds_a_loop(node)


def _read(load: Load, ranges: list[Range], index: Sequence[Any]) -> Any:
    return load([axis.start + axis.step * i for axis, i in zip(ranges, index)])


def _write(load: Load, ranges: list[Range], signs: list[int], index: Sequence[Any]) -> Any:
    def value(expression: Any) -> Any:
        return ops.index_expr(expression, torch.int64)

    source = []
    inside = []
    for axis, sign, i in zip(ranges, signs, index):
        distance, stride = sign * (i - axis.start), sign * axis.step
        source.append(FloorDiv(distance, stride))
        if axis.length != axis.size:
            inside.append(ops.ge(value(distance), value(0 * i)))
            inside.append(ops.lt(value(distance), value(axis.length * stride)))
        if stride != 1:
            inside.append(ops.eq(value(ModularIndexing(distance, 1, stride)), value(0 * i)))
    if not inside:
        return load(source)
    return ops.masked(functools.reduce(ops.and_, inside), lambda: load(source), 0.0)


def as_call(op: Op, x: ir.TensorBox, *lists: Any) -> Any:
    """A call of our kernel."""
    if not lists[0]:  # AOTInductor cannot pass an empty list, so this copy is spelled another way
        op, lists = (
            (STRIDED_SLICE, ([0], [LONGEST_STEP], [0], [1])) if x.get_size() else (FLIP, ([0],))
        )
    return fallback_handler(op.overload, add_to_fallback_set=False)(x, *lists)


def as_loop(op: Op, x: ir.TensorBox, *lists: Any) -> Any:
    """Index arithmetic for inductor to fuse, or None where a call is better."""
    node = V.graph.current_node
    examples: Any = torch.fx.map_arg(node.args, lambda argument: argument.meta["val"])
    example, *example_lists = examples
    traced = op.window(example.shape, *example_lists)
    if not _should_fuse(node, x, example, [field for axis in traced for field in axis]):
        return None

    ranges = [Range(*convert_shape_to_inductor(axis)) for axis in traced]
    if op.shape_rule is ShapeRule.SIZES:
        signs = [1 if axis.step > 0 else -1 for axis in traced]
        element = functools.partial(_write, x.make_loader(), ranges, signs)
        shape = [axis.size for axis in ranges]
    else:
        element = functools.partial(_read, x.make_loader(), ranges)
        shape = [axis.length for axis in ranges]
    loop = ir.Pointwise.create(
        device=x.get_device(), dtype=x.get_dtype(), inner_fn=element, ranges=shape
    )
    loop.get_read_names()  # runs `element`, so that a name that has moved shows now
    return loop
