"""A ledger on disk, which one process writes as it goes and the command reads.

`NAME.jsonl` gains a line for each new entry. The counts are rows of int64 in pages, `NAME.0` and
so on, which are mapped into the process. The first rows are the header. `NAME.memory` has
the peaks of a pretend NPU.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import dataclasses
import itertools
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from torch_cann_ops._audit.clock import COUNTS
from torch_cann_ops._audit.ledger import JUDGED, Counts, Entry, lines_of
from torch_cann_ops._native.load import internal
from torch_cann_ops._report.finding import Finding
from torch_cann_ops._report.memory import Memory

_ROWS, _ROW_BYTES = 32, 8 * COUNTS
_PAGE_BYTES = _ROWS * _ROW_BYTES
_map_counts = internal("map_counts")


class Header(ctypes.Structure):
    """`may_be_stopped` is for a worker, which its parent terminates when work is over.

    `rank` is -1 in a process that is none.
    """

    _fields_ = [
        (name, ctypes.c_int64)
        for name in (
            *("fine_on_the_host", "fine_on_an_npu"),
            *("status", "was_terminated", "has_ended", "may_be_stopped", "missed_calls", "rank"),
        )
    ] + [("clock", ctypes.c_int64 * 2)]


class Journal:
    """It holds no file open, since a program may close or reuse any descriptor."""

    def __init__(self, folder: str, rank: int) -> None:
        self._name = os.path.join(folder, f"{time.monotonic_ns():020}-{os.getpid()}")
        self._pages: dict[int, int] = {}
        self._places = itertools.count(ctypes.sizeof(Header) // _ROW_BYTES + 1)
        self.header = Header.from_address(self._address_of(0))
        self.header.rank = rank
        self._append("jsonl", b"")

    def _append(self, suffix: object, data: bytes) -> None:
        with open(f"{self._name}.{suffix}", "ab") as file:
            file.write(data)

    def _address_of(self, place: int) -> int:
        page, row = divmod(place, _ROWS)
        if page not in self._pages:
            self._append(page, bytes(_PAGE_BYTES))  # a hole would fault on a full disk
            self._pages.setdefault(page, _map_counts(f"{self._name}.{page}", _PAGE_BYTES))
        return self._pages[page] + _ROW_BYTES * row

    def keep(self, memories: list[Memory]) -> None:
        """In place of the earlier ones."""
        with contextlib.suppress(OSError):
            self._append("new", json.dumps([*map(dataclasses.asdict, memories)]).encode())
            os.replace(f"{self._name}.new", f"{self._name}.memory")

    def new_counts(self, entry: Entry) -> Counts:
        """For a `Ledger`."""
        place = next(self._places)
        line = [place, *entry[:-1], entry.finding and entry.finding.as_dict()]
        try:
            counts: Any = (ctypes.c_int64 * COUNTS).from_address(self._address_of(place))
            self._append("jsonl", b"\n" + json.dumps(line).encode())
        except OSError as error:
            if error.errno is None:  # a signal's handler raised it, as a TimeoutError perhaps
                raise
            self.header.missed_calls, counts = True, [0] * COUNTS
        return counts  # type: ignore[no-any-return]


class Written(NamedTuple):
    """What one process left. `lines` are a ledger's."""

    pid: int
    header: Header
    lines: list[tuple[Entry, int, int]]
    memory: list[Memory]


def _counted(path: Path) -> Iterator[tuple[Entry, Counts]]:
    pages: dict[int, array.array[int]] = {}
    for line in path.read_text().splitlines()[1:]:
        try:
            place, on_npu, kind, subject, finding = json.loads(line)
        except ValueError:  # the process ended in the middle of it
            continue
        page, row = divmod(place, _ROWS)
        if page not in pages:
            pages[page] = array.array("q", path.with_suffix(f".{page}").read_bytes())
        counts = pages[page][COUNTS * row : COUNTS * (row + 1)]
        yield Entry(on_npu, kind, subject, finding and Finding.from_dict(finding)), counts


def read_journals(folder: Path) -> Iterator[Written]:
    """In the order in which they were begun."""
    for path in sorted(folder.glob("*.jsonl")):
        header = Header.from_buffer_copy(path.with_suffix(".0").read_bytes())
        peaks = path.with_suffix(".memory")
        memory = [*map(Memory.from_dict, json.loads(peaks.read_text()))] if peaks.exists() else []
        lines = [
            (Entry(False, JUDGED), header.fine_on_the_host, 0),
            (Entry(True, JUDGED), header.fine_on_an_npu, 0),
            *lines_of([*_counted(path)], header.clock),
        ]
        yield Written(int(path.stem.partition("-")[2]), header, lines, memory)
