"""Whole programs that never heard of this package: a data loader's loop, and two networks."""

from __future__ import annotations

import functools

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.blocks import Blocks, floats, merge_patches, pixels, rotate_half


def load_images(frames: Tensor) -> Tensor:
    """Crops decoded BGR frames, mirrors every other one, and collates them as normalised RGB."""
    batch = []
    for number, frame in enumerate(frames):
        image = frame[8 * number : 8 * number + 448, 96:544]
        image = image.flip(1) if number % 2 else image
        image = image.flip(-1).permute(2, 0, 1).contiguous()
        batch.append(image.float().div_(255))
    return torch.stack(batch)


class Block(nn.Module):
    """Attention and a feed-forward layer, over (batch, tokens, width)."""

    def __init__(self, width: int, heads: int, rotary: bool) -> None:
        super().__init__()
        self.heads, self.rotary = heads, rotary
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        normal = functional.layer_norm(x, x.shape[-1:])
        q, k, v = self.qkv(normal).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.rotary:
            angles = torch.outer(
                torch.arange(q.shape[2], device=x.device),
                0.9 ** torch.arange(q.shape[3] // 2, device=x.device),
            ).repeat(1, 2)
            q, k = (part * angles.cos() + rotate_half(part) * angles.sin() for part in (q, k))
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=self.rotary)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        result: Tensor = x + self.feed(x)
        return result


class WindowNet(nn.Module):
    """A vision transformer with shifted windows of 7 x 7, and patch merging between its stages."""

    def __init__(self) -> None:
        super().__init__()
        widths = (96, 192, 384)
        self.stem = nn.Conv2d(3, widths[0], 4, 4)
        self.blocks = nn.ModuleList(Block(w, w // 32, False) for w in widths for _ in range(2))
        self.merges = nn.ModuleList(nn.Linear(4 * width, 2 * width) for width in widths)

    def forward(self, images: Tensor) -> Tensor:
        x: Tensor = self.stem(images).permute(0, 2, 3, 1)
        for number, block in enumerate(self.blocks):
            shift, count = 3 * (number % 2), x.shape[1] // 7
            grid = x.roll((-shift, -shift), (1, 2)) if shift else x
            grid = grid.reshape(len(x), count, 7, count, 7, -1).transpose(2, 3)
            x = (
                block(grid.reshape(-1, 49, x.shape[-1]))
                .view(grid.shape)
                .transpose(2, 3)
                .reshape(x.shape)
            )
            if shift:
                x = self.merges[number // 2](merge_patches(x.roll((shift, shift), (1, 2))))
        return x.mean((1, 2))


@functools.cache
def _network(name: str) -> nn.Module:
    return (
        WindowNet()
        if name == "windows"
        else nn.Sequential(*(Block(512, 8, True) for _ in range(4)))
    )


@torch.no_grad()
def _infer(name: str, x: Tensor) -> Tensor:
    result: Tensor = _network(name)(x)
    return result


PROGRAMS: Blocks = {
    "image-loading": (load_images, pixels(4, 480, 640, 3)),
    "window-transformer": (functools.partial(_infer, "windows"), floats(1, 3, 224, 224)),
    "rotary-decoder": (functools.partial(_infer, "decoder"), floats(1, 256, 512)),
}
