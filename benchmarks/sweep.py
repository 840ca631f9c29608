"""Seeded random calls on the CPU, with `enable()` against without, to find those that lose."""

from __future__ import annotations

import collections
import math
import random
import statistics
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import torch_cann_ops
from benchmarks.switched import on_and_off
from benchmarks.timing import Call

LEAST_RATIO = 0.95
_SIZES = (1, 2, 2, 3, 3, 4, 5, 8, 12, 16, 17, 32, 56, 64, 100, 128, 224, 256, 500, 1024, 4096)
_FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float32, torch.float64]
_REAL = [*_FLOATS, torch.uint8, torch.uint8, torch.int32, torch.int64, torch.bool]


class Case:
    """Each method that `KINDS` names gives a call, of a few KiB to a few MiB."""

    KINDS = (
        *("copy", "assign", "expand", "flip", "cat", "stack", "roll", "gradient", "cast"),
        *("index", "index_select", "interleave", "shuffle", "unshuffle", "unfold", "upsample"),
    )

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.kind = self.KINDS[seed % len(self.KINDS)]
        self.notes: list[str] = []
        self.dtype = self.random.choice([*_REAL, torch.complex128])
        self.elements = int(2 ** self.random.uniform(11, 21)) // self.dtype.itemsize
        self.call: Call = getattr(self, self.kind)()

    def __str__(self) -> str:
        return f"{self.kind} {str(self.dtype).removeprefix('torch.')} {' '.join(self.notes)}"

    def one_of(self, name: str, values: Sequence[Any]) -> Any:
        value = self.random.choice(values)
        self.notes.append(f"{name}={value}")
        return value

    def shape(self, rank: int = 0, share: int = 1) -> list[int]:
        room, sizes = max(self.elements // share, 1), []
        for _ in range((rank or self.random.randint(1, 4)) - 1):
            sizes.append(self.random.choice([size for size in _SIZES if size <= room]))
            room //= sizes[-1]
        sizes.insert(self.random.randint(0, len(sizes)), room)
        return sizes

    def view(self, shape: Sequence[int], plain: float = 0.5) -> Tensor:
        """Contiguous with the chance `plain`, and otherwise permuted, or with gaps, or both."""
        order, steps = list(range(len(shape))), [1] * len(shape)
        if self.random.random() >= plain:
            order = self.random.choice([order, *[self.random.sample(order, len(order))] * 2])
            steps[self.random.choice(order)] = self.random.choice([1, 1, 2, 3])
        strides, pitch = [0] * len(shape), 1
        for dim in reversed(order):
            strides[dim] = pitch * steps[dim]
            pitch = strides[dim] * shape[dim]
        self.notes.append(f"{list(shape)}/{strides}")
        return torch.ones(pitch, dtype=self.dtype).as_strided(shape, strides)

    def axis(self, rank: int) -> int:
        return int(self.one_of("axis", range(rank)))

    def copy(self) -> Call:
        return self.view(self.shape(), 0).contiguous

    def assign(self) -> Call:
        shape = self.shape()
        target, source = self.view(shape, 0), self.view(shape)
        return lambda: target.copy_(source)

    def expand(self) -> Call:
        shape = self.shape()
        target = self.view(shape, 0.8)
        source = self.view([self.random.choice([1, size]) for size in shape], 0.8)
        return lambda: target.copy_(source)

    def flip(self) -> Call:
        x = self.view(self.shape(), 0.7)
        axes = sorted({self.axis(x.dim()) for _ in range(self.random.randint(1, 2))})
        return lambda: x.flip(axes)

    def pieces(self) -> tuple[list[Tensor], int]:
        count = self.one_of("pieces", [2, 2, 2, 3, 4, 8, 32, 500, 1024])
        first = self.view(self.shape(share=count))
        strides = first.shape, first.stride()
        return [
            torch.empty_strided(*strides, dtype=self.dtype).fill_(1) for _ in range(count)
        ], first.dim()

    def cat(self) -> Call:
        pieces, rank = self.pieces()
        axis = self.axis(rank)
        return lambda: torch.cat(pieces, axis)

    def stack(self) -> Call:
        pieces, rank = self.pieces()
        axis = self.axis(rank + 1)
        return lambda: torch.stack(pieces, axis)

    def roll(self) -> Call:
        x = self.view(self.shape(), 0.7)
        axes = [self.axis(x.dim()) for _ in "ab"]
        return lambda: x.roll((1, -3), axes)

    def gradient(self) -> Call:
        grad = self.view(self.shape())
        axis, step, sizes = self.axis(grad.dim()), self.one_of("step", [1, 1, 2, 3]), [*grad.shape]
        sizes[axis] = sizes[axis] * step + 1
        return lambda: torch.ops.aten.slice_backward(grad, sizes, axis, 1, sizes[axis], step)

    def cast(self) -> Call:
        self.dtype = self.random.choice(_REAL)
        x, dtype = self.view(self.shape(), 0), self.one_of("to", _REAL)
        return lambda: x.to(dtype, memory_format=torch.contiguous_format)

    def indexed(self) -> tuple[Tensor, int, Tensor]:
        x = self.view(self.shape(), 0.7)
        axis = self.axis(x.dim())
        size = x.shape[axis]
        count = self.one_of("count", [size, size, 2 * size, math.ceil(size / 4), 1, 3])
        return x, axis, torch.tensor(self.random.choices(range(size), k=count))

    def index(self) -> Call:
        x, axis, index = self.indexed()
        key = (slice(None),) * axis + (index,)
        return lambda: x[key]

    def index_select(self) -> Call:
        x, axis, index = self.indexed()
        return lambda: x.index_select(axis, index)

    def interleave(self) -> Call:
        copies = self.one_of("copies", [2, 2, 3, 4, 8, 20])
        x = self.view(self.shape(share=copies), 0.7)
        axis = self.axis(x.dim())
        return lambda: x.repeat_interleave(copies, axis)

    def images(self, share: int, factors: Sequence[int] = (1, 1, 1, 1)) -> Tensor:
        shape = [size * factor for size, factor in zip(self.shape(4, share), factors)]
        self.notes.append(str(shape))
        formats = [torch.contiguous_format, torch.contiguous_format, torch.channels_last]
        return torch.empty(
            shape, dtype=self.dtype, memory_format=self.one_of("format", formats)
        ).fill_(1)

    def shuffle(self) -> Call:
        side = self.one_of("side", [2, 2, 3, 4, 8])
        x = self.images(side * side, (1, side * side, 1, 1))
        return lambda: torch.pixel_shuffle(x, side)

    def unshuffle(self) -> Call:
        side = self.one_of("side", [2, 2, 3, 4, 8])
        x = self.images(side * side, (1, 1, side, side))
        return lambda: torch.pixel_unshuffle(x, side)

    def unfold(self) -> Call:
        self.dtype = self.random.choice(_FLOATS)
        side, step, pad = self.one_of(
            "window", [(3, 1, 1), (3, 2, 1), (2, 2, 0), (7, 4, 3), (8, 8, 0)]
        )
        x = self.images(side * side * side * side // step // step, (1, 1, side, side))
        return lambda: functional.unfold(x, side, padding=pad, stride=step)

    def upsample(self) -> Call:
        self.dtype = self.random.choice([*_FLOATS, torch.uint8])
        factor = self.one_of("factor", [1, 2, 2, 2, 3, 4, 8])
        x = self.images(factor * factor)
        return lambda: functional.interpolate(x, scale_factor=factor)


def _ratio(case: Case, rounds: int) -> tuple[float, float]:
    row = on_and_off(case.call, rounds, sample_seconds=0.0005)
    return row["native"]["median_us"] / row["ours"]["median_us"], row["native"]["median_us"]


def run(count: int, only: str) -> None:
    """Prints each case that stays below LEAST_RATIO on two longer reruns."""
    ratios = collections.defaultdict(list)
    losers = 0
    for seed in range(count):
        if only not in Case.KINDS[seed % len(Case.KINDS)]:
            continue
        case = Case(seed)
        for rounds in (3, 15, 61):
            torch_cann_ops.calls_taken(reset=True)
            ratio, native = _ratio(case, rounds)
            if ratio >= LEAST_RATIO:
                break
        else:
            losers += 1
            way = "taken" if torch_cann_ops.calls_taken() else "passed on"
            print(f"{seed:5} {ratio:.2f}x of {native:.0f} us, {way}: {case}", flush=True)
        ratios[case.kind].append(ratio)
    for kind, found in ratios.items():
        print(f"{kind:<13} geometric mean {statistics.geometric_mean(found):5.2f}x")
    every = [ratio for found in ratios.values() for ratio in found]
    mean = statistics.geometric_mean(every)
    print(f"{losers} of {len(every)} stay below {LEAST_RATIO}x. Geometric mean: native {mean:.2f}x")
