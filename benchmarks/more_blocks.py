"""Indexing, resampling and casts with a change of layout, each with NumPy's and OpenCV's way."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.blocks import BF16, Blocks, floats, pixels

SHUFFLED = torch.from_numpy(np.random.default_rng(0).permutation(768))
_SHUFFLED = SHUFFLED.numpy()
_dense = np.ascontiguousarray


def _cast(dtype: torch.dtype, *order: int) -> Callable[[Tensor], Tensor]:
    return lambda x: x.permute(order).to(dtype, memory_format=torch.contiguous_format)


def _upsample(factor: int) -> Callable[[Tensor], Tensor]:
    return functools.partial(functional.interpolate, scale_factor=factor)


BLOCKS: Blocks = {
    "bgr-by-list": (lambda x: x[..., [2, 1, 0]], pixels(720, 1280, 3)),
    "box-columns-by-list": (lambda x: x[:, [1, 0, 3, 2]], floats(100_000, 6)),
    "route-tokens-bf16": (lambda x: x[SHUFFLED], floats(768, 1024, dtype=BF16)),
    "evict-from-cache-bf16": (
        lambda x: x[:, :, SHUFFLED[:512]],
        floats(1, 8, 768, 128, dtype=BF16),
    ),
    "reorder-channels-bf16": (lambda x: x.index_select(1, SHUFFLED), floats(1024, 768, dtype=BF16)),
    "rotary-table": (lambda x: x.repeat_interleave(2, -1), floats(4096, 64)),
    "upsample-nearest-bf16": (_upsample(2), floats(1, 128, 64, 64, dtype=BF16)),
    "upsample-labels-u8": (_upsample(4), pixels(1, 3, 180, 320)),
    "pixel-shuffle-bf16": (torch.nn.PixelShuffle(2), floats(1, 128, 80, 80, dtype=BF16)),
    "pixel-unshuffle": (torch.nn.PixelUnshuffle(2), floats(4, 3, 224, 224)),
    "unfold-patches": (torch.nn.Unfold(16, stride=16), floats(4, 3, 224, 224)),
    "image-to-bytes": (_cast(torch.uint8, 1, 2, 0), lambda: torch.rand(3, 720, 1280) * 255),
    "transpose-and-cast": (_cast(BF16, 1, 0), floats(1024, 1024)),
    "transpose-mask": (lambda x: x.t().contiguous(), lambda: torch.randn(1024, 1024) > 0),
}


def _resize(x: Any, factor: int) -> Any:
    """The planes are stacked as one image, which whole factors allow."""
    planes = x.reshape(-1, x.shape[-1])
    return cv2.resize(planes, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST)


# They get bfloat16 as int16, and so cannot cast to it.
RIVALS: dict[str, dict[str, Callable[[Any], Any]]] = {
    "numpy": {
        "bgr-by-list": lambda x: x.take([2, 1, 0], -1),
        "box-columns-by-list": lambda x: x.take([1, 0, 3, 2], 1),
        "route-tokens-bf16": lambda x: x[_SHUFFLED],
        "evict-from-cache-bf16": lambda x: x.take(_SHUFFLED[:512], 2),
        "reorder-channels-bf16": lambda x: x.take(_SHUFFLED, 1),
        "rotary-table": lambda x: x.repeat(2, -1),
        "upsample-nearest-bf16": lambda x: x.repeat(2, -1).repeat(2, -2),
        "upsample-labels-u8": lambda x: x.repeat(4, -1).repeat(4, -2),
        "pixel-shuffle-bf16": lambda x: _dense(
            x.reshape(32, 2, 2, 80, 80).transpose(0, 3, 1, 4, 2)
        ),
        "pixel-unshuffle": lambda x: _dense(x.reshape(12, 112, 2, 112, 2).transpose(0, 2, 4, 1, 3)),
        "unfold-patches": lambda x: _dense(x.reshape(12, 14, 16, 14, 16).transpose(0, 2, 4, 1, 3)),
        "image-to-bytes": lambda x: x.transpose(1, 2, 0).astype(np.uint8, order="C"),
        "transpose-mask": lambda x: _dense(x.T),
    },
    "opencv": {
        "bgr-by-list": lambda x: cv2.cvtColor(x, cv2.COLOR_BGR2RGB),
        "upsample-nearest-bf16": lambda x: _resize(x, 2),
        "upsample-labels-u8": lambda x: _resize(x, 4),
        "image-to-bytes": lambda x: cv2.merge(list(x.astype(np.uint8))),
        "transpose-mask": lambda x: cv2.transpose(x.view(np.uint8)),
    },
}


def rivals(name: str, x: Tensor, result: Tensor) -> dict[str, Callable[[], Any]]:
    """A plain copy of the result, or of a cast's input, and the rivals that have this block."""
    cv2.setNumThreads(torch.get_num_threads())
    array, expected = ((y.view(torch.int16) if y.dtype == BF16 else y).numpy() for y in (x, result))
    plain = result if result.dtype == x.dtype else x
    calls: dict[str, Callable[[], Any]] = {"copy": plain.clone}
    for rival, ways in RIVALS.items():
        if name in ways:
            calls[rival] = functools.partial(ways[name], array)
            if calls[rival]().tobytes() != expected.tobytes():
                raise AssertionError(f"{rival} gives another result on {name}")
    return calls
