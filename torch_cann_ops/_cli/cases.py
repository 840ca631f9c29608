"""A call of our ops for each route, and a bit-for-bit reference for it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

from torch_cann_ops import _ops
from torch_cann_ops._ops.indexing import sliced
from torch_cann_ops._ops.table import SLICE_BACKWARD

_DTYPE_NAMES = """bool uint8 int8 float8_e4m3fn float8_e5m2 int16 uint16 float16 bfloat16 int32
    uint32 float32 complex32 int64 uint64 float64 complex64 complex128"""
DTYPES: list[torch.dtype] = [getattr(torch, name) for name in _DTYPE_NAMES.split()]

_ALL, _BACK, _EVEN = slice(None), slice(None, None, -1), slice(None, None, 2)


@dataclass(frozen=True)
class Case:
    """`index` is taken from a tensor of `shape`, or with `gradient` written into one."""

    name: str
    shape: tuple[int, ...]
    index: tuple[slice, ...]
    transposed: bool = False
    expanded: bool = False  # along the first axis
    offset: int = 0
    gradient: bool = False
    widest: int = 16  # bytes of an element, to keep a large case small


CASES = [
    Case("copy", (5, 33), (_ALL, _ALL)),
    Case("slice", (6, 9, 70), (slice(1, 5), _ALL, slice(3, None, 2))),
    Case("slice of a view", (40, 66), (slice(2, 30, 3), slice(5, 60)), transposed=True),
    Case("slice of a long span", (2**24 + 9,), (slice(1, None, 2**20),), widest=1),
    Case("slice at rank 8", (3,) * 8, (slice(1, None),) * 8),
    Case("empty slice", (4, 5), (_ALL, slice(3, 3))),
    Case("flip of rows", (37, 64), (_BACK, _ALL)),
    Case("flip of unaligned rows", (37, 64), (_BACK, _ALL), offset=1),
    Case("flip of pixels", (9, 50, 3), (_ALL, _BACK, _ALL)),
    Case("flip of elements", (7, 131), (_BACK, _BACK)),
    Case("flip of a view", (40, 66), (_BACK, _ALL), transposed=True),
    Case("flip at rank 8", (2,) * 8, (_ALL, _BACK) * 4),
    Case("negative steps", (20, 48), (slice(17, 2, -3), slice(4, 44))),
    Case("flip of a permuted view", (2, 6), (_ALL, _BACK), transposed=True),
    Case("flip of an expanded view", (9, 34), (_BACK, _BACK), expanded=True),
    Case("gradient as a pad", (20, 48), (slice(1, 17, 2), slice(4, 44, 3)), gradient=True),
    Case("gradient into zeros", (21, 48), (_EVEN, _ALL), gradient=True),
    Case("gradient, pad and crop", (20, 48), (slice(1, 17, 3), slice(4, 44, 2)), gradient=True),
    Case("gradient, gap by gap", (5,) * 4, (slice(None, None, 4),) * 4, gradient=True),
    Case("gradient, expanded", (20, 48), (_EVEN, _EVEN), expanded=True, gradient=True),
    Case("gradient, negative steps", (20, 48), (slice(17, 2, -3), _BACK), gradient=True),
    # These are large enough to hold every 16-bit pattern, and so every NaN of a float16 label.
    Case("NaN bits, slice", (257, 256), (slice(None, 256), _ALL)),
    Case("NaN bits, copy", (256, 256), (_ALL, _ALL), transposed=True),
    Case("NaN bits, broadcast", (2, 65536), (_ALL, _ALL), expanded=True),
    Case("NaN bits, flip", (256, 256), (_ALL, _BACK)),
    Case("NaN bits, pad", (256, 512), (_ALL, _EVEN), gradient=True),
]


def _operation(case: Case) -> Callable[[torch.Tensor], torch.Tensor]:
    axes = list(range(len(case.shape)))
    starts, ends, steps = (
        [getattr(item, field) for item in case.index] for field in ("start", "stop", "step")
    )
    if case.gradient:
        lists = SLICE_BACKWARD.complete(case.shape, starts, ends, axes, steps)
        return lambda x: SLICE_BACKWARD.overload(x, *lists)
    if case.name.startswith("flip"):
        return lambda x: _ops.flip(x, [axis for axis in axes if steps[axis]])
    function = _ops.slice_v2 if all((step or 1) > 0 for step in steps) else _ops.strided_slice
    return lambda x: function(x, starts, ends, axes, steps)


@functools.lru_cache(maxsize=16)
def _pairs(count: int) -> torch.Tensor:
    places = torch.arange(count)
    return (places * 40503 + places // 65536).to(torch.int16)


def every_pattern(count: int, dtype: torch.dtype) -> torch.Tensor:
    """Bytes in which any 65,536 pairs in a row all differ, and later ones come in another order."""
    raw = _pairs(count // 2 + 8).clone().view(torch.uint8)[:count]
    return raw % 2 if dtype == torch.bool else raw


def _bytes(x: torch.Tensor) -> torch.Tensor:
    """Those of its storage come to the host as they are, so that no label is involved."""
    stored = x.new_empty(0, dtype=torch.uint8).set_(x.untyped_storage()).cpu()
    strides = [stride * x.itemsize for stride in x.stride()]
    return stored.as_strided([*x.shape, x.itemsize], [*strides, 1], x.storage_offset() * x.itemsize)


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    """For tensors on any devices."""
    return a.dtype == b.dtype and torch.equal(_bytes(a), _bytes(b))


def spares_its_neighbours(dtype: torch.dtype, device: str) -> bool:
    """On the 310P a write to part of a buffer, even a contiguous one, is reported not to."""
    raw = every_pattern(400 * dtype.itemsize, dtype)
    source, target = (part.to(device, copy=True).view(dtype) for part in raw.chunk(2))
    rows, expected = raw.view(2, 200, dtype.itemsize)
    for part in (slice(0, 1), slice(3, 8), slice(32, 65), slice(101, 150, 2), slice(197, 199)):
        sliced(target)[part] = source[part]
        expected[part] = rows[part]
    return torch.equal(_bytes(target), expected)


def matches(case: Case, dtype: torch.dtype, device: str) -> bool:
    """Whether the call gives the right bytes on this device."""
    # The reference is aten's advanced indexing, over an extra axis for the bytes of an element.
    picks = [list(range(size)[item]) for size, item in zip(case.shape, case.index)]
    grid = torch.meshgrid([torch.tensor(pick, dtype=torch.long) for pick in picks], indexing="ij")
    shape = tuple(map(len, picks)) if case.gradient else case.shape
    stored = shape[::-1] if case.transposed else shape
    raw = every_pattern((math.prod(shape) + case.offset) * dtype.itemsize, dtype)
    source = raw.view(-1, dtype.itemsize)[case.offset :].view(*stored, dtype.itemsize)
    x = raw.to(device).view(dtype)[case.offset :].view(stored)
    if case.transposed:
        source, x = source.transpose(0, 1), x.transpose(0, 1)
    if case.expanded:
        source, x = source[:1].expand(source.shape), x[:1].expand(x.shape)
    if case.gradient:
        expected = source.new_zeros(*case.shape, dtype.itemsize).index_put_(grid, source)
    else:
        expected = source[grid]
    result = _operation(case)(x)
    if result.shape != expected.shape[:-1] or result.dtype != dtype:
        return False
    return torch.equal(result.flatten().view(torch.uint8).cpu(), expected.flatten())
