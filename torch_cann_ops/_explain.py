"""The NPU route of a call, computed by the kernels' own route code, without an NPU."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from torch_cann_ops import _ops
from torch_cann_ops._table import OPS, Op


@dataclass(frozen=True)
class RouteCall:
    """One aclnn call. `dtype`, `shape` and `strides` describe its input as CANN is told it."""

    api: str
    engine: str
    dtype: str
    shape: list[int]
    strides: list[int]
    result_shape: list[int]
    axes: list[int]
    starts: list[int]
    ends: list[int]
    steps: list[int]
    why: str

    def __str__(self) -> str:
        lists = {"axes": self.axes, "starts": self.starts, "ends": self.ends, "steps": self.steps}
        arguments = "".join(f", {name} {values}" for name, values in lists.items() if values)
        reasons = "".join(f"\n   - {reason}" for reason in self.why.split("; "))
        return (
            f"{self.api} on the {self.engine}: {self.dtype} {self.shape} -> {self.result_shape}, "
            f"strides {self.strides}{arguments}{reasons}"
        )


@dataclass(frozen=True)
class Explanation:
    """The aclnn calls that an op makes on one chip, in order."""

    op: str
    soc: str
    family: str
    calls: tuple[RouteCall, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        calls = [f"{number}. {call}" for number, call in enumerate(self.calls, 1)]
        return "\n".join([f"{self.op} on {self.soc} ({self.family}):", *calls, *self.notes])


def resolve_soc(soc: str | None) -> str:
    """A chip's full name: the one given, else this machine's, else an A2's."""
    if soc is None:
        npu = getattr(torch, "npu", None)
        soc = str(npu.get_device_name()) if npu and npu.is_available() else "A2"
    if isinstance(soc, str) and soc.startswith("Ascend"):
        return soc
    if isinstance(soc, str) and (example := torch.ops.cann_internal.example_soc(soc)):
        return str(example)
    raise ValueError(
        f"soc must be a chip's name, such as 'Ascend910B2', or one of "
        f"{torch.ops.cann_internal.family_names()}, but got {soc!r}"
    )


def route(op: Op, x: torch.Tensor, lists: Sequence[Any], soc: str) -> tuple[RouteCall, ...]:
    """The calls for a tensor with the dtype, sizes, strides and offset of `x`."""
    fields = [field for axis in op.window(x.shape, *lists) for field in axis]
    calls = torch.ops.cann_internal.read_route(
        op.overload.name(), fields, x.dtype, x.storage_offset(), x.stride(), soc
    )
    return tuple(RouteCall(**json.loads(call)) for call in calls)


def _resolve_op(given: Any) -> Op:
    public = [op for op in OPS if op.complete]
    for op in public:
        forms = op.overload.name(), getattr(_ops, op.name), op.overload, op.overload.overloadpacket
        if given in (op.name, *forms):
            return op
    names = ", ".join(op.name for op in public)
    raise ValueError(f"explain: op must be one of {names}, but got {given!r}")


def explain(
    op: Any, x: torch.Tensor, *args: Any, soc: str | None = None, quiet: bool = False, **kwargs: Any
) -> Explanation:
    """Prints and returns the aclnn calls that ``op(x, *args)`` makes on an NPU, and why.

    Args:
        op: `flip`, `slice_v2` or `strided_slice`: the function, its name or its torch.ops entry.
        x: A tensor on any device, ``"meta"`` included. Its data is not read.
        *args: The op's other arguments, which may also be given by name.
        soc: A chip's name, such as ``"Ascend910B2"``, or a family: ``"910"``, ``"A2"``, ``"A3"``,
            ``"950"``, ``"310P"`` or ``"310B"``. By default this machine's chip, or else an A2.
        quiet: Only return the explanation.
    """
    entry = _resolve_op(op)
    if not isinstance(x, torch.Tensor) or x.layout != torch.strided or x.is_quantized:
        got = x.type() if isinstance(x, torch.Tensor) else type(x).__name__
        raise TypeError(f"explain: x must be a dense tensor that is not quantized, but got {got}")
    soc = resolve_soc(soc)
    complete: Any = entry.complete
    calls = route(entry, x, complete(*args, **kwargs), soc)
    notes = []
    if not calls:
        notes.append("The result is empty, so nothing is launched.")
    elif x.is_conj() or x.is_neg():
        notes.append("torch_npu then applies the input's lazy conjugation or negation (aclnnNeg).")
    family = torch.ops.cann_internal.chip_family(soc)
    explanation = Explanation(entry.overload.name(), soc, family, calls, tuple(notes))
    if not quiet:
        print(explanation)
    return explanation
