"""What the switch is set to, from the arguments of `enable` or from the environment."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch

from torch_cann_ops._enable.table import ROWS

OP_NAMES = sorted(row.name for row in ROWS)
DEVICES = ["cpu", "npu"]

Names = Iterable[Any] | str | torch.device | None


class Setting(NamedTuple):
    """`forced` gives the CPU kernels also the calls that torch serves as quickly, to test them."""

    on: bool
    exclude: Sequence[str] = ()
    devices: Sequence[str] = ("cpu", "npu")
    forced: bool = False


def op_name(op: Any) -> str:
    """Such as "fill_", for "aten::fill_", "fill_.Scalar", torch.ops.aten.fill_ or Tensor.fill_."""
    text = op if isinstance(op, str) else getattr(op, "__name__", repr(op))
    return text.removeprefix("aten::").removeprefix("aten.").partition(".")[0]


def _chosen(argument: str, given: Names, known: list[str], default: list[str]) -> list[str]:
    if given is None:
        argument = f"TORCH_CANN_OPS_{argument.upper()}"
        given = os.environ.get(argument, "").replace(",", " ").split() or default
    is_one = isinstance(given, str) or callable(given) or not isinstance(given, Iterable)
    values: Any = [given] if is_one else given
    names = []
    for value in values:
        name = str(value) if isinstance(value, torch.device) else op_name(value)
        names.append(f"{name}_" if f"{name}_" in known else name)
        if names[-1] not in known:
            raise ValueError(
                f"enable: {argument} must hold names from {', '.join(known)}, but got {value!r}"
            )
    return names


def setting_for(on: bool, exclude: Names, devices: Names) -> Setting:
    """An argument that is None is read from its variable."""
    if not on:
        return Setting(False)
    return Setting(
        True,
        _chosen("exclude", exclude, OP_NAMES, default=[]),
        _chosen("devices", devices, DEVICES, default=DEVICES),
    )
