"""The kernel of a slice or flip, for a contiguous input whose sizes may be unknown."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import torch

from torch_cann_ops._chip.routes import native_route, our_route
from torch_cann_ops._ops.table import FLIP, LONGEST_STEP, Op
from torch_cann_ops.infershape._context import NodeContext
from torch_cann_ops.infershape._shapes import UNKNOWN, Shape, is_unknown_rank

DEPENDS = "depends on the size"


def _examples(op: Op, shape: Shape, lists: list[Any]) -> Iterator[tuple[list[int], list[Any]]]:
    """Sizes on both sides of all that a route depends on: 1, parity, the bounds, and 2^24."""
    if op is FLIP:
        variants = [lists]
    else:
        starts, ends, axes, steps = lists
        count = len(axes)
        choices: list[Any] = [(starts, [None, 1]), (ends, [None, -1]), (steps, [1, 2])]
        tried = itertools.product(
            *([given] if given else [[v] * count for v in values] for given, values in choices)
        )
        variants = [list(op.complete(a, b, axes, step)) for a, b, step in tried]
    bounds = [abs(v) for values in lists if values for v in values if abs(v) < LONGEST_STEP]
    reach = 2 * max([2, *bounds])
    unknown = [axis for axis, given in enumerate(shape) if given == UNKNOWN]
    for size, usual in itertools.product(
        (1, 2, 3, 4, reach + 1, reach + 2, reach + 2**25), (1, 4, reach + 1)
    ):
        for varied in unknown or [-1]:
            sizes = [
                given if given != UNKNOWN else size if axis == varied else usual
                for axis, given in enumerate(shape)
            ]
            yield from ((sizes, variant) for variant in variants if math.prod(sizes) < 2**53)
        if not unknown:
            return


def _one(values: set[str]) -> str:
    return values.pop() if len(values) == 1 else DEPENDS


def with_kernel(context: NodeContext, op: Op, lists: list[Any], soc: str) -> NodeContext:
    """Adds the calls and the engine, where they hold for every size that gives a result."""
    x = context.required_input(0)
    if is_unknown_rank(x.shape) or lists[op.axes_position] is None:
        return dataclasses.replace(context, note="the kernel is chosen at run time")
    if x.dtype is None:
        return dataclasses.replace(context, note="no kernel: the graph does not record the dtype")
    route_of = our_route if context.type.startswith("cann::") else native_route
    try:
        routes = [
            route_of(op, torch.empty(sizes, dtype=x.dtype, device="meta"), variant, soc)
            for sizes, variant in _examples(op, x.shape, lists)
        ]
    except NotImplementedError:
        return dataclasses.replace(context, note=f"{soc} has no flip")
    if not (routes := [route for route in routes if route.calls]):
        return dataclasses.replace(context, note="no launch")
    names = {" + ".join(call.api for call in route.calls) for route in routes}
    note = "a view: the kernel is that of its copy" if context.type == "aten::slice" else ""
    return dataclasses.replace(
        context,
        kernel_name=_one(names),
        kernel_type=_one({route.engine for route in routes}),
        note=note,
    )
