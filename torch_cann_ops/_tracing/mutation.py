"""Finds the nodes of a graph whose values depend on memory that the graph writes to.

Inductor can fuse a loop that reads a tensor in another order with the loop that overwrites it, and
then reads what it has just written. Our result must be a copy, so there we do not fuse.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch.fx import Graph, Node
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves


def _written_by(node: Node) -> Any:
    if isinstance(node.target, HigherOrderOperator):  # such as a user's Triton kernel
        return node.all_input_nodes
    if not isinstance(node.target, OpOverload):
        return []
    return [
        node.args[position] if position < len(node.args) else node.kwargs.get(argument.name)
        for position, argument in enumerate(node.target._schema.arguments)
        if argument.alias_info is not None and argument.alias_info.is_write
    ]


def _storages(nodes: Any) -> set[StorageWeakRef]:
    values = tree_leaves(
        [node.meta.get("val") for node in tree_leaves(nodes) if isinstance(node, Node)]
    )
    return {
        StorageWeakRef(value.untyped_storage())
        for value in values
        if isinstance(value, torch.Tensor) and value.layout == torch.strided
    }


@functools.lru_cache(maxsize=1)
def _after_writes(graph: Graph) -> set[Node]:
    targets = [
        node for node in tree_leaves([*map(_written_by, graph.nodes)]) if isinstance(node, Node)
    ]
    written = _storages(targets)
    found = set(targets)
    for node in graph.nodes if targets else []:
        if _storages(node) & written or not found.isdisjoint(node.all_input_nodes):
            found.add(node)
    return found


def follows_a_write(node: Node) -> bool:
    """Whether the node is computed from a tensor that the graph changes in place."""
    return node in _after_writes(node.graph)
