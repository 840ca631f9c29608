"""What torch.jit.script compiles in place of the wrappers, whose own types it does not know."""

# TorchScript reads these annotations as they are written.
# ruff: noqa: UP045
# mypy: disable-error-code="no-any-return, valid-type"
from typing import Optional

import torch
from torch.jit.annotations import BroadcastingList1

from torch_cann_ops import _ops


def flip(x: torch.Tensor, dims: BroadcastingList1[int]) -> torch.Tensor:
    return torch.ops.cann.flip(x, dims)


def _completed(
    count: int, axes: Optional[list[int]], steps: Optional[list[int]]
) -> tuple[list[int], list[int]]:
    return list(range(count)) if axes is None else axes, [1] * count if steps is None else steps


def slice_v2(
    x: torch.Tensor,
    starts: BroadcastingList1[int],
    ends: BroadcastingList1[int],
    axes: Optional[BroadcastingList1[int]] = None,
    steps: Optional[BroadcastingList1[int]] = None,
) -> torch.Tensor:
    all_axes, all_steps = _completed(len(starts), axes, steps)
    return torch.ops.cann.slice_v2(x, starts, ends, all_axes, all_steps)


def strided_slice(
    x: torch.Tensor,
    starts: BroadcastingList1[int],
    ends: BroadcastingList1[int],
    axes: Optional[BroadcastingList1[int]] = None,
    steps: Optional[BroadcastingList1[int]] = None,
) -> torch.Tensor:
    all_axes, all_steps = _completed(len(starts), axes, steps)
    return torch.ops.cann.strided_slice(x, starts, ends, all_axes, all_steps)


def register() -> None:
    """TorchScript asks a function for its scriptable form through this attribute."""
    for scriptable in (flip, slice_v2, strided_slice):
        getattr(_ops, scriptable.__name__).__prepare_scriptable__ = lambda found=scriptable: found
