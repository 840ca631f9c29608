"""The fields of a report. Its text and its JSON are functions of these."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field

from torch_cann_ops._chip.names import MODELLED_CANN, MODELLED_TORCH_NPU
from torch_cann_ops._report import ignore as ignoring
from torch_cann_ops._report.finding import Finding, combined
from torch_cann_ops._report.memory import Memory

LISTS = "findings", "syncs", "cautions"
UNWATCHED = "Other processes ran meanwhile, and were not watched."


@dataclass
class Contents:
    """Each list has one entry for each source line, op and verdict, whatever it was given.

    Attributes:
        soc: The chip's full name.
        ignore: As for `audit`. The findings that match are dropped, and counted.
        complete: False if the audited code ended early, and so did not make all its calls.
        why_incomplete: How, if that is known.
        findings: Refusals, then host fallbacks, then the AI CPU; each by calls, and then by bytes.
        syncs: The calls that make the host wait for the device, with the busiest first.
        cautions: What a careful colleague would mention. Results that differ come first.
        assumes: The releases of torch_npu and CANN that the verdicts are for.
        ignored: How many entries of the three lists `ignore` left out.
        judged: How many calls got a verdict.
        not_judged_by_op: The calls that launch something that no rule can tell.
        on_npu: Whether only the calls on an NPU count, real or pretend. If not, all are taken to
            be on one.
        widens_on_the_cpu: Whether `.double()` gave float64, as it would not on an NPU.
        memory: For each pretend device that was used, its peak.
        dry_run: Whether values were invented.
        ranks: Those of the job, if it has any.
        remarks: What a reader should know of the run as a whole.
        baseline: The name of the report that this one was held against, if any.
        gone: That one's findings and cautions which this one lacks.
        folder: The working folder, below which the text shortens a path.
    """

    soc: str
    ignore: InitVar[Sequence[str]] = ()
    _: KW_ONLY
    complete: bool = True
    why_incomplete: str = ""
    findings: list[Finding] = field(default_factory=list)
    syncs: list[Finding] = field(default_factory=list)
    cautions: list[Finding] = field(default_factory=list)
    assumes: dict[str, str] = field(
        default_factory={"torch_npu": MODELLED_TORCH_NPU, "cann": MODELLED_CANN}.copy
    )
    ignored: int = 0
    judged: int = 0
    not_judged_by_op: dict[str, int] = field(default_factory=dict)
    on_npu: bool = False
    widens_on_the_cpu: bool = False
    memory: list[Memory] = field(default_factory=list)
    dry_run: bool = False
    ranks: list[int] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    baseline: str = ""
    gone: list[Finding] = field(default_factory=list)
    folder: str = ""

    def __post_init__(self, ignore: Sequence[str]) -> None:
        for name in LISTS:
            found = combined(getattr(self, name))
            kept = [f for f in found if not any(ignoring.matches(glob, f) for glob in ignore)]
            setattr(self, name, kept)
            self.ignored += len(found) - len(kept)
        self.not_judged_by_op = dict(collections.Counter(self.not_judged_by_op).most_common())
        self.ranks = sorted(set(self.ranks))
        self.remarks = list(dict.fromkeys(self.remarks))

    @property
    def not_judged(self) -> int:
        """How many calls `not_judged_by_op` holds."""
        return sum(self.not_judged_by_op.values())
