"""Each collective as one exchange: what this rank sends to each, and where what comes goes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_cann_ops._rules.ops import collectives as kinds

_COMBINED: dict[Any, Callable[[Tensor, Tensor], Tensor]] = {
    **dict.fromkeys([kinds.SUM, kinds.AVG, kinds.PREMUL_SUM], torch.add),
    **{kinds.PRODUCT: torch.mul, kinds.MIN: torch.minimum, kinds.MAX: torch.maximum},
    **{kinds.BAND: torch.bitwise_and, kinds.BOR: torch.bitwise_or, kinds.BXOR: torch.bitwise_xor},
}


class Exchange(NamedTuple):
    """Both lists have an entry for each rank, which is None where nothing travels.

    What comes is written to the `targets`, or with `reduce` reduced into the one that they all are.
    """

    sources: Sequence[Tensor | None]
    targets: Sequence[Tensor | None]
    reduce: Callable[[list[Tensor]], Tensor] | None = None


class Member(NamedTuple):
    """This process, in a group."""

    rank: int
    size: int

    def to_all(self, x: Tensor | None) -> list[Tensor | None]:
        return [x] * self.size

    def only(self, root: int, x: Tensor) -> list[Tensor | None]:
        return [x if rank == root else None for rank in range(self.size)]

    def parts(self, x: Tensor, sizes: Sequence[int] = ()) -> Sequence[Tensor]:
        """By the rows, if there are `sizes`, and else alike."""
        if sizes:
            return torch.split(x, list(sizes))
        if x.numel() % self.size:
            raise ValueError(
                f"a collective's tensor must split evenly among {self.size} ranks, but has the "
                f"shape {list(x.shape)}"
            )
        is_by_rows = x.dim() > 0 and len(x) % self.size == 0
        return (x if is_by_rows else x.view(-1)).tensor_split(self.size)


def _reduction(reduce_op: Any) -> Callable[[list[Tensor]], Tensor]:
    kind, factor = torch.ops.cann_pretend.kind_and_factor(reduce_op)

    def reduce(values: list[Tensor]) -> Tensor:
        dtype = values[0].dtype
        wide = dtype if dtype.itemsize > 2 else torch.float32
        if not (dtype.is_floating_point or dtype.is_complex):
            wide = torch.int64
        total = functools.reduce(_COMBINED[kind], (x.to(wide) for x in values))
        return (
            total / len(values) if kind == kinds.AVG else total * factor if factor != 1 else total
        )

    return reduce


def exchanges_of(
    op: str, me: Member, first: Any, second: Any, call: dict[str, Any]
) -> list[Exchange]:
    """For one of c10d's ops, with its first two arguments and all by name."""
    root, nobody = call.get("root_rank", 0), me.to_all(None)
    reduce = _reduction(call["reduce_op"]) if "reduce_op" in call else None
    is_root = me.rank == root
    if isinstance(first, Tensor):
        first, second = [first], [second]
    match op:
        case "allreduce_" | "allreduce_coalesced_":
            return [Exchange(me.to_all(x), me.to_all(x), reduce) for x in first]
        case "reduce_":
            return [
                Exchange(me.only(root, x), me.to_all(x) if is_root else nobody, reduce)
                for x in first
            ]
        case "broadcast_":
            return [Exchange(me.to_all(x) if is_root else nobody, me.only(root, x)) for x in first]
        case "allgather_":
            return [Exchange(me.to_all(x), targets) for targets, x in zip(first, second)]
        case "allgather_coalesced_":
            return [Exchange(me.to_all(x), targets) for targets, x in zip(zip(*first), second)]
        case "_allgather_base_" | "allgather_into_tensor_coalesced_":
            return [Exchange(me.to_all(x), me.parts(whole)) for whole, x in zip(first, second)]
        case "reduce_scatter_":
            return [Exchange(parts, me.to_all(x), reduce) for x, parts in zip(first, second)]
        case "_reduce_scatter_base_" | "reduce_scatter_tensor_coalesced_":
            return [
                Exchange(me.parts(whole), me.to_all(x), reduce) for x, whole in zip(first, second)
            ]
        case "gather_":
            return [Exchange(me.only(root, second[0]), first[0] if is_root else nobody)]
        case "scatter_":
            return [Exchange(second[0] if is_root else nobody, me.only(root, first[0]))]
        case "alltoall_":
            return [Exchange(second, first)]
    sources = me.parts(second[0], call["input_split_sizes"])
    return [Exchange(sources, me.parts(first[0], call["output_split_sizes"]))]
