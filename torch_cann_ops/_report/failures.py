"""What in a report fails a CI."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from torch_cann_ops._chip.routes import AI_CPU, CAUTIONS, HOST, REFUSED
from torch_cann_ops._report.contents import Contents
from torch_cann_ops._report.words import count

NOT_JUDGED = "not-judged"
# For each word of --fail-on, its verdicts and what such an entry is called.
_KINDS = {
    "refused": ([REFUSED], "refusal"),
    "host": ([HOST], "host fallback"),
    "ai-cpu": ([AI_CPU], "AI CPU finding"),
    "caution": (CAUTIONS, "caution"),
}
WORDS = *_KINDS, NOT_JUDGED


def words_in(text: str) -> list[str]:
    """For a list with commas. "AI CPU" and "cautions" do too."""
    known = {word.replace("-", ""): word for word in WORDS}
    given = [re.sub(r"[-_ ]", "", word.lower()).removesuffix("s") for word in text.split(",")]
    if not known.keys() >= {*given}:
        raise ValueError(f"fail-on must be some of {', '.join(WORDS)}, but got {text!r}")
    return [known[word] for word in given]


def failures_of(
    report: Contents, words: Collection[str], known_ops: Collection[str]
) -> Iterator[str]:
    """Refusals always count. `known_ops` are those that a baseline left unjudged too."""
    entries = [*report.findings, *report.cautions]
    counted = [f for f in entries if not f.in_baseline and (report.on_npu or not f.in_child)]
    for word, (verdicts, noun) in _KINDS.items():
        if (number := sum(f.verdict in verdicts for f in counted)) and word in ("refused", *words):
            yield count(number, "new " * bool(report.baseline) + noun)
    if NOT_JUDGED in words:
        if number := sum(n for op, n in report.not_judged_by_op.items() if op not in known_ops):
            yield f"{count(number, 'call')} not judged"
        if not report.judged + report.not_judged:
            yield "a run that never reached the NPU"
        if not report.complete:
            yield "an incomplete report"
