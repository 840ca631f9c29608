"""The rules, from shapes to a shape. ``None`` in place of a list means that it is not constant."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from torch_cann_ops._ops.arguments import as_list
from torch_cann_ops._ops.table import FLIP, MAX_RANK, SLICE_V2, STRIDED_SLICE, Op, Range
from torch_cann_ops._ops.wrappers import Ints
from torch_cann_ops.infershape._shapes import (
    UNKNOWN,
    Shape,
    ShapeError,
    ShapeLike,
    checked,
    is_unknown_rank,
    unknown_rank,
    unknown_shape,
)


def _checked_window(op: Op, shape: Shape, *lists: Any) -> list[Range]:
    """Applies the op's own checks. With an unknown rank they must pass at some rank."""
    if is_unknown_rank(shape):
        candidates = [(1,) * rank for rank in range(1, MAX_RANK + 1)]
    else:
        candidates = [tuple(max(size, 0) for size in shape)]
    for sizes in candidates:
        try:
            return op.window(sizes, *lists)
        except RuntimeError as error:
            refusal = str(error)
    raise ShapeError(refusal)


def sliced_shape(op: Op, shape: ShapeLike, *given: Ints | None) -> Shape:
    sizes = checked(op.overload.name(), shape)
    lists = [None if values is None else as_list(values) for values in given]
    count = next((len(values) for values in lists if values is not None), 0)
    harmless = [[0] * count, [0] * count, list(range(count)), [1] * count]
    filled = [filler if values is None else values for values, filler in zip(lists, harmless)]
    ranges = _checked_window(op, sizes, *filled)
    if is_unknown_rank(sizes):
        return sizes
    if lists[2] is None:
        return unknown_shape(len(sizes))
    constant = all(values is not None for values in lists)
    result = list(sizes)
    for axis in op.touched_axes(len(sizes), filled):
        result[axis] = ranges[axis].length if constant and sizes[axis] != UNKNOWN else UNKNOWN
    return tuple(result)


def slice_v2(
    shape: ShapeLike, starts: Ints | None, ends: Ints | None, axes: Ints | None, steps: Ints | None
) -> Shape:
    """StridedSliceV3's rule, with aclnnSliceV2's checks.

    A named axis is unknown if its size, or any of its bounds, is. Unknown `axes` make every
    dimension unknown.
    """
    return sliced_shape(SLICE_V2, shape, starts, ends, axes, steps)


def strided_slice(
    shape: ShapeLike, starts: Ints | None, ends: Ints | None, axes: Ints | None, steps: Ints | None
) -> Shape:
    """As `slice_v2`, with any non-zero steps."""
    return sliced_shape(STRIDED_SLICE, shape, starts, ends, axes, steps)


def flip(shape: ShapeLike, dims: Ints | int | None) -> Shape:
    """ReverseV2's rule, with aclnnFlip's checks: the input's shape."""
    sizes = checked("cann::flip", shape)
    _checked_window(FLIP, sizes, [] if dims is None else as_list(dims))
    return sizes


def elementwise(shape: ShapeLike) -> Shape:
    """The input's shape, unknowns included."""
    return checked("elementwise", shape)


def _agreed(rule: str, sizes: Iterable[int], shapes: list[Shape]) -> int | None:
    known = sorted(set(sizes) - {UNKNOWN})
    if len(known) > 1:
        raise ShapeError(f"{rule}: sizes {known[0]} and {known[1]} must agree, in shapes {shapes}")
    return known[0] if known else None


def broadcast(*shapes: ShapeLike) -> Shape:
    """Aligns the shapes at the right. 1 yields to any size, and -1 to any but 1."""
    inputs = [checked("broadcast", shape) for shape in shapes]
    if any(map(is_unknown_rank, inputs)):
        return unknown_rank()
    result = []
    for axis in range(-max(map(len, inputs), default=0), 0):
        sizes = [shape[axis] for shape in inputs if len(shape) >= -axis and shape[axis] != 1]
        size = _agreed("broadcast", sizes, inputs)
        result.append((UNKNOWN if sizes else 1) if size is None else size)
    return tuple(result)


def cat(shapes: Iterable[ShapeLike], dim: int = 0) -> Shape:
    """Sizes add up along `dim`, and must agree elsewhere."""
    given = [checked("cat", shape) for shape in shapes]
    if any(map(is_unknown_rank, given)):
        return unknown_rank()
    # torch.cat passes over an empty vector, whatever the others' rank.
    inputs = [shape for shape in given if shape != (0,)] or given
    ranks = {len(shape) for shape in inputs}
    if len(ranks) != 1 or not -min(ranks) <= dim < min(ranks):
        raise ShapeError(f"cat: the shapes must share a rank that has dim {dim}, but got {given}")
    result = []
    for axis, sizes in enumerate(zip(*inputs)):
        if axis == dim % len(inputs[0]):
            result.append(UNKNOWN if UNKNOWN in sizes else sum(sizes))
        else:
            size = _agreed("cat", sizes, given)
            result.append(UNKNOWN if size is None else size)
    return tuple(result)
