"""Joins our ops to inductor, which has no public way in. Without this they run, but unfused."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.fx import Node

from torch_cann_ops._native import libraries, load
from torch_cann_ops._ops.table import OPS, SLICE_V2, STRIDED_SLICE, Op
from torch_cann_ops._tracing.mutation import follows_a_write

# What a private name that has moved, or changed its arguments, raises.
_MOVED = (ImportError, AttributeError, TypeError)
_SLICES = (SLICE_V2.overload, STRIDED_SLICE.overload)
_warned = False


def _warn_once(loss: str, error: Exception) -> None:
    global _warned
    if not _warned:
        _warned = True
        warnings.warn(
            f"torch_cann_ops does not know the internals of torch {torch.__version__}, so under "
            f"torch.compile its ops {loss}. Results are the same. The cause: {error!r}",
            stacklevel=1,
        )


def _fused_or_else(
    lower: Callable[..., Any], call: Callable[..., Any], op: Op, *arguments: Any
) -> Any:
    try:
        fused = lower(op, *arguments)
    except _MOVED as error:
        _warn_once("are not fused", error)
        fused = None
    return call(op, *arguments) if fused is None else fused


def _key_the_disk_cache() -> None:
    """Inductor's cache is keyed on its config, and knows nothing of our lowering."""
    from torch._inductor import config

    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    key = libraries.short_hash(sources, load.CORE_PATH.name)
    if torch.__version__ < "2.8":
        torch.compiler.config.cache_key_tag += key
    else:
        config.unsafe_marked_cacheable_functions["torch_cann_ops"] = key


def _register_lowerings() -> None:
    from torch._inductor.lowering import register_lowering

    from torch_cann_ops._tracing.lowering import as_call, as_loop

    _key_the_disk_cache()
    for op in OPS:
        lower = functools.partial(_fused_or_else, as_loop, as_call, op)
        register_lowering(op.overload, type_promotion_kind=None)(lower)


def _is_worth_recomputing(node: Node) -> bool:
    """Several slices of one tensor, which together can be larger than it is.

    Backward then reads that tensor, so neither the graph nor the code after it may write to it.
    """
    if node.target not in _SLICES or follows_a_write(node):
        return False
    # torch says what each output is for from 2.9 on.
    outputs = node.graph.output_node().meta.get("desc")
    if outputs is None or any(
        type(output).__name__ == "InputMutationAOTOutput" for output in outputs
    ):
        return False
    return sum(user.target in _SLICES for user in node.all_input_nodes[0].users) > 1


def _allow_recomputation() -> None:
    """The partitioner saves for backward the result of any op that is not on a list of its own."""
    from torch._functorch import partitioners

    default_list = partitioners.get_default_op_list

    def or_ours(test: Callable[[Node], bool]) -> Callable[[Node], bool]:
        return lambda node: test(node) or _is_worth_recomputing(node)

    @functools.wraps(default_list)
    def with_our_slices(*arguments: Any, **named: Any) -> Any:
        kinds: Any = default_list(*arguments, **named)
        try:
            kinds.is_recomputable = or_ours(kinds.is_recomputable)
            kinds.is_fusible = or_ours(kinds.is_fusible)
        except _MOVED as error:
            _warn_once("are saved for backward", error)
        return kinds

    partitioners.get_default_op_list = with_our_slices


for _join, _loss in (
    (_register_lowerings, "are not fused"),
    (_allow_recomputation, "are saved for backward"),
):
    try:
        _join()
    except _MOVED as _error:
        _warn_once(_loss, _error)
