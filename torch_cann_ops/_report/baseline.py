"""Holds a report against an earlier one, whose lines, folder and libraries may have been others."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from torch_cann_ops._report.contents import LISTS, Contents
from torch_cann_ops._report.finding import JIT_COMPILE, MEMORY, SYNC, Finding

_Report = TypeVar("_Report", bound=Contents)
_LIBRARY, _PROJECT, _ELSEWHERE = "library", "project", "elsewhere"


class Path(NamedTuple):
    """From a library's package on, from the working folder on, or whole."""

    root: str
    parts: tuple[str, ...]


def portable(file: str, folder: str) -> Path:
    """The report may have been written on Windows."""
    parts, above = (tuple(filter(None, re.split(r"[/\\]", name))) for name in (file, folder))
    if places := [n for n, part in enumerate(parts) if part in ("site-packages", "dist-packages")]:
        return Path(_LIBRARY, parts[places[-1] + 1 :])
    is_below = bool(above) and parts[: len(above)] == above
    return Path(_PROJECT, parts[len(above) :]) if is_below else Path(_ELSEWHERE, parts)


def _is_one_file(old: Path, new: Path) -> bool:
    if old.root == new.root != _ELSEWHERE:
        return old.parts == new.parts
    known = [len(path.parts) for path in (old, new) if path.root != _ELSEWHERE]
    length = min(known, default=1)
    return old.parts[-length:] == new.parts[-length:]


def _likeness(old: Finding, old_path: Path, new: Finding, new_path: Path) -> tuple[int, ...]:
    """Empty if they are different findings. Otherwise the greater, the surer."""
    if (old.op, old.verdict, old.kind) != (new.op, new.verdict, new.kind) and (
        old.cause != MEMORY or (old.cause, old.verdict) != (new.cause, new.verdict)
    ):
        return ()
    if old.function and old.cause != new.cause:  # earlier releases had other causes, and no names
        return ()
    same_file = _is_one_file(old_path, new_path)
    same_input = (old.dtype, old.shape) == (new.dtype, new.shape)
    same_code, same_function = old.code == new.code != "", old.function == new.function != ""
    if new.cause in (MEMORY, JIT_COMPILE):  # whose lines are only the first of many
        is_one = True
    elif old_path.root == new_path.root == _LIBRARY:  # a release may rewrite a line, or move it
        is_one = same_file or (
            old_path.parts[:1] == new_path.parts[:1] and (same_code or same_function)
        )
    else:
        is_one = same_file and (same_code or not old.code or (same_function and same_input))
    signs = same_file, same_code, same_function, same_input, old.cause == new.cause
    return (*signs, -abs(old.line - new.line)) if is_one else ()


def _pairs(
    old: Sequence[tuple[Finding, Path]], new: Sequence[tuple[Finding, Path]]
) -> dict[int, int]:
    """From a place in `new` to one in `old`. Each old entry excuses one new one."""
    likenesses = [(_likeness(*a, *b), i, j) for i, a in enumerate(old) for j, b in enumerate(new)]
    pairs: dict[int, int] = {}
    for _, i, j in sorted((each for each in likenesses if each[0]), reverse=True):
        if j not in pairs and i not in pairs.values():
            pairs[j] = i
    return pairs


def against(report: _Report, baseline: Contents, name: str) -> _Report:
    """The report, with `in_baseline` and `gone` filled in."""
    lists, gone = {}, []
    for key in LISTS:
        old, new = (
            [(f, portable(f.file, each.folder)) for f in getattr(each, key)]
            for each in (baseline, report)
        )
        pairs = _pairs(old, new)
        lists[key] = [
            dataclasses.replace(f, in_baseline=j in pairs) for j, (f, _) in enumerate(new)
        ]
        gone += [
            dataclasses.replace(f, file="/".join(path.parts) if path.root != _ELSEWHERE else f.file)
            for i, (f, path) in enumerate(old)
            if i not in pairs.values() and f.verdict != SYNC
        ]
    remarks = [f"The baseline is for {baseline.soc}."] * (baseline.soc != report.soc)
    changes = lists | {"baseline": name, "gone": gone, "remarks": report.remarks + remarks}
    return dataclasses.replace(report, **changes)  # type: ignore[arg-type]
