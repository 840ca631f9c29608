"""Data movement as model code writes it, with no call of torch_cann_ops in it.

Each entry is a function and a maker of its input.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Maker = Callable[[], Tensor]
Blocks = dict[str, tuple[Callable[[Tensor], Tensor], Maker]]


def floats(*shape: int, dtype: torch.dtype = torch.float32) -> Maker:
    return lambda: torch.randn(shape).to(dtype)


def pixels(*shape: int) -> Maker:
    return lambda: torch.randint(256, shape, dtype=torch.uint8)


def space_to_depth(x: Tensor) -> Tensor:
    return torch.cat([x[..., row::2, column::2] for column in (0, 1) for row in (0, 1)], 1)


def merge_patches(x: Tensor) -> Tensor:
    return torch.cat([x[:, row::2, column::2] for column in (0, 1) for row in (0, 1)], -1)


def rotate_half(x: Tensor) -> Tensor:
    half = x.shape[-1] // 2
    return torch.cat((-x[..., half:], x[..., :half]), -1)


def swap_pairs_by_assignment(x: Tensor) -> Tensor:
    out = torch.empty_like(x)
    out[..., 0::2] = x[..., 1::2]
    out[..., 1::2] = x[..., 0::2]
    return out


def four_way_scan(x: Tensor) -> Tensor:
    both = torch.stack([x.flatten(2), x.transpose(2, 3).flatten(2)], 1)
    return torch.cat([both, both.flip(-1)], 1)


def subsample_gradient(x: Tensor) -> Tensor:
    x = x.detach().requires_grad_()
    y = x[..., ::2, ::2]
    return torch.autograd.grad(y, x, torch.ones_like(y))[0]


def channels_last(make: Maker) -> Maker:
    return lambda: make().contiguous(memory_format=torch.channels_last)


BF16 = torch.bfloat16
BLOCKS: Blocks = {
    "bgr-frame-to-rgb-chw": (
        lambda x: x.flip(-1).permute(2, 0, 1).contiguous(),
        pixels(720, 1280, 3),
    ),
    "crop-and-mirror": (lambda x: x[40:680, 300:940].flip(1), pixels(720, 1280, 3)),
    "halve-frame": (lambda x: x[::2, ::2].contiguous(), pixels(1080, 1920, 3)),
    "mirror-batch-f16": (lambda x: x.flip(-1), floats(8, 3, 224, 224, dtype=torch.float16)),
    "mirror-then-pool-channels-last": (
        lambda x: functional.max_pool2d(x.flip(-1), 2),
        channels_last(floats(4, 64, 56, 56)),
    ),
    "rot90-bf16": (lambda x: x.rot90(1, (2, 3)).contiguous(), floats(4, 96, 56, 56, dtype=BF16)),
    "focus-stem-f16": (space_to_depth, floats(2, 3, 640, 640, dtype=torch.float16)),
    "merge-patches": (merge_patches, floats(4, 56, 56, 96)),
    "shift-windows": (lambda x: x.roll((-3, -3), (1, 2)), floats(4, 56, 56, 96)),
    "rotate-half-bf16": (rotate_half, floats(1, 32, 256, 128, dtype=BF16)),
    "swap-pairs-bf16": (swap_pairs_by_assignment, floats(1, 32, 256, 128, dtype=BF16)),
    "four-way-scan-bf16": (four_way_scan, floats(2, 96, 56, 56, dtype=BF16)),
    "to-channels-last-bf16": (
        lambda x: x.permute(0, 2, 3, 1).contiguous(),
        floats(4, 96, 56, 56, dtype=BF16),
    ),
    "subsample-gradient": (subsample_gradient, floats(8, 32, 64, 64)),
}
