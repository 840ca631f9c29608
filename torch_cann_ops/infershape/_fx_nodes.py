"""Reads an FX node: its op, its arguments by name, and its context."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import torch
from torch._ops import OpOverload, OpOverloadPacket
from torch.fx import Node
from torch.fx.node import map_aggregate

from torch_cann_ops.infershape._context import Input, NodeContext, TensorInfo
from torch_cann_ops.infershape._shapes import UNKNOWN
from torch_cann_ops.infershape._values import Scalar, Tensor

_KEYWORD_ALIASES = {"input": "self", "axis": "dim"}
_ATEN_NAMES = {"truediv": "div", "mod": "remainder", "invert": "bitwise_not"}


def traced_value(node: Node) -> Any:
    return node.meta.get("val", node.meta.get("example_value"))


def overload_of(node: Node) -> OpOverload | None:
    """The op behind a node. torch.fx.symbolic_trace records Python functions and methods."""
    target: Any = node.target
    if isinstance(target, OpOverload):
        return target
    if not isinstance(target, OpOverloadPacket):
        module = (getattr(target, "__module__", None) or "").partition(".")[0]
        if node.op == "call_module" or (
            node.op != "call_method" and module not in ("torch", "torch_cann_ops", "_operator")
        ):
            return None
        name = getattr(target, "__name__", target)
        target = getattr(torch.ops.aten, _ATEN_NAMES.get(name, name), None)
    return getattr(target, "Tensor", None) or getattr(target, "default", None)


def _as_input(value: Any) -> Input:
    if isinstance(value, (list, tuple)):
        tensors = value and all(isinstance(item, Tensor) for item in value)
        return tuple(item.info for item in value) if tensors else None
    return value.info if isinstance(value, Tensor) else None


def _as_attribute(value: Any) -> Any:
    return None if isinstance(value, (Scalar, Tensor, torch.nn.Module)) else value


def _list_as_input(value: Any) -> TensorInfo:
    """In CANN's definitions our ops' lists are tensors."""
    if not isinstance(value, (list, tuple)):
        return TensorInfo((UNKNOWN,), torch.int64)
    constant = all(isinstance(item, Integral) for item in value)
    return TensorInfo((len(value),), torch.int64, tuple(value) if constant else None)


def context_of(
    node: Node, op: OpOverload | None, args: Any, kwargs: Any
) -> tuple[NodeContext, dict[str, Any]]:
    """The context, still without outputs, and the arguments that were given, by name."""
    node_type = op._schema.name if op else getattr(node.target, "__name__", str(node.target))
    names = [argument.name for argument in op._schema.arguments] if op else []
    names += [f"arg{position}" for position in range(len(names), len(args))]
    given = dict(zip(names, args))
    for name, value in kwargs.items():
        given[name if name in names else _KEYWORD_ALIASES.get(name, name)] = value
    given.pop("out", None)
    names += [name for name in given if name not in names]
    ours = node_type.startswith("cann::")
    inputs = [
        _list_as_input(given.get(name)) if ours and position > 0 else _as_input(given.get(name))
        for position, name in enumerate(names)
    ]
    attributes = {
        name: map_aggregate(given[name], _as_attribute)
        for name, tensor in zip(names, inputs)
        if tensor is None and name in given
    }
    while inputs and inputs[-1] is None:
        inputs.pop()
    return NodeContext(node.name, node_type, tuple(inputs), attributes), given
