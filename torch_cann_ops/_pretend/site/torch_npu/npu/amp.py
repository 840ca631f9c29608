"""torch's mixed precision, under torch_npu's names."""

from __future__ import annotations

import functools
from typing import Any

import torch

custom_fwd = functools.partial(torch.amp.custom_fwd, device_type="npu")
custom_bwd = functools.partial(torch.amp.custom_bwd, device_type="npu")


def autocast(
    enabled: bool = True, dtype: torch.dtype = torch.float16, cache_enabled: bool = True
) -> torch.autocast:
    """A context manager, or a decorator."""
    return torch.autocast("npu", dtype, enabled, cache_enabled)


class GradScaler(torch.amp.GradScaler):
    """torch_npu's also takes `dynamic`."""

    def __init__(self, *arguments: Any, dynamic: bool = True, **named: Any) -> None:
        super().__init__("npu", *arguments, **named)
