"""DTensor support: call `register` once in each process."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from torch.distributed.tensor import DTensor, Replicate
from torch.distributed.tensor._dtensor_spec import DTensorSpec, TensorMeta
from torch.distributed.tensor._redistribute import redistribute_local_tensor

from torch_cann_ops._ops.table import OPS, Op, ShapeRule


def _stays(placement: Any, touched: list[int]) -> bool:
    if placement.is_partial():
        # The ops are linear. Other reductions do not survive a gradient's zeros.
        return type(placement).__name__ == "Partial" and placement.reduce_op in ("sum", "avg")
    return isinstance(placement, Replicate) or placement.dim not in touched


def _guarded_length(size: Any, start: Any, end: Any, step: Any) -> Any:
    """A slice's length, with a branch for each clamp. While tracing, each becomes a guard."""
    if step < 0:
        start, end, step = -1 - start, -1 - end, -step
    start, end = (bound + size if bound < 0 else bound for bound in (start, end))
    start, end = (0 if bound < 0 else size if bound > size else bound for bound in (start, end))
    return (end - start - 1) // step + 1 if end > start else 0


def _global_shape(op: Op, sizes: Any, lists: Any) -> list[Any]:
    """torch.compile fails on a DTensor whose shape holds a symbolic min or max, as ours can."""
    shape = [axis.size for axis in op.window(sizes, *lists)]
    if op.shape_rule is ShapeRule.LENGTHS:
        for start, end, axis, step in zip(*lists):
            shape[axis] = _guarded_length(shape[axis], start, end, step)
    return shape


def _contiguous_strides(shape: list[Any]) -> tuple[Any, ...]:
    sizes = [size if size > 0 else 1 for size in shape]
    return tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))


def _run(op: Op, _overload: Any, args: Any, _kwargs: Any) -> DTensor:
    x, *lists = args
    shape = _global_shape(op, x.shape, lists)
    touched = op.touched_axes(x.dim(), lists)
    placements = tuple(found if _stays(found, touched) else Replicate() for found in x.placements)
    local = x._local_tensor
    if placements != x.placements:
        wanted = DTensorSpec(x.device_mesh, placements, tensor_meta=x._spec.tensor_meta)
        local = redistribute_local_tensor(local, x._spec, wanted)
    meta = TensorMeta(torch.Size(shape), _contiguous_strides(shape), x.dtype)
    spec = DTensorSpec(x.device_mesh, placements, tensor_meta=meta)
    return DTensor(op.overload(local, *lists), spec, requires_grad=False)


def register() -> None:
    """Lets the ops take DTensors. Shards stay in place unless their axis is sliced or flipped."""
    handlers: Any = DTensor._op_dispatcher._custom_op_handlers
    handlers.update({op.overload: functools.partial(_run, op) for op in OPS})
