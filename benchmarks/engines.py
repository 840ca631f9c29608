"""Counts, from the model of CANN, the workloads' calls that a chip keeps off its AI Core."""

from __future__ import annotations

import collections
from collections.abc import Iterable

import torch

from benchmarks.workloads import Workload
from torch_cann_ops import explain


def table(workloads: Iterable[Workload], soc: str) -> str:
    """Forward, and backward for the dtypes that have gradients; ours beside native's."""
    counts: dict[tuple[str, str], collections.Counter[str]] = collections.defaultdict(
        collections.Counter
    )
    for workload in workloads:
        x = torch.empty_like(workload.make_input(), device="meta")
        lists = [workload.starts, workload.ends, workload.axes, workload.steps]
        lists = lists if workload.dims is None else [workload.dims]
        for direction in ("forward", "backward") if x.is_floating_point() else ("forward",):
            told = explain(
                workload.op, x, *lists, soc=soc, quiet=True, backward=direction == "backward"
            )
            counts[direction, "ours"].update(call.engine for call in told.calls)
            counts[direction, "native"].update(call.engine for call in told.native_calls)
    lines = [f"The model of CANN on {soc}, not a measurement"]
    for (direction, who), found in sorted(counts.items(), reverse=True):
        lines.append(
            f"{direction:<9}{who:<7}{found.total():3} calls, {found['refused']:2} refused, "
            f"{found['AI CPU']:2} on the AI CPU"
        )
    return "\n".join(lines)
