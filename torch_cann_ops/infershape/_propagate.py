"""Walks a graph and applies the rules."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import torch
from torch._ops import OpOverload, OpOverloadPacket
from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Node

from torch_cann_ops._explain import resolve_soc
from torch_cann_ops.infershape._context import Input, NodeContext, TensorInfo
from torch_cann_ops.infershape._node_rules import find_rule, with_kernel
from torch_cann_ops.infershape._shapes import (
    UNKNOWN,
    ShapeError,
    checked,
    is_unknown_rank,
    is_unknown_shape,
    shape_of,
    unknown_rank,
)

_SCALARS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)
_KEYWORD_ALIASES = {"input": "self", "axis": "dim"}
_ATEN_NAMES = {"truediv": "div", "mod": "remainder", "invert": "bitwise_not"}


class Propagation(tuple[NodeContext, ...]):
    """The contexts of a graph's tensor nodes, in order. It prints as a table."""

    __slots__ = ()

    def __str__(self) -> str:
        rows = [["node", "op", "shape", "dtype", "kernel", "engine", "note"]]
        for node in self:
            output = node.outputs[0]
            dtype = str(output.dtype or "").removeprefix("torch.")
            kernel = [node.kernel_name or "", node.kernel_type or ""]
            rows.append([node.name, node.type, str(output.shape), dtype, *kernel, node.note])
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _traced_value(node: Node) -> Any:
    return node.meta.get("val", node.meta.get("example_value"))


def _overload(node: Node) -> OpOverload | None:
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


def _context(node: Node, op: OpOverload | None, args: Any, kwargs: Any) -> NodeContext:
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


def _infer(node: Node, args: Any, kwargs: Any, soc: str) -> NodeContext:
    op = _overload(node)
    context = _context(node, op, args, kwargs)
    pointwise = op is not None and torch.Tag.pointwise in op.tags and len(op._schema.returns) == 1
    rule = find_rule(context.type, pointwise)
    dtype = getattr(_traced_value(node), "dtype", None)
    if rule is None:
        output = TensorInfo(unknown_rank(), dtype)
        return dataclasses.replace(context, outputs=(output,), note="no rule: unknown rank")
    shape = rule(context)
    if context.type.startswith("cann::"):
        dtype = context.required_input(0).dtype
        context = with_kernel(context, soc)
    inputs = [tensor.shape for tensor in context.all_inputs()]
    # A slice's axis can turn unknown beside others that already are.
    known_before = not any(map(is_unknown_shape, inputs)) or (
        context.type.startswith("cann::") and shape.count(UNKNOWN) > inputs[0].count(UNKNOWN)
    )
    turns = "turns dynamic" if is_unknown_shape(shape) and known_before else ""
    note = "; ".join(filter(None, [turns, context.note]))
    return dataclasses.replace(context, outputs=(TensorInfo(shape, dtype),), note=note)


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


def _scalar(node: Node, args: Any, kwargs: Any) -> Any:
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
    return None if returns_nothing or isinstance(_traced_value(node), _SCALARS) else NotImplemented


def _given_inputs(names: list[str], input_shapes: Any) -> dict[str, Any]:
    if input_shapes is None:
        return {}
    if not isinstance(input_shapes, Mapping):
        if len(input_shapes) != len(names):
            raise ShapeError(
                f"propagate: input_shapes must have one shape for each of the inputs {names}, "
                f"but got {input_shapes!r}"
            )
        return dict(zip(names, input_shapes))
    if unknown := [name for name in input_shapes if name not in names]:
        raise ShapeError(f"propagate: input_shapes must name inputs, {names}, but got {unknown}")
    return dict(input_shapes)


def _source(node: Node, given: Any) -> TensorInfo | None:
    """An input, parameter or constant; None for one that is no tensor."""
    traced = _traced_value(node)
    if node.op == "get_attr" and traced is None:
        traced = operator.attrgetter(str(node.target))(node.graph.owning_module)
    if isinstance(given, torch.Tensor):
        given, traced = None, given
    if given is not None:
        return TensorInfo(checked(f"input {node.name!r}", given), getattr(traced, "dtype", None))
    if isinstance(traced, torch.Tensor):
        return TensorInfo(shape_of(traced), traced.dtype)
    return TensorInfo(unknown_rank()) if traced is None else None


def propagate(
    program: ExportedProgram | GraphModule | Graph,
    input_shapes: Sequence[Any] | Mapping[str, Any] | None = None,
    soc: str | None = None,
) -> Propagation:
    """Infers the shape of each node as CANN would, and the kernel of each of our ops.

    Args:
        program: An exported program, or an FX graph or its module.
        input_shapes: A shape for each tensor that the user passes, in order or by name. A tensor
            (a meta tensor will do) gives the dtype as well. By default, the traced shapes.
        soc: The chip, as for `explain`.
    """
    graph = getattr(program, "graph", program)
    if not isinstance(graph, Graph):
        raise TypeError(
            "propagate: program must be an exported program or an FX graph, but got "
            f"{type(program).__name__}"
        )
    soc = resolve_soc(soc)
    inputs = [node for node in graph.nodes if node.op == "placeholder"]
    if isinstance(program, ExportedProgram):
        inputs = [node for node in inputs if node.name in program.graph_signature.user_inputs]
    names = [node.name for node in inputs if not isinstance(_traced_value(node), _SCALARS)]
    given = _given_inputs(names, input_shapes)

    values: dict[Node, Any] = {}
    contexts = []
    for node in graph.nodes:
        if node.op in ("placeholder", "get_attr"):
            values[node] = tensor = _source(node, given.get(node.name))
            if tensor is not None:
                contexts.append(NodeContext(node.name, "input", outputs=(tensor,)))
        elif node.op != "output":
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = _scalar(node, args, kwargs)
            if values[node] is NotImplemented:
                contexts.append(_infer(node, args, kwargs, soc))
                values[node] = contexts[-1].outputs[0]
                if (op := _overload(node)) and torch.Tag.inplace_view in op.tags:
                    values[node.all_input_nodes[0]] = values[node]  # as after x.unsqueeze_(0)
    return Propagation(contexts)
