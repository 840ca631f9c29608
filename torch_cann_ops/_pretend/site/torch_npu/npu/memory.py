"""The bytes that the pretend NPU's tensors hold. There is no cache, rounding or workspace."""

from __future__ import annotations

import os

import torch

from .devices import DeviceLike, index_of

__all__ = [
    "empty_cache",
    "get_memory_info",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "reset_max_memory_allocated",
    "reset_peak_memory_stats",
]


def empty_cache() -> None:
    """There is none."""


def memory_allocated(device: DeviceLike = None) -> int:
    """At present."""
    return int(torch.ops.cann_pretend.memory(index_of(device), False)[0])


def max_memory_allocated(device: DeviceLike = None) -> int:
    """Since the last reset."""
    return int(torch.ops.cann_pretend.memory(index_of(device), False)[1])


def reset_peak_memory_stats(device: DeviceLike = None) -> None:
    """Lowers the peak to the present count."""
    torch.ops.cann_pretend.memory(index_of(device), True)


def memory_stats(device: DeviceLike = None) -> dict[str, int]:
    """The same counts, under torch's keys."""
    counts = {"current": memory_allocated(device), "peak": max_memory_allocated(device)}
    kinds = "allocated", "reserved", "active"
    return {f"{kind}_bytes.all.{when}": counts[when] for kind in kinds for when in counts}


def memory_summary(device: DeviceLike = None, abbreviated: bool = False) -> str:
    """One line."""
    return (
        f"Pretend NPU: {memory_allocated(device):,} bytes, at most {max_memory_allocated(device):,}"
    )


def mem_get_info(device: DeviceLike = None) -> tuple[int, int]:
    """Free and total, where the total is this machine's memory."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return total - memory_allocated(device), total


memory_reserved, max_memory_reserved = memory_allocated, max_memory_allocated
reset_max_memory_allocated, get_memory_info = reset_peak_memory_stats, mem_get_info
