"""Native code that an A2 refuses or runs on the AI CPU, and that `enable()` cures.

`check` verifies these on hardware, and the NPU benchmark times them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


def random_bits(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """Seeded. Every bit pattern is as likely, so NaNs with payloads turn up."""
    count = math.prod(shape) * dtype.itemsize
    generator = torch.Generator().manual_seed(count)
    limit = 2 if dtype == torch.bool else 256
    raw = torch.randint(limit, (count + 16,), dtype=torch.uint8, generator=generator)
    return raw[:count].view(dtype).view(shape)


@dataclass(frozen=True)
class Cure:
    """`run` takes a tensor of shape (rows, 6, 40) and a vector of indices below 6."""

    name: str
    dtype: torch.dtype
    run: Callable[[Tensor, Tensor], Tensor]

    def inputs(self, rows: int = 8) -> tuple[Tensor, Tensor]:
        """On the CPU."""
        return random_bits((rows, 6, 40), self.dtype), torch.tensor([4, 0, 4, 1])


def _slice_gradient(x: Tensor, _index: Tensor) -> Tensor:
    gradient: Tensor = torch.ops.aten.slice_backward(x, [*x.shape[:2], 79], 2, 0, 79, 2)
    return gradient


def _assign(x: Tensor, _index: Tensor) -> Tensor:
    """The whole result is compared, and so the elements beside those that were written."""
    target = x.clone()
    target[1::2, 1:5:3, 4:20] = x[::2, :2, :16]
    return target


def _assign_scalar(x: Tensor, _index: Tensor) -> Tensor:
    target = x.clone()
    target[:, :, 3] = -100
    return target


def _gather(x: Tensor, index: Tensor) -> Tensor:
    return x.gather(1, index[:, None].expand(len(x), -1, 40))


CURES = [
    Cure("flip", torch.bfloat16, lambda x, _: x.flip(1)),
    Cure("flip of bytes", torch.uint8, lambda x, _: x.flip(-1)),
    Cure("slice gradient", torch.float32, _slice_gradient),
    Cure("contiguous", torch.complex64, lambda x, _: x.transpose(1, 2).contiguous()),
    Cure("assignment", torch.float32, _assign),
    Cure("assignment of a scalar", torch.int16, _assign_scalar),
    Cure("fill", torch.complex128, lambda x, _: torch.empty_like(x).fill_(2 - 3j)),
    Cure("index", torch.complex64, lambda x, index: x[index]),
    Cure("gather", torch.complex128, _gather),
    Cure("index_select", torch.float64, lambda x, index: x.index_select(1, index)),
    Cure("cat", torch.complex128, lambda x, _: torch.cat([x, x[:, :2]], 1)),
    Cure("cat of float8", torch.float8_e4m3fn, lambda x, _: torch.cat([x, x], -1)),
    Cure("pad", torch.int64, lambda x, _: functional.pad(x, (1, 2))),
    Cure("pad with a fill", torch.int64, lambda x, _: functional.pad(x, (0, 3), value=-100)),
]
