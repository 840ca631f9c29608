"""The rules as a graph's nodes meet them: each reads a context and gives the output's shape."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch_cann_ops._ops.arguments import as_list
from torch_cann_ops._ops.table import BY_QUALIFIED_NAME, FLIP, MAX_RANK, SLICE_V2, Op, ShapeRule
from torch_cann_ops.infershape import _rules
from torch_cann_ops.infershape._context import NodeContext
from torch_cann_ops.infershape._shapes import Shape, ShapeError, unknown_rank
from torch_cann_ops.infershape._values import Scalar, Tensor, leaves

Rule = Callable[[NodeContext], Shape]

# torch gives these no pointwise tag, though they keep the shape of their first input.
_SAME_SHAPE = {"to", "_to_copy", "contiguous", "detach", "alias", "dropout", "type_as"}


def as_our_op(context: NodeContext, given: dict[str, Any]) -> tuple[Op, list[Any]] | None:
    """A slice or flip, ours or torch's, as one of our ops. A list that is not constant is None."""
    op = BY_QUALIFIED_NAME.get(context.type)
    if op is not None:
        return (
            None
            if op.shape_rule is ShapeRule.SIZES
            else (op, [tensor.value for tensor in context.all_inputs()[1:]])
        )
    if (
        context.type not in ("aten::flip", "aten::slice")
        or len(context.required_input(0).shape) > MAX_RANK
    ):
        return None
    if context.type == "aten::flip":
        op, lists = FLIP, [leaves(list(given.values())[1:])]  # x.flip(0, 1) spreads its dims
    else:
        defaults = {"start": 0, "end": 2**63 - 1, "dim": 0, "step": 1}
        op, lists = (
            SLICE_V2,
            [
                as_list(usual if given.get(name) is None else given[name])
                for name, usual in defaults.items()
            ],
        )
    return op, [
        None if any(isinstance(v, (Scalar, Tensor)) for v in values) else values for values in lists
    ]


def _apply(context: NodeContext, rule: Callable[..., Shape], *arguments: Any) -> Shape:
    try:
        return rule(*arguments)
    except ShapeError as error:
        raise context.error(error) from None


def our_rule(context: NodeContext, op: Op, lists: list[Any]) -> Shape:
    """StridedSliceV3's or ReverseV2's."""
    shape = context.required_input(0).shape
    if op is FLIP:
        return _apply(context, _rules.flip, shape, *lists)
    return _apply(context, _rules.sliced_shape, op, shape, *lists)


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
    """The rule for any other op, if it has one."""
    namespace, _, name = node_type.partition("::")
    if namespace == "aten" and name in ("cat", "concat", "concatenate"):
        return _cat
    if namespace == "aten" and name in _SAME_SHAPE:
        return _same_shape
    return _broadcast if pointwise else None
