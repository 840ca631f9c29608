"""The words for counts, places and ranks, which all forms of a report share."""

from __future__ import annotations

import collections
import itertools
import os
from collections.abc import Iterable, Sequence

from torch_cann_ops._chip.answers import dtype_name
from torch_cann_ops._cli.text import printable
from torch_cann_ops._report.contents import Contents
from torch_cann_ops._report.finding import MEMORY, Finding, printed_name


def count(number: int, noun: str) -> str:
    """Such as "1 line" or "2 calls"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def short(file: str, folder: str) -> str:
    """A library's path begins with its package, and another below `folder`."""
    _, is_installed, inside = file.rpartition(f"-packages{os.sep}")
    if is_installed and inside.count(os.sep) > 2:
        inside = os.path.join(inside.partition(os.sep)[0], "*", os.path.basename(inside))
    return printable(inside.removeprefix(os.path.join(folder, "")))


def ranks(numbers: Sequence[int]) -> str:
    """Such as "ranks 0, 2-7"."""
    runs = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    spans = [[rank for _, rank in run] for _, run in runs]
    words = ", ".join(f"{span[0]}" + f"-{span[-1]}" * (len(span) > 1) for span in spans)
    return f"rank{'s' * (len(numbers) > 1)} {words}"


def where(f: Finding, report: Contents) -> str:
    """Its line, the user's that led there, and who ran it."""
    place = f"{short(f.file, report.folder)}:{f.line}"
    if (f.user_file, f.user_line) != (f.file, f.line):
        place += f" from {short(f.user_file, report.folder)}:{f.user_line}"
    if f.ranks:
        place += f" on {ranks(f.ranks)}" * ([*f.ranks] != report.ranks)
    return place + " in a child" * (f.in_child and not f.ranks)


def label(f: Finding, report: Contents) -> str:
    """`where`, for a row that a baseline may lack."""
    return where(f, report) + " (new)" * bool(report.baseline and not f.in_baseline)


def rate(f: Finding) -> str:
    """Such as "2 a step" or "in 3 passes", for one that recurs."""
    if f.calls_each:
        return f"{f.calls_each:,} a {f.recurs}"
    return f"in {f.rounds:,} {f.recurs.removeprefix('some ')}" * bool(f.rounds)


def example(f: Finding) -> str:
    """The dtype and the shape of one call's input."""
    return f"{dtype_name(f.dtype)} {list(f.shape)}" * (f.cause != MEMORY)


def commonest(counts: collections.Counter[str], most: int | None = 6) -> str:
    """Ops, with their counts."""
    names = [f"{printed_name(name)} {number:,}" for name, number in counts.most_common(most)]
    return ", ".join(names) + ", ..." * (len(counts) > len(names))


def lines(findings: Iterable[Finding]) -> set[tuple[str, int]]:
    """The distinct ones."""
    return {(f.file, f.line) for f in findings}
