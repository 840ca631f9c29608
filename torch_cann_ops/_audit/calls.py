"""The call that torch_npu makes for each of torch's ops, where the model of CANN knows it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload

from torch_cann_ops._chip.routes import REFUSED, Route, diagnose, is_modelled, our_route
from torch_cann_ops._ops.table import BY_QUALIFIED_NAME

aten = torch.ops.aten

# Takes the chip, the op's arguments and its result. Gives the native route, if it can be told, and
# the one that enable() takes instead, if any.
Judge = Callable[[str, Sequence[Any], Any], tuple[Route | None, Route | None]]

# torch builds these from other ops, and torch_npu has no kernel of its own for them.
BUILT_FROM_OTHERS = """select_backward diagonal_backward slice_scatter select_scatter
    diagonal_scatter rot90 block_diag diag_embed new_zeros new_full full_like"""

_MOVES = """pad concat concatenate hstack vstack dstack column_stack row_stack fliplr flipud
    take_along_dim type_as repeat_interleave"""

# They only allocate or describe, and launch nothing.
_SILENT = """empty empty_like empty_strided new_empty new_empty_strided _unsafe_view
    _local_scalar_dense lift_fresh is_same_size set_ resize_"""


@dataclass(frozen=True)
class Handling:
    """What the audit does with an op. With none of these, it counts the call as not judged."""

    judge: Judge | None = None
    composite: DispatchKey | None = None  # the key of the kernel whose own ops are watched
    is_silent: bool = False
    is_write: bool = False


def _as(
    op: OpOverload, arguments: Callable[..., Sequence[Any] | None], curable: bool = True
) -> Judge:
    def judge(soc: str, args: Sequence[Any], result: Any) -> tuple[Route | None, Route | None]:
        given = arguments(args, result)
        if given is None:
            return None, None
        native, cure, is_on = diagnose(op, given, soc)
        return (cure, None) if cure and curable and is_on else (native, cure if curable else None)

    return judge


def _ours(name: str) -> Judge:
    def judge(soc: str, args: Sequence[Any], _result: Any) -> tuple[Route, None]:
        try:
            return our_route(BY_QUALIFIED_NAME[name], args[0], args[1:], soc), None
        except NotImplementedError:
            return Route(
                REFUSED, "aclnnFlip is not listed for this chip in the vendor's pages"
            ), None

    return judge


def _unless_cast(args: Sequence[Any], result: torch.Tensor) -> Sequence[Any] | None:
    return (
        (result, args[0])
        if (result.dtype, result.device) == (args[0].dtype, args[0].device)
        else None
    )


def _judge_of(op: OpOverload) -> Judge | None:
    if op.name() in BY_QUALIFIED_NAME:
        return _ours(op.name())
    if is_modelled(op):
        return _as(op, lambda args, _result: args)
    if op in (aten.cat.out, aten.gather.out, aten.index_select.out):
        return _as(op.overloadpacket.default, lambda args, _result: args, curable=False)
    if op in (aten.clone.default, aten._to_copy.default):
        return _as(aten.copy_.default, _unless_cast)
    if op in (aten.zeros.default, aten.zeros_like.default):
        return _as(aten.zero_.default, lambda _args, result: (result,))
    if op is aten.full.default:
        return _as(aten.fill_.Scalar, lambda args, result: (result, args[1]))
    return None


@functools.lru_cache(maxsize=4096)
def handling_of(op: Any) -> Handling:
    """Worked out once for each op."""
    if not isinstance(op, OpOverload):
        return Handling()
    name = op._opname if op.namespace == "aten" else ""
    if op.namespace in ("prim", "profiler", "cann_internal"):
        return Handling(is_silent=True)
    if judge := _judge_of(op):
        return Handling(judge, is_write=op._schema.is_mutable)

    def has(key: DispatchKey) -> bool:
        return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))

    # In inference mode, torch has not yet taken these apart. Those that compute stay whole, since
    # some choose another algorithm while they are watched.
    if has(DispatchKey.CompositeImplicitAutograd) and (op.is_view or name in _MOVES.split()):
        return Handling(composite=DispatchKey.CompositeImplicitAutograd)
    if name in BUILT_FROM_OTHERS.split():
        for key in (
            DispatchKey.CompositeExplicitAutograd,
            DispatchKey.CompositeExplicitAutogradNonFunctional,
        ):
            if has(key):
                return Handling(composite=key)
    is_silent = op.is_view or torch.Tag.inplace_view in op.tags or name in _SILENT.split()
    return Handling(is_silent=is_silent, is_write=op._schema.is_mutable)
