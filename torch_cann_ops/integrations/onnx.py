"""ONNX export. Each op becomes a Slice, from opset 11.

With ``dynamo=False`` call `register` first. With ``dynamo=True`` pass
``custom_translation_table=translation_table()``.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from torch_cann_ops._ops.table import FLIP, SLICE_V2, STRIDED_SLICE, Op
from torch_cann_ops.integrations._onnx_slice import Builder, translate

_OPS = (FLIP, SLICE_V2, STRIDED_SLICE)


class _DynamoBuilder(Builder):
    def __init__(self) -> None:
        from onnxscript import opset18

        self._opset = opset18

    def node(self, name: str, *inputs: Any, **attributes: Any) -> Any:
        return getattr(self._opset, name)(*inputs, **attributes)

    def constant(self, values: list[int]) -> Any:
        from onnxscript import ir

        # Not `value_ints`, which the conversion to an older opset cannot read.
        return self.node("Constant", value=ir.tensor(values, dtype=ir.DataType.INT64))


class _TorchScriptBuilder(Builder):
    def __init__(self, graph: Any) -> None:
        self._graph = graph

    def node(self, name: str, *inputs: Any, **attributes: Any) -> Any:
        return self._graph.op(
            name, *inputs, **{f"{key}_i": value for key, value in attributes.items()}
        )

    def constant(self, values: list[int]) -> Any:
        return self._graph.op("Constant", value_t=torch.tensor(values, dtype=torch.int64))


def _check_dtype(op: Op, dtype: torch.dtype | None, opset: int) -> None:
    integers = {
        getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)
    }
    floats = {
        torch.float16,
        torch.float32,
        torch.float64,
        *([torch.bfloat16] if opset >= 13 else []),
    }
    if dtype not in {None, torch.bool, *integers, *floats}:
        raise TypeError(
            f"{op.overload.name()}: x must have a real dtype that ONNX's Slice takes at opset "
            f"{opset}, but got {dtype}. Cast it first, or use torch.view_as_real."
        )


def _from_dynamo(op: Op, x: Any, *lists: Any) -> Any:
    from onnx_ir.tensor_adapters import to_torch_dtype

    _check_dtype(op, to_torch_dtype(x.dtype), 18)
    sizes = [size if isinstance(size, int) else None for size in x.shape]
    return translate(_DynamoBuilder(), op, x, sizes, lists)


def translation_table() -> dict[Callable[..., Any], Callable[..., Any]]:
    """The translations of `flip`, `slice_v2` and `strided_slice`, for ``dynamo=True``."""

    # The exporter reads these signatures.
    def flip(x: Any, dims: Any) -> Any:
        return _from_dynamo(FLIP, x, dims)

    def slice_of(op: Op) -> Callable[..., Any]:
        def translation(x: Any, starts: Any, ends: Any, axes: Any, steps: Any) -> Any:
            return _from_dynamo(op, x, starts, ends, axes, steps)

        return translation

    return {op.overload: flip if op is FLIP else slice_of(op) for op in _OPS}


def _entries(value: Any) -> Any:
    """A TorchScript list as ints and scalar values; or as it is, if the graph makes it whole."""
    node = value.node()
    if node.kind() == "onnx::Constant":
        return node.t("value").tolist()
    return [*map(_entries, node.inputs())] if node.kind() == "prim::ListConstruct" else value


def _from_torchscript(op: Op, graph: Any, x: Any, *lists: Any) -> Any:
    _check_dtype(op, x.type().dtype(), graph.opset)
    # The traced sizes need not hold later, so only the rank is used.
    rank = x.type().dim()
    sizes = None if rank is None else [None] * rank
    return translate(_TorchScriptBuilder(graph), op, x, sizes, [*map(_entries, lists)])


def register() -> None:
    """Teaches the ops to the TorchScript exporter, which ``dynamo=False`` selects."""
    for op in _OPS:
        symbolic = functools.partial(_from_torchscript, op)
        torch.onnx.register_custom_op_symbolic(op.overload.name(), symbolic, opset_version=11)
