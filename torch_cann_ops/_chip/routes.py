"""Asks the C++ route code, and the model of CANN behind it, about calls on any machine."""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._ops import OpOverload

from torch_cann_ops._ops.table import COMPOSITE, Op, ShapeRule

aten = torch.ops.aten

AI_CORE, UNKNOWN, AI_CPU, REFUSED = ENGINES = ("AI Core", "unknown", "AI CPU", "refused")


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
    result_strides: list[int] = dataclasses.field(default_factory=list)
    pads: list[int] = dataclasses.field(default_factory=list)
    kernels: int = 1

    def __str__(self) -> str:
        lists = {name: getattr(self, name) for name in ("axes", "starts", "ends", "steps", "pads")}
        arguments = "".join(f", {name} {values}" for name, values in lists.items() if values)
        reasons = "".join(f"\n   - {reason}" for reason in self.why.split("; ") if reason)
        where = "is refused" if self.engine == REFUSED else f"on the {self.engine}"
        return (
            f"{self.api} {where}: {self.dtype} {self.shape} -> {self.result_shape}, "
            f"strides {self.strides}{arguments}{reasons}"
        )


@dataclass(frozen=True)
class Route:
    """Some calls, the worst of their engines, and why that is not the AI Core."""

    engine: str = AI_CORE
    reason: str = ""
    calls: tuple[RouteCall, ...] = ()

    def __add__(self, other: Route) -> Route:
        worse = max(self, other, key=lambda route: ENGINES.index(route.engine))
        return Route(worse.engine, worse.reason, self.calls + other.calls)


def parsed(text: str) -> Route:
    fields = json.loads(text)
    return Route(fields["engine"], fields["reason"], tuple(RouteCall(**c) for c in fields["calls"]))


def our_route(op: Op, x: torch.Tensor, lists: Sequence[Any], soc: str) -> Route:
    """The calls of one of our ops. Raises NotImplementedError if the chip lacks one."""
    fields = [field for axis in op.window(x.shape, *lists) for field in axis]
    writes = op.shape_rule is ShapeRule.SIZES
    return parsed(torch.ops.cann_internal.route(op.overload.name(), x, fields, writes, soc))


def diagnosis_of(op: OpOverload) -> Any:
    """The C++ function that judges one of torch's ops, if enable() covers that op on an NPU.

    It is called past the dispatcher, which would first resolve a tensor's lazy signs.
    """
    name = f"diagnose_{op._opname}_{op._overloadname}"
    found = getattr(torch.ops.cann_internal, name, None) if op.namespace == "aten" else None
    return found and functools.partial(found.default._op_dk, COMPOSITE)


def native_routes(
    op: OpOverload, arguments: Sequence[Any], soc: str
) -> tuple[Route | None, Route | None]:
    """What torch_npu calls, if we can tell, and what enable() calls instead, if it steps in."""
    native, cure, _ = diagnosis_of(op)(soc, True, *arguments)
    return parsed(native) if native else None, parsed(cure) if cure else None


def native_route(op: Op, x: torch.Tensor, lists: Sequence[Any], soc: str) -> Route:
    """The same work as people write it: ``x[...]``, then flip or contiguous, or their gradients."""

    def judged(native_op: Any, *arguments: Any) -> Route:
        return native_routes(native_op.default, arguments, soc)[0] or Route(UNKNOWN)

    ranges = op.window(x.shape, *lists)
    backwards = [axis for axis, found in enumerate(ranges) if found.step < 0]
    ascending = {
        axis: torch.ops.cann_internal.ascending(*found)
        for axis, found in enumerate(ranges)
        if found.length != found.size
    }
    if op.shape_rule is not ShapeRule.SIZES:
        for axis, bounds in ascending.items():
            x = aten.slice(x, axis, *bounds)
        return (
            judged(aten.flip, x, backwards)
            if backwards
            else judged(aten.copy_, x.new_empty(x.shape), x, False)
        )
    route = Route()
    if backwards:
        route, x = judged(aten.flip, x, backwards), x.new_empty(x.shape)
    for axis, bounds in reversed(ascending.items()):
        sizes = [*x.shape[:axis], ranges[axis].size, *x.shape[axis + 1 :]]
        route, x = route + judged(aten.slice_backward, x, sizes, axis, *bounds), x.new_empty(sizes)
    return route


def meta_twin(x: torch.Tensor) -> torch.Tensor:
    """A meta tensor that lies in its storage as `x` does."""
    needed = x.storage_offset() + 1 + sum((n - 1) * step for n, step in zip(x.shape, x.stride()))
    count = max(x.untyped_storage().nbytes() // x.itemsize, needed if x.numel() else 0)
    storage = torch.empty(count, dtype=x.dtype, device="meta")
    return storage.as_strided(x.shape, x.stride(), x.storage_offset())
