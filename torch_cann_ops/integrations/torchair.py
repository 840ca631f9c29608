"""Converters for CANN's graph engine: call `register` before ``torch.compile(backend="npu")``.

A converter gets a list as Python ints, or as one GE tensor if any entry is symbolic. Slices become
StridedSlice: the 310P lacks StridedSliceV3, and CANN 9.0 infers a length of 0 for its slice of an
unknown axis. Strides are always positive here, so that one rule serves slices and gradients.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
import torch_npu  # noqa: F401  (it provides torchair)
from torchair import register_fx_node_ge_converter
from torchair._ge_concrete_graph import ge_apis as ge
from torchair.ge import Const, DataType

from torch_cann_ops._ops.table import FLIP, LONGEST_STEP, SLICE_BACKWARD, SLICE_V2, STRIDED_SLICE


def _tensor(values: Any) -> Any:
    return Const(list(values), dtype=DataType.DT_INT64) if isinstance(values, list) else values


def _reverse(x: Any, axes: list[int]) -> Any:
    return ge.ReverseV2(x, _tensor(axes)) if axes else x


def _mirrored(starts: Any, ends: Any, axes: list[int], steps: Any) -> tuple[Any, ...]:
    """Starts, ends, strides and the axes to reverse first: x[a:b:-k] is rev(x)[~a:~b:k]."""
    # The Meta kernel has guarded on the sign of a symbolic step already.
    backward = [bool(step < 0) for step in (steps if isinstance(steps, list) else steps.meta)]
    masks = [-1 if back else 0 for back in backward]

    def mirror(bounds: Any) -> Any:
        if isinstance(bounds, list):
            return [bound ^ mask for bound, mask in zip(bounds, masks)]
        return ge.BitwiseXor(bounds, _tensor(masks)) if any(backward) else bounds

    if isinstance(steps, list):
        steps = [min(abs(step), LONGEST_STEP) for step in steps]
    else:
        limits = [_tensor([limit] * len(axes)) for limit in (-LONGEST_STEP, LONGEST_STEP)]
        steps = ge.Abs(ge.Minimum(ge.Maximum(steps, limits[0]), limits[1]))
    return mirror(starts), mirror(ends), steps, [a for a, back in zip(axes, backward) if back]


def _spread(values: Any, others: Any, axes: list[int], rank: int) -> Any:
    """One entry for every axis: from `values` on `axes`, and from `others` elsewhere."""
    order = [axes.index(axis) if axis in axes else len(axes) + axis for axis in range(rank)]
    if isinstance(values, list) and isinstance(others, list):
        return _tensor([(values + others)[index] for index in order])
    joined = ge.ConcatV2([_tensor(values), _tensor(others)], concat_dim=0, N=2)
    return ge.Gather(joined, _tensor(order))


def _strided_slice(x: Any, starts: Any, ends: Any, axes: list[int], steps: Any, rank: int) -> Any:
    # By the masks, the other axes keep their sizes even where the lists are not constant.
    whole = sum(1 << axis for axis in range(rank) if axis not in axes)
    lists = [
        _spread(values, [other] * rank, axes, rank)
        for values, other in ((starts, 0), (ends, 0), (steps, 1))
    ]
    return ge.StridedSlice(x, *lists, begin_mask=whole, end_mask=whole)


def _flip(x: Any, dims: list[int]) -> Any:
    return _reverse(x, list(dims)) if dims and x.rank > 0 else ge.TensorMove(x)


def _slice(x: Any, starts: Any, ends: Any, axes: list[int], steps: Any) -> Any:
    if not axes:
        return ge.TensorMove(x)
    axes = [axis % x.rank for axis in axes]
    sizes = [x.symsize[axis] for axis in axes]
    static = all(isinstance(values, list) for values in (starts, ends, steps))
    if not (static and all(isinstance(size, int) for size in sizes)):
        starts, ends, steps, backward = _mirrored(starts, ends, axes, steps)
        return _strided_slice(_reverse(x, backward), starts, ends, axes, steps, x.rank)
    # With everything known, slice first, so that less is reversed.
    ranges = STRIDED_SLICE.window(sizes, starts, ends, list(range(len(axes))), steps)
    starts, ends, strides = map(list, zip(*(torch.ops.cann_internal.ascending(*r) for r in ranges)))
    picked = _strided_slice(x, starts, ends, axes, strides, x.rank)
    return _reverse(picked, [axis for axis, step in zip(axes, steps) if step < 0])


def _on_their_axes(starts: Any, ends: Any, sizes: Any, count: int) -> tuple[Any, Any]:
    """Bounds with 0 <= start <= end <= size: the 950's StridedSliceGrad takes no others."""
    if all(isinstance(values, list) for values in (starts, ends, sizes)):
        ranges = STRIDED_SLICE.window(sizes, starts, ends, list(range(count)), [1] * count)
        return [found.start for found in ranges], [found.start + found.length for found in ranges]
    sizes, zero, minus_one = _tensor(sizes), _tensor([0] * count), _tensor([-1] * count)

    def from_the_front(bounds: Any) -> Any:
        near = ge.Minimum(ge.Maximum(bounds, ge.Neg(sizes)), sizes)
        return ge.Sub(near, ge.Mul(sizes, ge.Minimum(ge.Maximum(bounds, minus_one), zero)))

    starts = from_the_front(_tensor(starts))
    return starts, ge.Maximum(from_the_front(_tensor(ends)), starts)


def _slice_backward(
    grad: Any, axis_sizes: Any, starts: Any, ends: Any, axes: list[int], steps: Any
) -> Any:
    if not axes:
        return ge.TensorMove(grad)
    rank = grad.rank
    axes = [axis % rank for axis in axes]
    starts, ends, steps, backward = _mirrored(starts, ends, axes, steps)
    starts, ends = _on_their_axes(starts, ends, axis_sizes, len(axes))
    static = all(isinstance(size, int) for size in grad.symsize)
    sizes = list(grad.symsize) if static else ge.Shape(grad, dtype=DataType.DT_INT64)
    spread = functools.partial(_spread, axes=axes, rank=rank)
    written = ge.StridedSliceGrad(
        spread(axis_sizes, sizes),
        spread(starts, [0] * rank),
        spread(ends, sizes),
        spread(steps, [1] * rank),
        grad,
    )
    return _reverse(written, backward)


def register() -> None:
    """Registers converters for the three ops and for the gradient of a slice."""
    converters = {
        FLIP: _flip,
        SLICE_V2: _slice,
        STRIDED_SLICE: _slice,
        SLICE_BACKWARD: _slice_backward,
    }
    for op, converter in converters.items():
        register_fx_node_ge_converter(op.overload)(converter)
