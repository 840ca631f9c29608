"""The rules as a graph's nodes meet them: each reads a context and gives the output's shape."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch

from torch_cann_ops._routes import our_route
from torch_cann_ops._table import BY_QUALIFIED_NAME, ShapeRule
from torch_cann_ops.infershape import _rules
from torch_cann_ops.infershape._context import NodeContext
from torch_cann_ops.infershape._shapes import (
    UNKNOWN,
    Shape,
    ShapeError,
    is_unknown_rank,
    unknown_rank,
)

Rule = Callable[[NodeContext], Shape]

# torch gives these no pointwise tag, though they keep the shape of their first input.
_SAME_SHAPE = {"to", "_to_copy", "contiguous", "detach", "alias", "dropout", "type_as"}

# Stands in for an unknown size when a route is chosen. It is odd, the case in which bytes cannot
# be widened, so a node shown on the AI Core is there for every size.
_ODD_SIZE = 1023


def _lists(context: NodeContext) -> list[Any]:
    return [tensor.value for tensor in context.all_inputs()[1:]]


def _apply(context: NodeContext, rule: Callable[..., Shape], *arguments: Any) -> Shape:
    try:
        return rule(*arguments)
    except ShapeError as error:
        raise context.error(error) from None


def _our_rule(context: NodeContext) -> Shape:
    op = BY_QUALIFIED_NAME[context.type]
    keeps_shape = op.shape_rule is ShapeRule.SAME
    rule: Any = _rules.flip if keeps_shape else functools.partial(_rules.sliced_shape, op)
    return _apply(context, rule, context.required_input(0).shape, *_lists(context))


def _broadcast(context: NodeContext) -> Shape:
    return _apply(context, _rules.broadcast, *(tensor.shape for tensor in context.all_inputs()))


def _same_shape(context: NodeContext) -> Shape:
    return _rules.elementwise(context.required_input(0).shape)


def _cat(context: NodeContext) -> Shape:
    dim = context.attributes.get("dim", 0)
    if dim is None or context.optional_input(1) is not None or not context.dynamic_input(0):
        return unknown_rank()  # the dim, or the list itself, is computed at run time
    return _apply(context, _rules.cat, [tensor.shape for tensor in context.dynamic_input(0)], dim)


def find_rule(node_type: str, pointwise: bool) -> Rule | None:
    """The rule for an op, if it has one."""
    namespace, _, name = node_type.partition("::")
    if namespace == "cann":
        return None if BY_QUALIFIED_NAME[node_type].shape_rule is ShapeRule.SIZES else _our_rule
    if namespace == "aten" and name in ("cat", "concat", "concatenate"):
        return _cat
    if namespace == "aten" and name in _SAME_SHAPE:
        return _same_shape
    return _broadcast if pointwise else None


def _example_lists(context: NodeContext) -> list[Any] | None:
    """A slice's or flip's lists. Bounds that are not constant become ones that cut both ends."""
    lists = _lists(context)
    if (
        BY_QUALIFIED_NAME[context.type].shape_rule is ShapeRule.LENGTHS
        and lists[2] is not None
        and lists[3] is not None
    ):
        starts, ends, axes, steps = lists
        if starts is None or ends is None:
            starts = [1 if step > 0 else -2 for step in steps]
            ends = [-1 if step > 0 else 0 for step in steps]
        return [starts, ends, axes, steps]
    return None if None in lists else lists


def with_kernel(context: NodeContext, soc: str) -> NodeContext:
    """Adds the kernel that the route code chooses for one of our ops, on a contiguous input."""
    x = context.required_input(0)
    lists = _example_lists(context)
    undecided = dataclasses.replace(context, note="the kernel is chosen at run time")
    if is_unknown_rank(x.shape) or lists is None:
        return undecided
    if x.dtype is None:
        return dataclasses.replace(context, note="no kernel: the graph does not record the dtype")
    sizes = [_ODD_SIZE if size == UNKNOWN else size for size in x.shape]
    example = torch.empty(sizes, dtype=x.dtype, device="meta")
    try:
        calls = our_route(BY_QUALIFIED_NAME[context.type], example, lists, soc).calls
    except NotImplementedError:
        return dataclasses.replace(context, note=f"{soc} has no flip")
    if not calls:
        return undecided if UNKNOWN in x.shape else dataclasses.replace(context, note="no launch")
    engine = "AI CPU" if any(call.engine == "AI CPU" for call in calls) else "AI Core"
    names = " + ".join(call.api for call in calls)
    return dataclasses.replace(context, kernel_name=names, kernel_type=engine)
