"""A node's value by torch's own inference: from the trace if that applies, else by running it."""

from __future__ import annotations

import collections
import copy
import functools
import operator
from collections.abc import Mapping
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_aggregate

from torch_cann_ops.infershape._context import TensorInfo
from torch_cann_ops.infershape._fx_nodes import traced_value
from torch_cann_ops.infershape._shapes import is_unknown_rank, shape_of, unknown_rank, unknown_shape
from torch_cann_ops.infershape._values import (
    NUMBERS,
    SYMBOLS,
    Scalar,
    Tensor,
    infer,
    leaves,
    with_sample,
)

# The functions and modules that may be run. Others are the user's, and might do anything.
_LIBRARIES = ("torch", "torch_cann_ops", "_operator", "builtins", "math")


def _twin(module: torch.nn.Module) -> torch.nn.Module:
    """A copy with empty weights and no hooks, so that running it leaves the user's as it was."""

    def emptied(tensors: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: x if x is None else torch.empty(x.shape, dtype=x.dtype)
            for name, x in tensors.items()
        }

    twin = copy.copy(module)
    vars(twin).update(
        _parameters=emptied(module._parameters),
        _buffers=emptied(module._buffers),
        _modules={name: child and _twin(child) for name, child in module._modules.items()},
        _forward_hooks=collections.OrderedDict(),
        _forward_pre_hooks=collections.OrderedDict(),
    )
    return twin


def _on_the_cpu(argument: Any) -> Any:
    """The samples are there, wherever the graph runs."""
    is_name = isinstance(argument, str) and argument.partition(":")[0] in ("cuda", "npu", "meta")
    return torch.device("cpu") if is_name or isinstance(argument, torch.device) else argument


def _call(node: Node, args: Any, kwargs: Any) -> Any:
    function: Any = node.target
    args, kwargs = map_aggregate((args, kwargs), _on_the_cpu)
    if node.op == "call_method":
        return (
            args[0]
            if function in ("cuda", "npu")
            else getattr(args[0], function)(*args[1:], **kwargs)
        )
    if node.op == "call_module":
        function = _twin(operator.attrgetter(function)(node.graph.owning_module))
        if isinstance(function, torch.nn.Embedding):  # a sample's dtype may be made up
            args = [args[0].long()]
    if (function.__module__ or "torch").partition(".")[0] not in _LIBRARIES:
        raise ValueError("it is not one of torch's functions")
    return function(*args, **kwargs)


def _is_as_traced(node: Node, value: Any) -> bool:
    def agrees(ours: Any, traced: Any) -> bool:
        if isinstance(ours, Tensor):
            return isinstance(traced, torch.Tensor) and ours.info == TensorInfo(
                shape_of(traced), traced.dtype
            )
        return isinstance(ours, torch.nn.Module) or (
            traced is not None and isinstance(ours, Scalar) == isinstance(traced, SYMBOLS)
        )

    return all(map(agrees, leaves(value), leaves(traced_value(node))))


def _as_traced(traced: Any, mode: Any, only_rank: bool) -> Any:
    def convert(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            shape = unknown_shape(value.dim()) if only_rank else shape_of(value)
            return with_sample(TensorInfo(shape, value.dtype), value, mode)
        return Scalar(value.node.hint) if isinstance(value, SYMBOLS) else value

    return map_aggregate(traced, convert)


def _unknown(node: Node, args: Any) -> Any:
    traced = traced_value(node)
    asks_for_sizes = node.target in ("size", "dim", "numel") or (
        node.target is getattr and args[1] in ("shape", "ndim")
    )
    has_tensors = any(isinstance(leaf, Tensor) for leaf in leaves(args))
    is_arithmetic = not has_tensors and getattr(node.target, "__module__", "") != "torch"
    gives_nothing = node.op == "call_module" and not node.users
    if isinstance(traced, NUMBERS) or (
        traced is None and (asks_for_sizes or is_arithmetic or gives_nothing)
    ):
        return Scalar()
    return Tensor(TensorInfo(unknown_rank(), getattr(traced, "dtype", None)), None)


def value_of(node: Node, values: Mapping[Node, Any], mode: Any, exactly: bool) -> tuple[Any, str]:
    """The value, and a note on where it is from. Without `exactly`, only its sample is of use."""
    args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
    if isinstance(node.target, torch._ops.OpOverload) and not node.target._schema.returns:
        return None, ""
    traced = traced_value(node)
    has_tensors = any(isinstance(leaf, torch.Tensor) for leaf in leaves(traced))
    inputs = node.all_input_nodes
    if exactly and has_tensors and all(_is_as_traced(given, values[given]) for given in inputs):
        return _as_traced(traced, mode, only_rank=False), "shape from torch"
    try:
        return infer(
            functools.partial(_call, node), (args, kwargs), mode, exactly
        ), "shape from torch"
    except Exception as error:  # noqa: BLE001  (an op may raise anything for sizes that we made up)
        reason = str(error).strip().partition("\n")[0][:80]
    ranks_are_as_traced = all(
        not is_unknown_rank(ours.info.shape) and len(ours.info.shape) == theirs.dim()
        for given in inputs
        for ours, theirs in zip(leaves(values[given]), leaves(traced_value(given)))
        if isinstance(ours, Tensor) and isinstance(theirs, torch.Tensor)
    )
    if has_tensors and ranks_are_as_traced:
        return _as_traced(traced, mode, only_rank=True), f"rank from the trace: {reason}"
    return _unknown(node, args), f"unknown rank: {reason}"
