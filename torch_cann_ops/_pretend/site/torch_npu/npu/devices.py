"""The ways in which a script names a device."""

from __future__ import annotations

import torch

DeviceLike = torch.device | str | int | None


def index_of(device: DeviceLike) -> int:
    """Raises for a device that is not one of ours."""
    if not isinstance(device, (str, torch.device)):
        device = "npu" if device is None or device < 0 else f"npu:{device}"
    if torch.device(device).type != "npu":
        raise ValueError(f"Expected a npu device, but got: {device}")
    return int(torch.Stream(torch.device(device)).device_index)
