"""Counts the calls of one audit, by what was found and where."""

from __future__ import annotations

import collections
import dataclasses
import linecache
from collections.abc import Callable, Iterable, MutableSequence, Sequence
from typing import NamedTuple

from torch_cann_ops._audit.clock import BYTES, CALLS, COUNTS, Clock, recurrences
from torch_cann_ops._audit.lines import Place
from torch_cann_ops._chip.routes import CAUTION, CAUTIONS, ENGINES
from torch_cann_ops._report.finding import ONCE, SYNC, Finding
from torch_cann_ops._report.report import Report

# An entry's kind. WIDENED is for `.double()`, which an NPU does not follow.
JUDGED, NOT_JUDGED, FOUND, WIDENED, REMARK = "judged", "not judged", "found", "widened", "remark"
_LONGEST_CODE, _MOST_CODE_LINES = 200, 6
_MANY_CALLS = 100
Counts = MutableSequence[int]  # as clock.py names them


class Entry(NamedTuple):
    """What some calls have in common. The `subject` is their op, or the words of a remark.

    `on_npu` is None for what holds wherever the calls are.
    """

    on_npu: bool | None
    kind: str
    subject: str = ""
    finding: Finding | None = None


class Ledger:
    """It takes no lock, since a signal's handler or a fork may come at any point.

    `new_counts` gives the memory in which a new entry is counted.
    """

    def __init__(
        self,
        new_counts: Callable[[Entry], Counts] = lambda _entry: [0] * COUNTS,
        clocks_numbers: Counts | None = None,
    ) -> None:
        self._new_counts, self.clock = new_counts, Clock(clocks_numbers)
        self._lines: dict[tuple[object, ...], tuple[Entry, Counts]] = {}

    def add(self, entry: Entry, place: Place | None = None, written: int = 0) -> None:
        """Counts one call. A finding comes with no place of its own."""
        f = entry.finding
        key: tuple[object, ...] = entry[:3]
        if f and place:  # a caution's example is to be about its costliest call
            size = f.bytes.bit_length() if f.verdict == CAUTION else 0
            key += place[:2], f.verdict, f.kind, f.fixed_by_enable, size
        if (line := self._lines.get(key)) is None:
            if f and place:
                entry = entry._replace(finding=dataclasses.replace(f, **place._asdict()))
            line = self._lines.setdefault(key, (entry, self._new_counts(entry)))
        counts = line[1]
        if f and f.verdict not in CAUTIONS:  # which nearly every model has, and are never folded
            self.clock.note(counts)
        counts[CALLS] += 1
        counts[BYTES] += written

    def lines(self) -> list[tuple[Entry, int, int]]:
        """Each entry, with its calls and bytes."""
        return lines_of(list(self._lines.values()), self.clock.numbers)


def _code_at(f: Finding) -> str:
    """With the next lines, while a bracket is open."""
    code = ""
    for line in range(f.line, f.line + _MOST_CODE_LINES):
        code = f"{code} {linecache.getline(f.file, line).strip()}".strip()
        if sum(map(code.count, "([{")) <= sum(map(code.count, ")]}")):
            break
    return code[:_LONGEST_CODE]


def lines_of(
    counted: Sequence[tuple[Entry, Sequence[int]]], clocks_numbers: Sequence[int]
) -> list[tuple[Entry, int, int]]:
    """Each finding learns how it recurs, and the text of its line."""
    lines = []
    found = recurrences([counts for _, counts in counted], clocks_numbers)
    for (entry, counts), (recurs, rounds, each) in zip(counted, found):
        if f := entry.finding:
            # Loading and saving copy each weight. So many other calls are a loop that we missed.
            if recurs == ONCE and counts[CALLS] >= _MANY_CALLS and "copy" not in f.op:
                recurs = ""
            f = dataclasses.replace(
                f, code=_code_at(f), recurs=recurs, rounds=rounds, calls_each=each
            )
        lines.append((entry._replace(finding=f), counts[CALLS], counts[BYTES]))
    return lines


def report_of(blank: Report, lines: Iterable[tuple[Entry, int, int]]) -> Report:
    """Fills a report from a ledger's lines. If any call is on an NPU, the rest are host work."""
    lines = [line for line in lines if line[1]]
    on_npu = blank.on_npu or any(entry.on_npu for entry, _, _ in lines)
    found = []
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for entry, calls, written in lines:
        if entry.on_npu in (None, on_npu):
            counts[entry.kind][entry.subject] += calls
            if entry.finding:
                found.append(dataclasses.replace(entry.finding, calls=calls, bytes=written))
    return dataclasses.replace(
        blank,
        findings=[f for f in found if f.verdict in ENGINES],
        cautions=[f for f in found if f.verdict in CAUTIONS],
        syncs=[f for f in found if f.verdict == SYNC],
        judged=counts[JUDGED].total(),
        not_judged_by_op=counts[NOT_JUDGED],
        on_npu=on_npu,
        remarks=[*blank.remarks, *counts[REMARK]],
        widens_on_the_cpu=bool(counts[WIDENED]),
    )
