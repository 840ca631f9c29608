"""A report as a page, with no script and nothing to fetch. page.html is its template."""

from __future__ import annotations

import functools
import math
from pathlib import Path
from typing import Any, NamedTuple

from torch_cann_ops._chip.routes import REFUSED
from torch_cann_ops._chip.sizes import size_in_words
from torch_cann_ops._cli.text import printable
from torch_cann_ops._report import memory, outline, words
from torch_cann_ops._report.contents import Contents
from torch_cann_ops._report.finding import printed_name

_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 880, 24, 220  # the plot's edges, in the template's viewBox
_FARTHEST_CAPACITY = 20  # times the peak; beyond it the curve would lie on the axis


class _Chart(NamedTuple):
    """In the coordinates of the picture. `capacity` is None if it is not in it."""

    allocated: str
    reserved: str
    peak: tuple[float, float]
    capacity: float | None
    ticks: list[tuple[float, str]]


def _chart(device: memory.Memory) -> _Chart:
    points = device.timeline or [[0, 0]]
    capacity = device.capacity or 0
    shows_capacity = 0 < capacity <= _FARTHEST_CAPACITY * device.peak_reserved
    top = 1.05 * max(device.peak_reserved, capacity * shows_capacity, 1024)

    def x(place: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * place / len(points), 1)

    def y(size: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * size / top, 1)

    def outline_of(column: int) -> str:
        stairs = (f"V{y(point[column])}H{x(place + 1)}" for place, point in enumerate(points))
        return f"M{_LEFT} {_BOTTOM}{''.join(stairs)}V{_BOTTOM}Z"

    highest = max(range(len(points)), key=lambda place: points[place][0])
    bits = math.ceil(math.log2(top / 6))
    unit = min(bits // 10, 3)
    return _Chart(
        allocated=outline_of(0),
        reserved=outline_of(1),
        peak=(x(highest + 0.5), y(device.peak_allocated)),
        capacity=y(capacity) if shows_capacity else None,
        ticks=[
            (y(size), f"{size >> 10 * unit} {('B', 'KiB', 'MiB', 'GiB')[unit]}")
            for size in range(0, int(top), 1 << bits)
        ],
    )


@functools.cache
def _template() -> Any:
    import jinja2

    def as_text(value: Any) -> Any:
        return printable(value) if type(value) is str else value

    environment = jinja2.Environment(
        autoescape=True,
        finalize=as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"size": size_in_words, "op": printed_name}
    return environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))


def page_of(report: Contents, is_whole: bool) -> str:
    """Unless it `is_whole`, it is a part for a notebook, whose styles touch nothing else."""
    fullest = memory.fullest(report.memory) if report.memory else None
    is_clear = report.complete and report.judged and not (fullest and fullest.is_short)
    is_refused = any(f.verdict == REFUSED for f in report.findings)
    page: str = _template().render(
        report=report,
        is_whole=is_whole,
        words=words,
        tone="bad" if is_refused else "good" if is_clear and not report.not_judged else "unsure",
        opening=[*outline.opening_of(report)],
        outline=outline.outline_of(report),
        device=fullest,
        chart=fullest and _chart(fullest),
        shares=fullest and memory.shares_of(fullest),
        advice=fullest and outline.memory_advice_of(report),
        footer=[*outline.footer_of(report, everything=True)],
    )
    return page
