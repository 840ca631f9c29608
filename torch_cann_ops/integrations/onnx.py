"""ONNX export: ``torch.onnx.export(..., custom_translation_table=translation_table())``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from onnxscript import opset18 as op

from torch_cann_ops._table import FLIP, INT64_MAX, INT64_MIN, LONGEST_STEP, SLICE_V2, STRIDED_SLICE


def _vector(values: Sequence[Any]) -> Any:
    if all(isinstance(value, int) for value in values):
        return op.Constant(value_ints=list(values))
    one = _vector([1])
    entries = [_vector([v]) if isinstance(v, int) else op.Reshape(v, one) for v in values]
    return op.Concat(*entries, axis=0)


def _steps(steps: Sequence[Any]) -> Any:
    limit = LONGEST_STEP
    return _vector([max(min(s, limit), -limit) if isinstance(s, int) else s for s in steps])


def _slice_v2(x: Any, starts: Any, ends: Any, axes: Any, steps: Any) -> Any:
    if not axes:
        return op.Identity(x)
    return op.Slice(x, _vector(starts), _vector(ends), _vector(axes), _steps(steps))


def _strided_slice(x: Any, starts: Any, ends: Any, axes: Any, steps: Any) -> Any:
    if all(isinstance(step, int) and step > 0 for step in steps):
        return _slice_v2(x, starts, ends, axes, steps)
    starts, axes, steps, zero = _vector(starts), _vector(axes), _steps(steps), _vector([0])
    sizes = op.Gather(op.Shape(x), axes)
    # Going backwards, Python takes nothing in two cases where ONNX Runtime takes something: it
    # reads the largest int as "through the front", and clamps a start before the front to 0.
    ends = op.Min(_vector(ends), sizes)
    before_the_front = op.And(op.Less(steps, zero), op.Less(starts, op.Neg(sizes)))
    return op.Slice(x, starts, op.Where(before_the_front, zero, ends), axes, steps)


def _flip(x: Any, dims: Any) -> Any:
    count = len(dims) if len(x.shape) > 0 else 0
    return _slice_v2(x, [INT64_MAX] * count, [INT64_MIN] * count, dims[:count], [-1] * count)


def translation_table() -> dict[Callable[..., Any], Callable[..., Any]]:
    """The translations of `flip`, `slice_v2` and `strided_slice`, each to one ONNX Slice."""
    return {
        FLIP.overload: _flip,
        SLICE_V2.overload: _slice_v2,
        STRIDED_SLICE.overload: _strided_slice,
    }
