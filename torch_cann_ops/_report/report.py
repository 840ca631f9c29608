"""What an audit found, as a value that can be merged, written and read back."""

from __future__ import annotations

import collections
import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

from torch_cann_ops._report.contents import LISTS, Contents
from torch_cann_ops._report.finding import Finding
from torch_cann_ops._report.memory import Memory
from torch_cann_ops._report.page import page_of
from torch_cann_ops._report.sarif import sarif_of
from torch_cann_ops._report.text import text_of

_STORED = *LISTS, "gone"


class Report(Contents):
    """It prints as a text that opens with the answer. While its audit is open, it keeps filling."""

    def merge(self, *others: Report) -> Report:
        """One report of all the calls. If any is of an NPU, the calls of the rest are host work."""
        reports = [self, *others]
        if chips := {report.soc for report in others} - {self.soc}:
            raise ValueError(f"merge: others must be for {self.soc}, but got one for {min(chips)}")
        on_npu = any(report.on_npu for report in reports)
        counted = [report for report in reports if report.on_npu == on_npu]
        not_judged: collections.Counter[str] = collections.Counter()
        for report in counted:
            not_judged.update(report.not_judged_by_op)
        lists: dict[str, Any] = {
            name: [f for report in counted for f in getattr(report, name)] for name in LISTS
        }
        return Report(
            self.soc,
            complete=all(report.complete for report in reports),
            why_incomplete=next(filter(None, (report.why_incomplete for report in reports)), ""),
            ignored=sum(report.ignored for report in counted),
            judged=sum(report.judged for report in counted),
            not_judged_by_op=not_judged,
            assumes=self.assumes,
            on_npu=on_npu,
            widens_on_the_cpu=any(report.widens_on_the_cpu for report in counted),
            memory=[memory for report in reports for memory in report.memory],
            dry_run=any(report.dry_run for report in reports),
            ranks=[rank for report in reports for rank in report.ranks],
            remarks=[remark for report in reports for remark in report.remarks],
            folder=self.folder,
            **lists,
        )

    def as_dict(self) -> dict[str, Any]:
        """The whole report, for JSON."""
        lists = {name: [f.as_dict() for f in getattr(self, name)] for name in _STORED}
        lists["memory"] = [*map(dataclasses.asdict, self.memory)]
        return copy.deepcopy({**vars(self), **lists, "not_judged": self.not_judged})

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Report:
        """Reads what `as_dict` gave, or `--json` wrote, in this release or any other."""
        try:
            given = {f.name: stored[f.name] for f in dataclasses.fields(cls) if f.name in stored}
            lists = {"findings": stored["findings"], **{n: given[n] for n in _STORED if n in given}}
            given |= {name: [*map(Finding.from_dict, found)] for name, found in lists.items()}
            given["memory"] = [*map(Memory.from_dict, stored.get("memory", []))]
            return cls(**given)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise ValueError(
                f"Report.from_dict: stored must be an audit's JSON, but got {stored!r:.80} "
                f"({type(error).__name__}: {error})"
            ) from error

    def as_text(self, everything: bool = False) -> str:
        """What `str` gives, or with `everything` the same with nothing folded or cut."""
        return text_of(self, everything)

    def as_html(self) -> str:
        """A page that needs no network."""
        return page_of(self, is_whole=True)

    def as_sarif(self) -> dict[str, Any]:
        """SARIF 2.1.0, for JSON."""
        return sarif_of(self)

    def __str__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return page_of(self, is_whole=False)
