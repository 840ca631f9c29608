"""A report as people read it in a terminal."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence

import torch

from torch_cann_ops._chip.routes import CAUTIONS, DIFFERS, REFUSED
from torch_cann_ops._chip.sizes import size_in_words
from torch_cann_ops._cli.text import printable, table
from torch_cann_ops._report import memory, outline, words
from torch_cann_ops._report.contents import Contents
from torch_cann_ops._report.finding import SYNC, Finding, printed_name
from torch_cann_ops._report.outline import Section
from torch_cann_ops._report.words import count, lines

_MOST_ROWS = 12
_MOST_HOLDERS = 5
_MANY_LINES = 6
_WORTH_AN_ACCOUNT = 1 << 28  # bytes


def _common_causes(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    """The floating-point dtypes that trouble many lines. One change of the model mends those."""
    by_cause = collections.defaultdict(list)
    for f in findings:
        dtype = getattr(torch, f.cause, None)
        if isinstance(dtype, torch.dtype) and dtype.is_floating_point and not f.fixed_by_enable:
            by_cause[f.cause].append(f)
    # Where the commonest dtypes are at fault, it is the op that must change.
    return {
        cause: found
        for cause, found in by_cause.items()
        if len(lines(found)) >= _MANY_LINES and cause not in ("float32", "float16")
    }


class _Text:
    def __init__(self, report: Contents, everything: bool) -> None:
        self._report, self._everything = report, everything
        self._notes: dict[str, int] = {}
        # With a baseline, each row must tell whether it is new.
        self._common = {} if everything or report.baseline else _common_causes(report.findings)

    def _cut(self, found: Sequence[Finding], most: int) -> tuple[list[Finding], list[str]]:
        """Those that are shown, and a line for the rest. What is new is always shown."""
        is_compared = bool(self._report.baseline)
        shown = [
            f
            for place, f in enumerate(found)
            if place < most or self._everything or (is_compared and not f.in_baseline)
        ]
        rest = len(found) - len(shown)
        return shown, [f"... and {rest:,} more, which --all lists."] * bool(rest)

    def _said_once(self, cause: str, findings: Sequence[Finding]) -> str:
        failing = lines(f for f in findings if f.verdict == REFUSED)
        ops: collections.Counter[str] = collections.Counter()
        for f in findings:
            ops[f.op] += f.calls
        by_file = collections.defaultdict(list)
        for file, line in sorted(failing or lines(findings[:1])):
            by_file[words.short(file, self._report.folder)].append(str(line))
        rows = [
            f"{cause} makes {count(len(failing), 'line')} fail and "
            f"{len(lines(findings) - failing):,} slow. Hold the model and its inputs in float32 or "
            "float16.",
            f"Calls: {words.commonest(ops)}",
            *(f"{file}:{', '.join(numbers)}" for file, numbers in by_file.items()),
        ]
        return "\n  ".join(rows)

    def _cells(self, f: Finding) -> dict[str, str]:
        cells = {"line": words.label(f, self._report), "op": printed_name(f.op)}
        cells |= {"calls": f"{f.calls:,}"} | (
            {"recurs": words.rate(f)} if f.verdict != REFUSED else {}
        )
        if f.verdict == SYNC:
            return cells | {"why": f.reason}
        advice = f" Advice: {f.rewrite}." if f.rewrite else ""
        note = self._notes.setdefault(f"{f.reason} ({f.rests_on}).{advice}", len(self._notes) + 1)
        cells |= {"bytes": size_in_words(f.bytes), "example": words.example(f)}
        return cells | {"enable()": "cures" if f.fixed_by_enable else "no", "why": f"[{note}]"}

    def _table(self, section: Section) -> Iterator[str]:
        found = [f for f in section.found if f not in self._common.get(f.cause, ())]
        most = len(found) if section.verdict == REFUSED else _MOST_ROWS
        (shown, more), earlier = self._cut(found, most), len(self._notes)
        if rows := [*map(self._cells, shown)]:
            columns = [name for name in rows[0] if any(row[name] for row in rows)]
            body = table([columns, *([row[name] for name in columns] for row in rows)])
            yield "\n  ".join([f"{section.heading}:", *body.splitlines(), *more])
        if notes := [f"[{number}] {note}" for note, number in self._notes.items()][earlier:]:
            yield "\n".join(notes)

    def _cautions(self, section: Section) -> Iterator[str]:
        kinds = collections.defaultdict(list)
        for f in section.found:
            kinds[f.kind].append(f)
        rows, common = [], []
        for kind, found in kinds.items():
            f = max(found, key=lambda f: f.bytes / max(f.calls, 1))
            if outline.is_common(f) and not self._everything:
                common.append(kind)
                continue
            is_listed = f.verdict == DIFFERS or f.cause == "invented"
            others, _ = self._cut([g for g in found if g is not f], len(found) * is_listed)
            more = len(lines(found)) - 1
            place = words.label(f, self._report) + f" and {count(more, 'more line')}" * bool(more)
            calls = count(sum(each.calls for each in found), "call")
            rows.append(f"{place}, {printed_name(f.op)}, {calls}")
            rows.append(f"  {f.reason} ({f.rests_on}). Advice: {f.rewrite}.")
            rows += [f"  Also: {words.label(other, self._report)}" for other in others]
        rows += [f"Slightly, as in nearly every model: {'; '.join(common)}."] * bool(common)
        yield "\n  ".join([f"{section.heading}:", *rows])

    def _section(self, section: Section) -> Iterator[str]:
        return self._cautions(section) if section.verdict in CAUTIONS else self._table(section)

    def _memory(self) -> Iterator[str]:
        fullest = memory.fullest(self._report.memory)
        if self._everything or fullest.is_short or fullest.peak_allocated >= _WORTH_AN_ACCOUNT:
            shares = (f"{kind} {size_in_words(size)}" for kind, size in memory.shares_of(fullest))
            rows = [
                f"  {size_in_words(line['bytes']):>9}  {line['kind']:<15}  "
                f"{words.short(line['file'], self._report.folder)}:{line['line']}"
                for line in fullest.lines[: None if self._everything else _MOST_HOLDERS]
            ]
            heading = f"Held at the peak: {', '.join(shares) or 'nothing'}."
            yield "\n".join([heading, *rows, *outline.memory_advice_of(self._report)])

    def _once(self, sections: Sequence[Section]) -> Iterator[str]:
        for section in sections:
            shown, _ = self._cut(section.found, 0)
            yield from self._table(section._replace(found=shown))
        found = [f for section in sections for f in section.found]
        if found and not self._everything:
            waits = lines(f for f in found if f.verdict == SYNC)
            kinds = {"slow line": len(lines(f for f in found if f.verdict != SYNC))}
            told = [count(number, noun) for noun, number in kinds.items() if number]
            told += [f"{count(len(waits), 'line')} where the host waits"] * bool(waits)
            yield f"Only once, as in loading or saving: {' and '.join(told)}. --all lists them."

    def _gone(self) -> Iterator[str]:
        rows = [
            [f"{words.short(f.file, '')}:{f.line}", printable(printed_name(f.op)), f.verdict]
            for f in self._report.gone
        ]
        heading = "Gone since the baseline" + ", or not reached" * (not self._report.complete)
        yield from ["\n  ".join([f"{heading}:", *table(rows).splitlines()])] * bool(rows)

    def paragraphs(self) -> Iterator[str]:
        grave, costly, once = outline.outline_of(self._report)
        yield "\n".join(outline.opening_of(self._report))
        yield from (self._said_once(*item) for item in self._common.items())
        for section in grave:
            yield from self._section(section)
        yield from self._memory() if self._report.memory else ()
        for section in costly:
            yield from self._section(section)
        yield from self._once(once)
        yield from self._gone()
        yield "\n".join(outline.footer_of(self._report, self._everything))


def text_of(report: Contents, everything: bool = False) -> str:
    """Unless `everything` is asked for, long tables are cut and what happens once is folded."""
    return "\n\n".join(_Text(report, everything).paragraphs())
