"""Reads an FX node: its op, its context, and its value if it is no tensor."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any

import torch
from torch._ops import OpOverload, OpOverloadPacket
from torch.fx import Node

from torch_cann_ops.infershape._context import Input, NodeContext, TensorInfo
from torch_cann_ops.infershape._shapes import (
    UNKNOWN,
    is_unknown_rank,
)

SCALARS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)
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
        module = getattr(target, "__module__", None) or ""
        if node.op != "call_method" and not module.startswith(("torch", "_operator")):
            return None
        name = getattr(target, "__name__", target)
        target = getattr(torch.ops.aten, _ATEN_NAMES.get(name, name), None)
    return getattr(target, "Tensor", None) or getattr(target, "default", None)


def _as_input(value: Any) -> Input:
    if isinstance(value, (list, tuple)):
        tensors = value and all(isinstance(item, TensorInfo) for item in value)
        return tuple(value) if tensors else None
    return value if isinstance(value, TensorInfo) else None


def _list_as_input(value: Any) -> TensorInfo:
    """In CANN's definitions our ops' lists are tensors."""
    if not isinstance(value, (list, tuple)):
        return TensorInfo((UNKNOWN,), torch.int64)
    constant = all(isinstance(item, Integral) for item in value)
    return TensorInfo((len(value),), torch.int64, tuple(value) if constant else None)


def context_of(node: Node, op: OpOverload | None, args: Any, kwargs: Any) -> NodeContext:
    node_type = op._schema.name if op else getattr(node.target, "__name__", str(node.target))
    names = [argument.name for argument in op._schema.arguments] if op else []
    names += [f"arg{position}" for position in range(len(names), len(args))]
    given = dict(zip(names, args))
    for name, value in kwargs.items():
        given[name if name in names else _KEYWORD_ALIASES.get(name, name)] = value
    names += [name for name in given if name not in names]
    ours = node_type.startswith("cann::")
    inputs = [
        _list_as_input(given.get(name)) if ours and position > 0 else _as_input(given.get(name))
        for position, name in enumerate(names)
    ]
    attributes = {n: given[n] for n, tensor in zip(names, inputs) if tensor is None and n in given}
    while inputs and inputs[-1] is None:
        inputs.pop()
    return NodeContext(node.name, node_type, tuple(inputs), attributes)


def _size_query(node: Node, args: Any, kwargs: Any) -> Any:
    """What a node that asks about a tensor's sizes gives, or NotImplemented for any other node."""
    question = args[1] if node.target is getattr else node.target
    if question is torch.ops.aten.sym_size.int:
        question = "size"
    if question not in ("size", "shape", "dim", "ndim", "numel"):
        return NotImplemented
    if not isinstance(args[0], TensorInfo) or is_unknown_rank(args[0].shape):
        return None
    shape = args[0].shape
    if question in ("dim", "ndim"):
        return len(shape)
    if question == "numel":
        return None if UNKNOWN in shape else math.prod(shape)
    sizes = tuple(None if size == UNKNOWN else size for size in shape)
    dims = [*args[1:], *kwargs.values()] if question == "size" else []
    if not dims:
        return sizes
    return sizes[dims[0]] if isinstance(dims[0], int) else None


def scalar_value(node: Node, args: Any, kwargs: Any) -> Any:
    """The value of a node that is no tensor (None if not constant), or else NotImplemented."""
    if (sizes := _size_query(node, args, kwargs)) is not NotImplemented:
        return sizes
    leaves = torch.utils._pytree.tree_leaves((args, kwargs))
    is_arithmetic = getattr(node.target, "__module__", None) == "_operator" or node.target in (
        torch.sym_min,
        torch.sym_max,
    )
    if is_arithmetic and not any(isinstance(leaf, TensorInfo) for leaf in leaves):
        function: Any = node.target
        return None if any(argument is None for argument in args) else function(*args)
    returns_nothing = isinstance(node.target, OpOverload) and not node.target._schema.returns
    return None if returns_nothing or isinstance(traced_value(node), SCALARS) else NotImplemented
