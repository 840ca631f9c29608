"""Walks a graph and applies the rules."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Node

from torch_cann_ops._chip.names import resolve_soc
from torch_cann_ops._cli.text import table
from torch_cann_ops.infershape._context import NodeContext, TensorInfo
from torch_cann_ops.infershape._from_torch import value_of
from torch_cann_ops.infershape._fx_nodes import context_of, overload_of, traced_value
from torch_cann_ops.infershape._kernels import with_kernel
from torch_cann_ops.infershape._node_rules import as_our_op, find_rule, our_rule
from torch_cann_ops.infershape._shapes import (
    UNKNOWN,
    ShapeError,
    checked,
    is_unknown_shape,
    shape_of,
    unknown_rank,
)
from torch_cann_ops.infershape._values import (
    NUMBERS,
    SYMBOLS,
    Scalar,
    Tensor,
    fake_mode,
    leaves,
    with_sample,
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
        return table(rows)


def _written_in_place(context: NodeContext, args: Any, kwargs: Any, result: Tensor) -> Any:
    """The input that is the result too, if any is."""
    same = (
        x
        for x in leaves((args, kwargs))
        if isinstance(x, Tensor) and x.sample is result.sample is not None
    )
    by_name = (
        args[0] if args and context.type.endswith("_") and not context.type.endswith("__") else None
    )
    return kwargs.get("out") or by_name or next(same, None)


def _turns_dynamic(context: NodeContext, shape: tuple[int, ...]) -> bool:
    inputs = [tensor.shape for tensor in context.all_inputs()]
    # A slice's axis can turn unknown beside others that already are.
    is_slice = context.type.startswith(("cann::", "aten::slice"))
    grew = is_slice and shape.count(UNKNOWN) > inputs[0].count(UNKNOWN)
    return is_unknown_shape(shape) and (grew or not any(map(is_unknown_shape, inputs)))


def _infer(node: Node, values: dict[Node, Any], soc: str, mode: Any) -> tuple[Any, NodeContext]:
    """The node's value, and its context."""
    args: Any
    args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
    is_constant = not any(isinstance(x, (Scalar, Tensor)) for x in leaves(args[1:]))
    if (
        node.target in (operator.getitem, getattr)
        and isinstance(args[0], (list, tuple))
        and is_constant
    ):
        part = node.target(*args)
        return part, NodeContext(
            node.name,
            node.target.__name__,
            outputs=(part.info,) if isinstance(part, Tensor) else (),
        )
    op = overload_of(node)
    context, given = context_of(node, op, args, kwargs)
    pointwise = op is not None and torch.Tag.pointwise in op.tags and len(op._schema.returns) == 1
    shape = None
    if ours := as_our_op(context, given):
        shape, context = our_rule(context, *ours), with_kernel(context, *ours, soc)
    elif context.all_inputs() and (rule := find_rule(context.type, pointwise)):
        shape = rule(context)
    value, source = value_of(node, values, mode, exactly=shape is None)
    tensors = [leaf for leaf in leaves(value) if isinstance(leaf, Tensor)]
    if traced_value(node) is None and any(x.dtype is None for x in context.all_inputs()):
        for tensor in tensors:  # whose sample's dtype is made up
            tensor.info = TensorInfo(tensor.info.shape)
    if shape is not None:
        tensor = tensors[0] if tensors else Tensor(TensorInfo(shape), None)
        info = TensorInfo(shape, context.required_input(0).dtype if ours else tensor.info.dtype)
        is_usable = tensor.sample is not None and tensor.sample.dim() == len(shape)
        value = Tensor(info, tensor.sample) if is_usable else with_sample(info, None, mode)
        tensors, source = [value], ""
    if isinstance(value, Tensor) and isinstance(
        same := _written_in_place(context, args, kwargs, value), Tensor
    ):
        same.info, same.sample, value = value.info, value.sample, same
    outputs = tuple(tensor.info for tensor in tensors)
    turns = "turns dynamic" if outputs and _turns_dynamic(context, outputs[0].shape) else ""
    note = "; ".join(filter(None, [turns, source, context.note]))
    return value, dataclasses.replace(context, outputs=outputs, note=note)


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


def _source(node: Node, given: Any, mode: Any) -> Any:
    """An input, parameter or constant."""
    traced = traced_value(node)
    if node.op == "get_attr" and traced is None:
        traced = operator.attrgetter(str(node.target))(node.graph.owning_module)
    if isinstance(given, torch.Tensor):
        given, traced = None, given
    if given is not None:
        info = TensorInfo(checked(f"input {node.name!r}", given), getattr(traced, "dtype", None))
    elif isinstance(traced, torch.Tensor):
        info = TensorInfo(shape_of(traced), traced.dtype)
    elif traced is None:
        info = TensorInfo(unknown_rank())
    else:
        return Scalar(traced.node.hint) if isinstance(traced, SYMBOLS) else traced
    return with_sample(info, traced, mode)


def propagate(
    program: ExportedProgram | GraphModule | Graph,
    input_shapes: Sequence[Any] | Mapping[str, Any] | None = None,
    soc: str | None = None,
) -> Propagation:
    """Infers the shape of each node, and the kernel of each slice and flip.

    A shape comes from CANN's rule where we have it, and otherwise from torch, as the note says.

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
    names = [node.name for node in inputs if not isinstance(traced_value(node), NUMBERS)]
    given = _given_inputs(names, input_shapes)

    mode = fake_mode()
    values: dict[Node, Any] = {}
    contexts = []
    for node in graph.nodes:
        if node.op in ("placeholder", "get_attr"):
            values[node] = value = _source(node, given.get(node.name), mode)
            if isinstance(value, Tensor):
                contexts.append(NodeContext(node.name, "input", outputs=(value.info,)))
        elif node.op != "output":
            values[node], context = _infer(node, values, soc, mode)
            contexts += [context] if context.outputs else []
    return Propagation(contexts)
