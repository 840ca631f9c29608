"""Shapes as CANN writes them."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import SupportsIndex

import torch

Shape = tuple[int, ...]
ShapeLike = Iterable[SupportsIndex]

UNKNOWN = -1


class ShapeError(RuntimeError, ValueError):
    """A rule refused its arguments. Like the ops' own errors, it is a RuntimeError."""


def unknown_rank() -> Shape:
    """The shape of a tensor whose rank is not known."""
    return (-2,)


def unknown_shape(rank: int) -> Shape:
    """The shape of a tensor of which only the rank is known."""
    if rank < 0:
        raise ShapeError(f"unknown_shape: rank must not be negative, but got {rank}")
    return (UNKNOWN,) * rank


def is_unknown_rank(shape: ShapeLike) -> bool:
    """Whether `shape` is ``(-2,)``."""
    return tuple(shape) == unknown_rank()


def is_unknown_shape(shape: ShapeLike) -> bool:
    """Whether some dimension is -1. As in CANN, an unknown rank does not count."""
    return UNKNOWN in tuple(shape)


def shape_of(tensor: torch.Tensor) -> Shape:
    """The shape of a real or fake tensor, with -1 for each symbolic size."""
    sizes = [size.node.expr if isinstance(size, torch.SymInt) else size for size in tensor.shape]
    return tuple(int(size) if getattr(size, "is_number", True) else UNKNOWN for size in sizes)


def checked(rule: str, shape: ShapeLike) -> Shape:
    """`shape` as a tuple of ints."""
    refusal = ShapeError(
        f"{rule}: a shape must be (-2,) or hold ints of -1 and above, but got {shape!r}"
    )
    try:
        sizes = tuple(map(operator.index, shape))
    except TypeError:
        raise refusal from None
    if not is_unknown_rank(sizes) and any(size < UNKNOWN for size in sizes):
        raise refusal
    return sizes
