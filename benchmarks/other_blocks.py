"""More patterns than blocks.py has, among them some where native torch is already at its best."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.blocks import BF16, Blocks, channels_last, floats, pixels


def rotate_pairs(x: Tensor) -> Tensor:
    return torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)


def partition_windows(x: Tensor) -> Tensor:
    return x.view(4, 8, 7, 8, 7, 96).permute(0, 1, 3, 2, 4, 5).reshape(-1, 49, 96)


def paste_tile(x: Tensor) -> Tensor:
    canvas = x.new_empty(900, 900, 3)
    canvas[100:740, 50:690] = x
    return canvas[100:740, 50:690]


def upsample_by_assignment(x: Tensor) -> Tensor:
    out = x.new_zeros(*x.shape[:2], 128, 128)
    out[..., ::2, ::2] = x
    return out


def crop_gradient(x: Tensor) -> Tensor:
    x = x.detach().requires_grad_()
    y = x[..., 4:60, 4:60]
    return torch.autograd.grad(y, x, y.detach())[0]


def first_token_gradient(x: Tensor) -> Tensor:
    x = x.detach().requires_grad_()
    y = x[:, 1:]
    return torch.autograd.grad(y, x, y.detach())[0]


BLOCKS: Blocks = {
    "rotate-pairs-f16": (rotate_pairs, floats(1, 256, 16, 256, dtype=torch.float16)),
    "stack-columns": (lambda x: torch.stack(x.unbind(1)[::-1], -1), floats(100_000, 4)),
    "cat-single-columns": (
        lambda x: torch.cat([x[:, :1], x[:, 2:3], x[:, 5:]], 1),
        floats(80_000, 6),
    ),
    "stack-planes-u8": (lambda x: torch.stack([x[0], x[1], x[2]], -1), pixels(3, 720, 1280)),
    "append-to-kv-cache": (
        lambda x: torch.cat([x, x[:, :, :1]], 2),
        floats(1, 8, 1024, 128, dtype=BF16),
    ),
    "cat-channels": (lambda x: torch.cat([x, x], 1), floats(4, 64, 56, 56)),
    "cat-channels-last": (lambda x: torch.cat([x, x], 1), channels_last(floats(4, 32, 56, 56))),
    "cat-small": (lambda x: torch.cat([x, x, x], 1), floats(16, 96)),
    "collate-batch": (lambda x: torch.stack(x.unbind()), floats(64, 3, 64, 64)),
    "collate-rows": (lambda x: torch.stack(x.unbind()), floats(256, 1024)),
    "merge-heads-bf16": (
        lambda x: x.transpose(1, 2).contiguous(),
        floats(2, 16, 512, 64, dtype=BF16),
    ),
    "repeat-kv-bf16": (
        lambda x: x.expand(1, 8, 4, 256, 128).flatten(1, 2),
        floats(1, 8, 1, 256, 128, dtype=BF16),
    ),
    "expand-column": (lambda x: x.expand(-1, 256).contiguous(), floats(4096, 1)),
    "expand-scalar": (lambda x: x.expand(512, 1024).contiguous(), floats(1)),
    "transpose-matrix": (lambda x: x.t().contiguous(), floats(1024, 1024)),
    "transpose-matrix-f64": (lambda x: x.t().contiguous(), floats(700, 500, dtype=torch.float64)),
    "transpose-matrix-bf16": (lambda x: x.t().contiguous(), floats(1024, 2048, dtype=BF16)),
    "transpose-small": (lambda x: x.t().contiguous(), floats(32, 48)),
    "transpose-thin": (lambda x: x.t().contiguous(), floats(200_000, 3)),
    "split-qkv": (lambda x: x[..., 768:1536].contiguous(), floats(4, 197, 2304)),
    "one-column": (lambda x: x[:, 5].contiguous(), floats(50_000, 64)),
    "partition-windows": (partition_windows, floats(4, 56, 56, 96)),
    "pixel-shuffle": (
        lambda x: x.view(4, 16, 2, 2, 64, 64).permute(0, 1, 4, 2, 5, 3).reshape(4, 16, 128, 128),
        floats(4, 64, 64, 64),
    ),
    "paste-tile-u8": (paste_tile, pixels(640, 640, 3)),
    "upsample-by-assignment": (upsample_by_assignment, floats(4, 16, 64, 64)),
    "pad": (lambda x: functional.pad(x, (1, 1, 1, 1)), floats(4, 64, 56, 56)),
    "flip-rows": (lambda x: x.flip(1), floats(4, 256, 768)),
    "flip-long-vector": (lambda x: x.flip(0), floats(1_000_000)),
    "flip-channels": (lambda x: x.flip(1), floats(8, 192, 400)),
    "flip-tiny": (lambda x: x.flip(0), floats(4, 8)),
    "roll-sequence": (lambda x: x.roll(1, 1), floats(8, 256, 512)),
    "roll-last-axes": (lambda x: x.roll((3, 5), (2, 3)), floats(4, 64, 56, 56)),
    "crop-gradient": (crop_gradient, floats(8, 32, 64, 64)),
    "first-token-gradient": (first_token_gradient, floats(8, 197, 768)),
}

# Calls that enable() passes on, to time what that costs.
SMALL_CALLS: Blocks = {
    "contiguous": (lambda x: x.t().contiguous(), floats(4, 8)),
    "clone": (lambda x: x.clone(), floats(4, 8)),
    "cat": (lambda x: torch.cat([x, x]), floats(4, 8)),
    "fill": (lambda x: x.fill_(1), floats(4, 8)),
    "index-select": (lambda x: x.index_select(0, x[0, :1]), lambda: torch.zeros(4, 8).long()),
}
