"""Walks a graph and applies the rules."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Node

from torch_cann_ops._chips import resolve_soc
from torch_cann_ops.infershape._context import NodeContext, TensorInfo
from torch_cann_ops.infershape._fx_nodes import (
    SCALARS,
    context_of,
    overload_of,
    scalar_value,
    traced_value,
)
from torch_cann_ops.infershape._node_rules import find_rule, with_kernel
from torch_cann_ops.infershape._shapes import (
    UNKNOWN,
    ShapeError,
    checked,
    is_unknown_shape,
    shape_of,
    unknown_rank,
)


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


def _infer(node: Node, args: Any, kwargs: Any, soc: str) -> NodeContext:
    op = overload_of(node)
    context = context_of(node, op, args, kwargs)
    pointwise = op is not None and torch.Tag.pointwise in op.tags and len(op._schema.returns) == 1
    rule = find_rule(context.type, pointwise)
    dtype = getattr(traced_value(node), "dtype", None)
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
    traced = traced_value(node)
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
    names = [node.name for node in inputs if not isinstance(traced_value(node), SCALARS)]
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
            values[node] = scalar_value(node, args, kwargs)
            if values[node] is NotImplemented:
                contexts.append(_infer(node, args, kwargs, soc))
                values[node] = contexts[-1].outputs[0]
                if (op := overload_of(node)) and torch.Tag.inplace_view in op.tags:
                    values[node.all_input_nodes[0]] = values[node]  # as after x.unsqueeze_(0)
    return Propagation(contexts)
