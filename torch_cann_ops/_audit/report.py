"""What an audit found, and its table."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import os
import re
from dataclasses import dataclass
from typing import Any

import torch

from torch_cann_ops._chip.names import family_of, notes_on
from torch_cann_ops._chip.routes import AI_CORE, REFUSED, Route
from torch_cann_ops._text import printable, table

_MOST_ROWS = 20
RARE_DTYPES = {torch.float64, torch.complex32, torch.complex64, torch.complex128}
# Among the ops that are not judged, these are the ones to look for in a profile.
_MOVES_DATA = re.compile(
    "copy|clone|cat$|stack|roll|repeat|flip|pad|index|gather|scatter|embedding|nonzero|masked_select|take"
)

_WRITE = (
    "join whole tensors with torch.cat, or use torch.where with a mask, instead of writing into a "
    "view; if the dtypes differ or the two overlap, cast or clone the source first"
)
_REWRITES = {
    "aten::copy_": _WRITE,
    "aten::fill_": "use masked_fill or torch.where on the whole tensor",
    "aten::zero_": "use masked_fill or torch.where on the whole tensor",
    "aten::index": (
        "give the indices one shape with torch.broadcast_tensors and put their axes side by side, "
        "or flatten those axes and use index_select"
    ),
    "aten::gather": "gather from smaller pieces, or use index_select where whole rows are taken",
    "aten::cat": "cast the pieces to one dtype first, and leave out `out=`",
}
_OTHER_REWRITE = "hold the data as float32, float16 or int32, in at most seven axes"
_LACKS_THE_CALL = "do this on the CPU, before the data is moved to the NPU"


@dataclass(frozen=True)
class Finding:
    """The calls of one op on one source line that got one verdict.

    Attributes:
        verdict: ``"refused"`` or ``"AI CPU"``.
        fixed_by_enable: Whether, with `enable`, every one of them runs on the AI Core.
        bytes: What they wrote, together.
        dtype: Of one call's input; `shape` and `reason` are that call's too.
        rewrite: What to try where `enable` is no cure.
    """

    op: str
    file: str
    line: int
    verdict: str
    fixed_by_enable: bool
    calls: int
    bytes: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    reason: str
    rewrite: str


def _short_path(file: str) -> str:
    file = file.rpartition(f"site-packages{os.sep}")[2]
    with contextlib.suppress(OSError):  # the working folder may be gone
        file = file.removeprefix(os.path.join(os.getcwd(), ""))
    return printable(file)


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 3)
    return f"{count / 1024**power:.0f} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def _commonest(counts: collections.Counter[str]) -> str:
    names = [f"{name.removeprefix('aten::')} {count:,}" for name, count in counts.most_common(6)]
    return ", ".join(names) + (", ..." if len(counts) > len(names) else "")


class Report:
    """Fills while the audit runs, and prints as a table.

    Attributes:
        soc: The chip's full name.
        judged: How many calls the model of CANN judged.
    """

    def __init__(self, soc: str) -> None:
        self.soc = soc
        self.judged = 0
        self._findings: dict[tuple[Any, ...], Finding] = {}
        self._unjudged: dict[str, list[int]] = {}

    @property
    def findings(self) -> list[Finding]:
        """Refusals first, and then by bytes."""
        return sorted(self._findings.values(), key=lambda f: (f.verdict != REFUSED, -f.bytes))

    @property
    def not_judged(self) -> int:
        """How many calls launch something that the model does not cover, such as arithmetic."""
        return self._unjudged_by_op().total()

    def _unjudged_by_op(self, only_rare: bool = False) -> collections.Counter[str]:
        return +collections.Counter(
            {
                name: rare + common * (not only_rare)
                for name, (common, rare) in self._unjudged.items()
            }
        )

    def tally_of(self, op: str) -> list[int]:
        """An op's calls that got no verdict: of common dtypes, and of RARE_DTYPES."""
        return self._unjudged.setdefault(op.partition(".")[0], [0, 0])

    def add(
        self,
        op: str,
        line: tuple[str, int],
        route: Route,
        cure: Route | None,
        example: torch.Tensor,
        written: int,
    ) -> None:
        """Counts a call that is off the AI Core."""
        file, number = line
        fixed = cure is not None and cure.engine == AI_CORE
        rewrite = (
            _LACKS_THE_CALL
            if family_of(self.soc) == "310B" and route.engine == REFUSED
            else _REWRITES.get(op, _OTHER_REWRITE)
        )
        if cure is not None:
            rewrite = f"with enable() it runs, on the AI CPU; for the AI Core, {rewrite}"
        shape = tuple(example.shape)
        new = Finding(
            op,
            file,
            number,
            route.engine,
            fixed,
            1,
            written,
            example.dtype,
            shape,
            route.reason,
            "" if fixed else rewrite,
        )
        key = file, number, op, route.engine
        if old := self._findings.get(key):
            shown = new if old.fixed_by_enable and not fixed else old
            new = dataclasses.replace(shown, calls=old.calls + 1, bytes=old.bytes + written)
        self._findings[key] = new

    def as_dict(self) -> dict[str, Any]:
        """The whole report, for JSON."""
        findings = [
            {**vars(f), "dtype": str(f.dtype).removeprefix("torch.")} for f in self.findings
        ]
        return {
            "soc": self.soc,
            "findings": findings,
            "judged": self.judged,
            "not_judged": self.not_judged,
            "not_judged_by_op": dict(self._unjudged_by_op().most_common()),
        }

    def _table(self) -> list[str]:
        findings = self.findings
        rows = [["verdict", "line", "op", "calls", "bytes", "example", "enable()", "why"]]
        rewrites: dict[str, int] = {}
        for f in findings[:_MOST_ROWS]:
            cure = (
                "cures"
                if f.fixed_by_enable
                else f"no [{rewrites.setdefault(f.rewrite, len(rewrites) + 1)}]"
            )
            example = f"{str(f.dtype).removeprefix('torch.')} {list(f.shape)}"
            place = f"{_short_path(f.file)}:{f.line}"
            rows.append(
                [
                    f.verdict,
                    place,
                    f.op.removeprefix("aten::"),
                    f"{f.calls:,}",
                    _size(f.bytes),
                    example,
                    cure,
                    f.reason,
                ]
            )
        more = [f"... and {len(findings) - _MOST_ROWS} more, in `findings`."] * (
            len(findings) > _MOST_ROWS
        )
        return [
            table(rows),
            *more,
            *(f"[{number}] Rewrite: {text}." for text, number in rewrites.items()),
        ]

    def __str__(self) -> str:
        lines = [f"Data movement on {self.soc} ({family_of(self.soc)}), by the model of CANN 9.0:"]
        lines += (
            self._table()
            if self._findings
            else ["No call that was judged is refused or on the AI CPU."]
        )
        lines.append(
            f"Judged {self.judged:,} calls in this thread. Not judged: {self.not_judged:,}."
        )
        unjudged = self._unjudged_by_op().items()
        if moves := collections.Counter({op: n for op, n in unjudged if _MOVES_DATA.search(op)}):
            lines.append(f"Of those, {moves.total():,} move or cast data: {_commonest(moves)}")
        if rare := self._unjudged_by_op(only_rare=True):
            lines.append(
                f"Of those, {rare.total():,} give complex or float64 results, which enable() does "
                f"not help: {_commonest(rare)}"
            )
        return "\n".join([*lines, *notes_on(self.soc)])
