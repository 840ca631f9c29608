"""A call of each op that `enable()` serves. `check` verifies them, and a benchmark times them."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from torch_cann_ops._audit.watch import audit
from torch_cann_ops._chip.names import family_of
from torch_cann_ops._chip.routes import AI_CORE, ENGINES, REFUSED
from torch_cann_ops._cli.cases import every_pattern, same_bits
from torch_cann_ops._enable.counts import calls_taken
from torch_cann_ops._enable.switch import disable, forced
from torch_cann_ops._enable.table import ROWS

_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class DidNotStepInError(Exception):
    """torch made a call that the model says is ours, so nothing of ours was checked."""


@dataclass(frozen=True)
class Cure:
    """`code` is an expression of the names that `inputs` gives. It troubles an A2 in `dtype`."""

    name: str
    op: str
    devices: tuple[str, ...]
    dtype: torch.dtype
    code: str

    def on(self, x: Tensor, index: Tensor, value: complex) -> Callable[[], Tensor]:
        """The call, for these inputs."""
        names: dict[str, Any] = {"torch": torch, "x": x, "index": index, "value": value}
        names["mask"] = (torch.arange(40) % 3 == 0).to(x.device)
        return functools.partial(eval, compile(self.code, self.op, "eval"), names)


def inputs(dtype: torch.dtype, device: str, rows: int = 0) -> tuple[Tensor, Tensor, complex]:
    """`x` of shape (rows, 6, 40), an `index` that covers its second axis, and a `value`."""
    # Two bytes may be labelled float16, so these rows hold every pattern, and -100 is a NaN's.
    rows = rows or (274 if dtype.itemsize == 2 else 8)
    raw = every_pattern(rows * 240 * dtype.itemsize, dtype)
    value = 2 - 3j if dtype.is_complex else -100 if dtype.is_signed else 1
    x = raw.to(device).view(dtype).view(rows, 6, 40)
    return x, torch.tensor([4, 0, 4, 1, 5, 3, 2]).to(device), value


CURES = [
    Cure(name, row.name, row.devices, getattr(torch, dtype), code)
    for row in ROWS
    for name, dtype, code in row.examples
]


def reference(cure: Cure, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The result of torch's CPU kernel, and `x` after it."""
    x, index, value = inputs(dtype, "cpu")
    # Those lack some dtypes, and some change the bits of a NaN. Integers come through whole.
    is_by_value = cure.op == "ones" or "npu" not in cure.devices
    carrier = dtype if is_by_value else _INTEGERS.get(dtype.itemsize, dtype)
    with disable():
        carried = torch.full((1,), value, dtype=dtype).view(carrier).item()
        return cure.on(x.view(carrier), index, carried)().view(dtype), x


@functools.cache
def foretold(cure: Cure, dtype: torch.dtype, soc: str) -> tuple[str, str]:
    """The engine by the model of CANN: without `enable()`, and with it."""

    def engine(switch: Callable[[], Any]) -> str:
        call = cure.on(*inputs(dtype, "meta"))
        with switch(), audit(soc) as report:
            call()
        return max((found.verdict for found in report.findings), key=ENGINES.index, default=AI_CORE)

    return engine(disable), engine(forced)


def _runs_natively(cure: Cure, dtype: torch.dtype, device: str) -> bool:
    call = cure.on(*inputs(dtype, device))
    with disable(), contextlib.suppress(RuntimeError):
        call()
        return True
    return False


def verify(cure: Cure, dtype: torch.dtype, device: str) -> bool | str | None:
    """Whether our code gave the right bytes, or a remark on a right result.

    Gives None where the call is torch's by design, since that would compare torch with torch.
    """
    is_refused = False
    if device != "cpu":
        if not _runs_natively(cure, dtype, "meta"):  # torch itself refuses the dtype
            return None
        soc = torch.npu.get_device_name()  # type: ignore[attr-defined]
        native, ours = foretold(cure, dtype, soc)
        if native == ours:
            return None
        # A refusal by the 310B's missing kernels, or on the task queue's thread, ends the process.
        can_ask = family_of(soc) != "310B" and os.environ.get("TASK_QUEUE_ENABLE") != "2"
        is_refused = native == REFUSED and can_ask
    elif "npu" not in cure.devices and not _runs_natively(cure, dtype, device):
        return None
    x, index, value = inputs(dtype, device)
    call = cure.on(x, index, value)
    before = calls_taken()[cure.op]
    try:
        with forced():
            result = call()
    except RuntimeError as error:
        is_torchs_refusal = device == "cpu" and "not implemented for" in str(error)
        if not is_torchs_refusal or _runs_natively(cure, dtype, device):
            raise
        return None  # we passed it on, and this torch lacks the dtype
    stepped_in = calls_taken()[cure.op] > before
    # All of `x` is compared, and so the elements beside those that were written.
    if not all(map(same_bits, (result, x), reference(cure, dtype))):
        return False
    if not stepped_in:
        if device == "cpu":
            return None
        raise DidNotStepInError
    if is_refused and _runs_natively(cure, dtype, device):
        return "this CANN runs the native call, which the model says that it refuses"
    return True
