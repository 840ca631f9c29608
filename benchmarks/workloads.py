"""The workloads, and each one as our call and as native indexing."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch

import torch_cann_ops

SUITES = {"models": "workloads.json", "other-shapes": "other_shapes.json"}

Function = Callable[[torch.Tensor], torch.Tensor]


@dataclass(frozen=True)
class Workload:
    """One call: an op, its input and its arguments."""

    name: str
    op: str
    shape: list[int]
    dtype: str
    layout: str = "contiguous"
    dims: list[int] | None = None
    starts: list[int] | None = None
    ends: list[int] | None = None
    axes: list[int] | None = None
    steps: list[int] | None = None

    def index(self) -> tuple[slice, ...]:
        """The call as NumPy's index."""
        index = [slice(None)] * len(self.shape)
        for dim in self.dims or []:
            index[dim] = slice(None, None, -1)
        for axis, *bounds in zip(
            *(v or [] for v in (self.axes, self.starts, self.ends, self.steps))
        ):
            index[axis] = slice(*bounds)
        return tuple(index)

    def scaled(self, factor: int) -> Workload:
        """The same call, with `factor` times the output."""
        if 0 not in (self.axes or []):
            return replace(self, shape=[self.shape[0] * factor, *self.shape[1:]])
        axes = [axis + 1 for axis in self.axes or []]
        return replace(self, shape=[factor, *self.shape], axes=axes)

    def make_input(self, device: str = "cpu") -> torch.Tensor:
        """Small whole numbers, in the workload's dtype and layout."""
        order = list(range(len(self.shape)))
        if self.layout == "channels_last":
            order = [0, 2, 3, 1]
        elif self.layout == "transposed":
            order[-2:] = order[-1], order[-2]
        stored = torch.randint(100, [self.shape[dim] for dim in order], dtype=torch.uint8)
        x = stored.to(getattr(torch, self.dtype)).to(device)
        return x.permute([order.index(dim) for dim in range(len(order))])

    def ours(self) -> Function:
        """The call through the public wrapper."""
        function = getattr(torch_cann_ops, self.op)
        dims, starts, ends, axes, steps = self.dims, self.starts, self.ends, self.axes, self.steps
        if dims is not None:
            return lambda x: function(x, dims)
        return lambda x: function(x, starts, ends, axes, steps)

    def native(self) -> Function:
        """``torch.flip`` or ``x[...]``, made contiguous. A negative step needs both."""
        dims = self.dims
        if dims is not None:
            return lambda x: torch.flip(x, dims).contiguous()
        index = list(self.index())
        backward = [dim for dim, item in enumerate(index) if (item.step or 1) < 0]
        for dim in backward:
            picks = range(self.shape[dim])[index[dim]][::-1]
            index[dim] = slice(picks[0], picks[-1] + 1, picks.step)
        key = tuple(index)
        if backward:
            return lambda x: torch.flip(x[key], backward).contiguous()
        return lambda x: x[key].contiguous()


def load(suite: str) -> list[Workload]:
    """The workloads of a suite."""
    return [
        Workload(**row) for row in json.loads(Path(__file__).with_name(SUITES[suite]).read_text())
    ]
