"""The batching rule that all the ops share."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch

from torch_cann_ops._ops.table import MAX_RANK, OPS, Op


def _on_axes(op: Op, x: torch.Tensor, lists: Any, axes: list[int]) -> torch.Tensor:
    result: torch.Tensor = op.overload(x, *op.with_axes(lists, axes))
    return result


def _batched(
    op: Op, _info: Any, in_dims: Any, x: torch.Tensor, *lists: Any
) -> tuple[torch.Tensor, int]:
    x = x.movedim(in_dims[0], 0)
    op.window(x.shape[1:], *lists)  # bad arguments are reported in terms of one sample
    axes = [axis + 1 for axis in op.touched_axes(x.dim() - 1, lists)]
    if x.dim() <= MAX_RANK:
        return _on_axes(op, x, lists, axes), 0
    if not axes:
        return _on_axes(op, x.flatten(), lists, axes).view(x.shape), 0
    # The batch makes a ninth axis. Around one axis, the others always fold into two.
    for index, axis in enumerate(axes):
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        folded = x.reshape(math.prod(before), x.shape[axis], math.prod(after))
        folded = _on_axes(op, folded, [[values[index]] for values in lists], [1])
        x = folded.view(*before, folded.shape[1], *after)
    return x, 0


def register() -> None:
    """Gives every op its rule under torch.vmap."""
    for op in OPS:
        torch.library.register_vmap(op.overload, functools.partial(_batched, op))
