"""Blocks under inductor on the CPU: written with our ops, and written natively."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import torch_cann_ops
from benchmarks.timing import interleaved

END = 2**63 - 1
CORNERS = ((0, 0), (1, 0), (0, 1), (1, 1))


class Ours:
    """Indexing through our ops."""

    flip = staticmethod(torch_cann_ops.flip)

    @staticmethod
    def every_other(x: Tensor, starts: list[int], axes: list[int]) -> Tensor:
        """Every second element from `starts` on."""
        return torch_cann_ops.slice_v2(x, starts, [END] * len(axes), axes, [2] * len(axes))


class Native:
    """The same, through torch."""

    flip = staticmethod(torch.flip)

    @staticmethod
    def every_other(x: Tensor, starts: list[int], axes: list[int]) -> Tensor:
        """Every second element from `starts` on."""
        index = [slice(None)] * x.dim()
        for start, axis in zip(starts, axes):
            index[axis] = slice(start, None, 2)
        return x[tuple(index)]


def _rope(ops: Any, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = ops.every_other(x, [0], [3]), ops.every_other(x, [1], [3])
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=-1).flatten(-2)


def _focus(ops: Any, x: Tensor, weight: Tensor) -> Tensor:
    stacked = torch.cat([ops.every_other(x, list(corner), [2, 3]) for corner in CORNERS], dim=1)
    return functional.silu(functional.conv2d(stacked, weight, padding=1))


def _patch_merging(ops: Any, x: Tensor, weight: Tensor) -> Tensor:
    merged = torch.cat([ops.every_other(x, list(corner), [1, 2]) for corner in CORNERS], dim=-1)
    return functional.linear(functional.layer_norm(merged, merged.shape[-1:]), weight)


def _channel_flip(ops: Any, image: Tensor) -> Any:
    return ops.flip(image, [2])


# Each block with its inputs' dtype and shapes.
BLOCKS: dict[str, tuple[Callable[..., Tensor], torch.dtype, list[tuple[int, ...]]]] = {
    "rope-interleaved": (_rope, torch.float32, [(1, 32, 512, 128), (512, 64), (512, 64)]),
    "focus-stem": (_focus, torch.float32, [(2, 3, 320, 320), (16, 12, 3, 3)]),
    "patch-merging": (_patch_merging, torch.float32, [(8, 56, 56, 96), (192, 384)]),
    "channel-flip-u8": (_channel_flip, torch.uint8, [(1080, 1920, 3)]),
}


def measure(name: str, rounds: int, backward: bool) -> dict[str, Any]:
    """Times one block; with `backward`, forward plus backward."""
    block, dtype, shapes = BLOCKS[name]
    if backward and not dtype.is_floating_point:
        return {}
    inputs = [torch.randint(9, shape).to(dtype) for shape in shapes]
    x = inputs[0].requires_grad_(backward)
    grad = block(Native, *inputs).detach()

    def run(compiled: Callable[..., Tensor], ops: type) -> Tensor:
        result = compiled(ops, *inputs)
        return torch.autograd.grad(result, x, grad)[0] if backward else result

    torch.compiler.reset()
    compiled = torch.compile(block, fullgraph=True, dynamic=False)
    calls = {ops.__name__.lower(): functools.partial(run, compiled, ops) for ops in (Ours, Native)}
    torch.testing.assert_close(calls["ours"](), calls["native"](), rtol=1e-3, atol=1e-2)
    return dict(interleaved(calls, rounds))
