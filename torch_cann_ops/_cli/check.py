"""A self-test: every route and dtype on this machine's devices, bit for bit."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch

from torch_cann_ops import _ops
from torch_cann_ops._arguments import INT64_MAX, INT64_MIN
from torch_cann_ops._cli import info
from torch_cann_ops._table import SLICE_BACKWARD

_DTYPE_NAMES = """bool uint8 int8 float8_e4m3fn float8_e5m2 int16 uint16 float16 bfloat16 int32
    uint32 float32 complex32 int64 uint64 float64 complex64 complex128"""
DTYPES: list[torch.dtype] = [getattr(torch, name) for name in _DTYPE_NAMES.split()]

_ALL, _BACK = slice(None), slice(None, None, -1)


@dataclass(frozen=True)
class _Case:
    name: str
    shape: tuple[int, ...]
    index: tuple[slice, ...]
    transposed: bool = False
    offset: int = 0
    gradient: bool = False
    widest: int = 16  # bytes of an element, to keep a large case small


_CASES = [
    _Case("copy", (5, 33), (_ALL, _ALL)),
    _Case("slice", (6, 9, 70), (slice(1, 5), _ALL, slice(3, None, 2))),
    _Case("slice of a view", (40, 66), (slice(2, 30, 3), slice(5, 60)), transposed=True),
    _Case("slice of a long span", (2**24 + 9,), (slice(1, None, 2**20),), widest=1),
    _Case("slice at rank 8", (3,) * 8, (slice(1, None),) * 8),
    _Case("empty slice", (4, 5), (_ALL, slice(3, 3))),
    _Case("flip of rows", (37, 64), (_BACK, _ALL)),
    _Case("flip of unaligned rows", (37, 64), (_BACK, _ALL), offset=1),
    _Case("flip of pixels", (9, 50, 3), (_ALL, _BACK, _ALL)),
    _Case("flip of elements", (7, 131), (_BACK, _BACK)),
    _Case("flip of a view", (40, 66), (_BACK, _ALL), transposed=True),
    _Case("flip at rank 8", (2,) * 8, (_ALL, _BACK) * 4),
    _Case("negative steps", (20, 48), (slice(17, 2, -3), slice(4, 44))),
    _Case("gradient", (20, 48), (slice(1, 17, 3), slice(4, 44, 2)), gradient=True),
    _Case("gradient, negative steps", (20, 48), (slice(17, 2, -3), _BACK), gradient=True),
]


def devices() -> list[str]:
    """This machine's devices."""
    return [
        "cpu",
        *(f"npu:{index}" for index in range(info.npu_count())),
        *(f"cuda:{index}" for index in range(torch.cuda.device_count())),
    ]


def _operation(case: _Case) -> Callable[[torch.Tensor], torch.Tensor]:
    axes = list(range(len(case.shape)))
    steps = [item.step or 1 for item in case.index]
    edges = [(0, INT64_MAX) if step > 0 else (-1, INT64_MIN) for step in steps]
    starts = [item.start or edge[0] for item, edge in zip(case.index, edges)]
    ends = [item.stop or edge[1] for item, edge in zip(case.index, edges)]
    if case.gradient:
        return lambda x: SLICE_BACKWARD.overload(x, case.shape, starts, ends, axes, steps)
    if case.name.startswith("flip"):
        return lambda x: _ops.flip(x, [axis for axis in axes if steps[axis] < 0])
    function = _ops.slice_v2 if min(steps) > 0 else _ops.strided_slice
    return lambda x: function(x, starts, ends, axes, steps)


def _matches(case: _Case, dtype: torch.dtype, device: str) -> bool:
    # The reference is aten's advanced indexing, over an extra axis for the bytes of an element.
    picks = [list(range(size)[item]) for size, item in zip(case.shape, case.index)]
    grid = torch.meshgrid([torch.tensor(pick, dtype=torch.long) for pick in picks], indexing="ij")
    shape = tuple(map(len, picks)) if case.gradient else case.shape
    stored = shape[::-1] if case.transposed else shape
    raw = torch.randint(
        2 if dtype == torch.bool else 256,
        ((math.prod(shape) + case.offset) * dtype.itemsize,),
        dtype=torch.uint8,
        generator=torch.Generator().manual_seed(0),
    )
    source = raw.view(-1, dtype.itemsize)[case.offset :].view(*stored, dtype.itemsize)
    x = raw.to(device).view(dtype)[case.offset :].view(stored)
    if case.transposed:
        source, x = source.transpose(0, 1), x.transpose(0, 1)
    if case.gradient:
        expected = source.new_zeros(*case.shape, dtype.itemsize).index_put_(grid, source)
    else:
        expected = source[grid]
    result = _operation(case)(x)
    if result.shape != expected.shape[:-1] or result.dtype != dtype:
        return False
    return torch.equal(result.flatten().view(torch.uint8).cpu(), expected.flatten())


def run(chosen: list[str]) -> bool:
    """Prints a line for each device and case as it goes. Returns whether everything matched."""
    if any(device.startswith("npu") for device in chosen):
        # The 910 and 310P start in a mode in which torch_npu allocates no complex tensor.
        sys.modules["torch_npu"].npu.set_compile_mode(jit_compile=False)
    warnings.filterwarnings("ignore", message="ComplexHalf support is experimental")
    passed = failed = refused = 0
    for device in chosen:
        for case in _CASES:
            print(f"{device:<8}{case.name:<28}", end="", flush=True)
            dtypes = [dtype for dtype in DTYPES if dtype.itemsize <= case.widest]
            problems = []
            for dtype in dtypes:
                try:
                    if not _matches(case, dtype, device):
                        problems.append(f"{dtype}: wrong result")
                except NotImplementedError:
                    print("skipped: this chip has no flip")
                    refused += len(dtypes)
                    break
                except RuntimeError as error:
                    problems.append(f"{dtype}: {error}")
            else:
                print("\n    ".join(["FAILED", *problems]) if problems else "ok")
                passed += len(dtypes) - len(problems)
                failed += len(problems)
    print(f"{passed} passed, {failed} failed, {refused} skipped")
    return failed == 0
