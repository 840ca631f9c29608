"""The pretend NPU's memory, for the audits that are open: peaks, overflows and invented values."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Callable

import torch

from torch_cann_ops import _pretend
from torch_cann_ops._audit import answers, cautions, lines
from torch_cann_ops._audit.ledger import Entry
from torch_cann_ops._chip.routes import CAUTION
from torch_cann_ops._chip.sizes import size_in_words
from torch_cann_ops._pretend import allocator
from torch_cann_ops._report.finding import MEMORY
from torch_cann_ops._report.memory import KINDS, Memory

_MOST_LINES = 20
_overflowed: dict[int, bool] = {}  # by device, whether the run went on past it
after_an_overflow: list[Callable[[], None]] = []


def tell(entry: Entry, place: int, written: int = 0) -> None:
    """Counts it in every open audit."""
    for watch in list(answers.watches.values()):
        watch.ledger.add(entry, lines.place_of(place), written)


def _overflow(device: torch.device, counts: list[int], place: int, raises: bool) -> str:
    """Gives the words of the error, which are torch_npu's, since scripts look for them."""
    wanted, allocated, reserved, allowed = counts
    total = allocator.capacity or torch.npu.mem_get_info(device)[1]  # type: ignore[attr-defined]
    size = size_in_words
    what = f"{size(wanted)} more do not fit into the {size(allowed or total)} of {device}, where "
    what += f"{size(allocated)} are allocated and {size(reserved)} reserved"
    tell((cautions.caught_overflow if raises else cautions.overflow)(what), place, wanted)
    _overflowed[device.index] = _overflowed.get(device.index, False) or not raises
    for follow in after_an_overflow:
        follow()
    return (
        f"NPU out of memory. Tried to allocate {size(wanted)} (NPU {device.index}; {size(total)} "
        f"total capacity; {size(allocated)} already allocated; {size(allocated)} current active; "
        f"{size(max(total - reserved, 0))} free; {f'{size(allowed)} allowed; ' * bool(allowed)}"
        f"{size(reserved)} reserved in total by PyTorch)"
    )


@functools.cache
def register() -> torch.library.Library:
    """The functions that csrc/pretend calls."""
    library = torch.library.Library("cann_pretend", "FRAGMENT")
    for schema, function in {
        "overflow(Device device, int[] counts, int place, bool raises) -> str": _overflow,
        "read_an_invention(int place) -> ()": functools.partial(tell, cautions.READ_AN_INVENTION),
    }.items():
        library.impl(library.define(schema), function, "CompositeImplicitAutograd")
    return library


def begin() -> None:
    """Audits that overlap share their peaks."""
    if _pretend.is_pretending() and not any(
        watch.handle for watch in list(answers.watches.values())
    ):
        _overflowed.clear()
        allocator.unseen("begin_audit")()


def present(rank: int) -> list[Memory]:
    """Of each device that was used."""
    count = allocator.unseen("device_count")() if _pretend.is_pretending() else 0
    memories = []
    for index in range(count):
        allocated, reserved, *numbers = allocator.unseen("at_the_peak")(index)
        held = dict.fromkeys(KINDS, 0)
        shares: collections.Counter[tuple[str, int, str]] = collections.Counter()
        for place, kind, size in zip(*[iter(numbers)] * 3):
            held[KINDS[kind]] += size
            shares[(*lines.place_of(place)[:2], KINDS[kind])] += size
        names = "file", "line", "kind", "bytes"
        largest = [dict(zip(names, (*key, size))) for key, size in shares.most_common(_MOST_LINES)]
        timeline = [*map(list, zip(*[iter(allocator.unseen("timeline")(index))] * 2))]
        facts = (
            allocator.capacity,
            allocated,
            reserved,
            _overflowed.get(index, False),
            held,
            largest,
        )
        memories += [Memory(rank, f"npu:{index}", *facts, timeline)] * bool(
            allocated or index in _overflowed
        )
    return memories


def with_uncaught_overflows(entries: list[tuple[Entry, int, int]]) -> list[tuple[Entry, int, int]]:
    """For the lines of a ledger whose program ended with an error: the last overflow is refused."""
    raised = [
        line
        for line in entries
        if (f := line[0].finding) and (f.cause, f.verdict) == (MEMORY, CAUTION)
    ]
    for entry, _, size in raised[-1:]:
        assert entry.finding is not None
        reason = entry.finding.reason.partition(". ")[2]
        refused = dataclasses.replace(
            entry.finding, verdict="refused", reason=reason, rewrite=cautions.LESS
        )
        return [
            *(line for line in entries if line is not raised[-1]),
            (entry._replace(finding=refused), 1, size),
        ]
    return entries
