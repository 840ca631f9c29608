"""The model of CANN, asked about one aclnn call that is given by its descriptors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from torch_cann_ops._chip.names import resolve_soc
from torch_cann_ops._ops.table import MAX_RANK

# What each phase-1 argument is, in C order.
ARGUMENTS = {
    "aclnnSliceV2": ("source", "starts", "ends", "axes", "steps", "target"),
    "aclnnFlip": ("source", "axes", "target"),
    "aclnnInplaceCopy": ("target", "source"),
    "aclnnInplaceZero": ("target",),
    "aclnnInplaceFillScalar": ("target", "fill"),
    "aclnnConstantPadNd": ("source", "pads", "fill", "target"),
    "aclnnIndex": ("source", "others", "target"),
    "aclnnGather": ("source", "dim", "index", "target"),
    "aclnnIndexSelect": ("source", "dim", "index", "target"),
    "aclnnCat": ("others", "dim", "target"),
    "aclrtMemsetAsync": ("target", "fill"),
}


class Verdict(NamedTuple):
    """`engine` is "AI Core", "AI CPU", "refused" or "unknown". The kernels write `bytes`."""

    engine: str
    kernels: int
    bytes: int
    reason: str
    ai_cpu_kernels: int = 0


def judge(api: str, args: Sequence[Any], soc: str) -> Verdict:
    """What CANN 9.0 does with a call.

    A tensor is a dict of its dtype, sizes, strides, offset and storage, and a scalar is
    ``{"scalar": value}``.
    """
    given = dict(zip(ARGUMENTS[api], args, strict=True))
    others = [given["index"]] if "index" in given else given.get("others", [])
    tensors = [given.get("source", given["target"]), given["target"], *others]
    if any(len(tensor["sizes"]) > MAX_RANK for tensor in tensors):
        # aclnnInplaceZero alone does not check the rank, and the model holds only eight axes.
        engine = "unknown" if api == "aclnnInplaceZero" else "refused"
        return Verdict(engine, 0, 0, f"{api} is given more than {MAX_RANK} axes")
    if "dim" in given:
        given["axes"] = [given["dim"]]
    lists = [given.get(name, []) for name in ("axes", "starts", "ends", "steps", "pads")]
    if any(len(values) > MAX_RANK for values in lists[:-1]) or len(lists[-1]) > 2 * MAX_RANK:
        return Verdict("refused", 0, 0, f"{api} is given a list for more than {MAX_RANK} axes")
    return Verdict(
        *torch.ops.cann_internal.judge(
            api,
            [tensor["dtype"] for tensor in tensors],
            [[t["offset"], t["storage"], *t["sizes"], *t["strides"]] for t in tensors],
            lists,
            not given.get("fill", {}).get("scalar"),
            resolve_soc(soc),
        )
    )
