"""Our ops as ONNX nodes, for both of torch's exporters. They are the same from opset 11 on."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

from torch_cann_ops._ops.arguments import INT64_MAX, INT64_MIN
from torch_cann_ops._ops.table import FLIP, LONGEST_STEP, Op


class Builder(abc.ABC):
    """Adds nodes to one exporter's graph."""

    @abc.abstractmethod
    def node(self, name: str, *inputs: Any, **attributes: int) -> Any:
        """The output of a new node."""

    @abc.abstractmethod
    def constant(self, values: list[int]) -> Any:
        """A vector of int64."""

    def vector(self, values: Any) -> Any:
        """A list of ints and scalar values, as one vector."""
        if not isinstance(values, Sequence):
            return values
        if _are_constant(values):
            return self.constant(list(values))
        entries = [
            self.constant([value]) if isinstance(value, int) else self._entry(value)
            for value in values
        ]
        return self.node("Concat", *entries, axis=0)

    def _entry(self, value: Any) -> Any:
        int64 = 7
        return self.node("Reshape", self.node("Cast", value, to=int64), self.constant([1]))


def _are_constant(values: Any) -> bool:
    return isinstance(values, Sequence) and all(isinstance(value, int) for value in values)


def _corrected(start: Any, end: Any, step: Any, size: int | None) -> tuple[Any, Any] | None:
    """Bounds on which ONNX Runtime agrees with Python, if they can be told now.

    Going backwards, Python takes nothing in two cases where ONNX Runtime takes something: it reads
    the largest int32 or int64 as "through the front", and clamps a start before the front to 0.
    """
    if isinstance(step, int) and step > 0:
        return start, end
    if not _are_constant([start, end, step]):
        return None
    if size is not None:
        return start, 0 if start < -size else min(end, size)
    # With any other start, the TorchScript exporter can infer a wrong shape.
    return (start, min(end, INT64_MAX - 1)) if start == -1 and end != 2**31 - 1 else None


def _reverse_then_slice(builder: Builder, x: Any, *lists: Any) -> Any:
    """For any other bounds: x[a:b:-k] is reversed(x)[-1-a:-1-b:k].

    Correcting them instead would take a Shape node, which torch cannot convert to opset 13.
    """
    node, count = builder.node, len(lists[2])
    starts, ends, axes, steps = map(builder.vector, lists)

    def repeated(value: int) -> Any:
        return builder.constant([value] * count)

    def by_direction(backward: Any, forward: Any) -> Any:
        return node("Where", node("Less", steps, repeated(0)), backward, forward)

    edges = [(-1, 0), (INT64_MIN, INT64_MAX), (-1, 1)]
    first, last, direction = (by_direction(*map(repeated, pair)) for pair in edges)
    starts, ends = (by_direction(node("Sub", repeated(-1), b), b) for b in (starts, ends))
    mirror = node("Slice", x, first, last, axes, direction)
    return node("Slice", mirror, starts, ends, axes, node("Mul", steps, direction))


def translate(
    builder: Builder, op: Op, x: Any, sizes: Sequence[int | None] | None, lists: Any
) -> Any:
    """`sizes` holds None for a dynamic size. A list holds ints and values, or is itself a value."""
    axes = lists[op.axes_position]
    if not _are_constant(axes):
        raise TypeError(f"{op.overload.name()}: the axes must be constant for ONNX, but got {axes}")
    # torch cannot convert an Identity node to opset 13 either.
    if sizes == []:
        return builder.node("Reshape", x, builder.constant([]))
    if not axes:
        return builder.node("Concat", x, axis=0) if sizes else builder.node("Identity", x)
    if op is FLIP:
        lists = [-1] * len(axes), [INT64_MIN] * len(axes), axes, [-1] * len(axes)
    starts, ends, _, steps = lists
    if not isinstance(steps, Sequence):
        return _reverse_then_slice(builder, x, *lists)
    steps = [max(min(s, LONGEST_STEP), -LONGEST_STEP) if isinstance(s, int) else s for s in steps]
    if _are_constant(steps) and min(steps) > 0:
        return builder.node("Slice", x, *map(builder.vector, (starts, ends, axes, steps)))
    if isinstance(starts, Sequence) and isinstance(ends, Sequence):
        known = [sizes[axis] if sizes else None for axis in axes]
        bounds: list[Any] = [*map(_corrected, starts, ends, steps, known)]
        if None not in bounds:
            return builder.node("Slice", x, *map(builder.vector, (*zip(*bounds), axes, steps)))
    return _reverse_then_slice(builder, x, starts, ends, axes, steps)
