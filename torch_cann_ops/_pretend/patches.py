"""The few changes to torch's Python that the device needs."""

from __future__ import annotations

import functools
import sys
import zlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch.utils.data import dataloader

from torch_cann_ops._pretend import ranks
from torch_cann_ops._tracing.import_hook import call_after

_DTENSORS_RANDOM = "torch.distributed.tensor._random"


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Replaces a function by `around`, which is given it before the arguments."""
    usual = getattr(owner, name)

    @functools.wraps(usual)
    def call(*arguments: Any, **named: Any) -> Any:
        return around(usual, *arguments, **named)

    setattr(owner, name, call)


def wrap_everywhere(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """As `wrap`, and also in each module that has imported the function already."""
    usual = getattr(owner, name)
    wrap(owner, name, around)
    for module in [*sys.modules.values()]:
        names = vars(module) if type(module) is ModuleType else {}  # a lazy one would be loaded
        if not names.get("__name__", "").startswith("torch_cann_ops."):
            names |= {alias: getattr(owner, name) for alias, x in [*names.items()] if x is usual}


def _in_this_thread(run_backward: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """Autograd makes its device threads once, and a notebook may be past that."""
    with torch.autograd.set_multithreading_enabled(False):
        return run_backward(*arguments, **named)


def _from_the_host(format_values: Callable[..., str], x: torch.Tensor, indent: int) -> str:
    """As torch_npu does, since formatting casts to float64."""
    return format_values(x.cpu() if x.device.type == "npu" else x, indent)


def _with_the_device_started(start_workers: Callable[..., None], *arguments: Any) -> None:
    """torch_npu starts it here, so that a forked worker can never use it."""
    torch.ops.cann_pretend.use_device()
    start_workers(*arguments)


def _as_a_chips(state: torch.Tensor) -> torch.Tensor:
    """A seed and an offset, for the state of the CPU's generator that the device draws from."""
    if len(state) == 16:
        return state
    given = bytes(state.tolist())
    offset = (4 * zlib.crc32(given)).to_bytes(8, sys.byteorder)
    return torch.tensor([*given[:8], *offset], dtype=torch.uint8, device="cpu")


def _keeping_a_chips_states(
    init: Callable[..., None], tracker: Any, *rest: Any, **named: Any
) -> None:
    init(tracker, *rest, **named)
    tracker.rng_states.update({name: _as_a_chips(x) for name, x in tracker.rng_states.items()})


def _let_dtensor_draw() -> None:
    """It moves a generator's offset, so that each shard has numbers of its own."""
    module = sys.modules[_DTENSORS_RANDOM]
    if hasattr(module, "_PhiloxState"):
        wrap(module._PhiloxState, "__init__", lambda init, self, x: init(self, _as_a_chips(x)))
        module.OffsetBasedRNGTracker._get_device_state = lambda self: _as_a_chips(
            self._device_handle.get_rng_state()
        ).to(self._device)
    elif hasattr(module.OffsetBasedRNGTracker, "get_offset"):  # as in torch 2.7
        wrap(module.OffsetBasedRNGTracker, "__init__", _keeping_a_chips_states)


def apply() -> None:
    """Once, as pretending begins."""
    wrap(torch.autograd, "_engine_run_backward", _in_this_thread)
    wrap(torch._tensor_str, "_tensor_str", _from_the_host)
    wrap(dataloader._MultiProcessingDataLoaderIter, "__init__", _with_the_device_started)
    for owner in (torch.multiprocessing, sys.modules["torch.multiprocessing.spawn"]):
        wrap(owner, "start_processes", ranks.starting_ranks)
    call_after(_DTENSORS_RANDOM, _let_dtensor_draw)
