"""What a report says, and in which order. Its text and its page both follow this."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torch_cann_ops._chip.names import family_of, notes_on
from torch_cann_ops._chip.routes import AI_CPU, CAUTION, DIFFERS, HOST, REFUSED
from torch_cann_ops._cli.text import printable
from torch_cann_ops._report import memory, words
from torch_cann_ops._report.contents import Contents
from torch_cann_ops._report.finding import (
    EACH_PASS,
    EACH_STEP,
    JIT_COMPILE,
    MEMORY,
    ONCE,
    STEPS,
    SYNC,
    Finding,
)
from torch_cann_ops._report.words import count, lines

_HEADINGS = {
    REFUSED: "Refused, so the program stops here",
    DIFFERS: "Runs, but the result differs from the CPU's",
    HOST: "Copied to the host, run on its CPU, and copied back",
    SYNC: "The host waits for the device",
    AI_CPU: "On the AI CPU, which is far slower than the AI Core",
    CAUTION: "Cautions",
}
_ROUNDS = {EACH_STEP: "In each step", EACH_PASS: "In each pass of the model, as for a token,"}


class Section(NamedTuple):
    """The entries of one verdict, with the costliest first."""

    verdict: str
    heading: str
    found: list[Finding]


class Outline(NamedTuple):
    """`grave` is never folded, and `once` is unless everything is asked for."""

    grave: list[Section]
    costly: list[Section]
    once: list[Section]


def _sections(found: Sequence[Finding], verdicts: Sequence[str], when: str = "") -> list[Section]:
    ordered = sorted(found, key=lambda f: bool(f.rounds and not f.calls_each))
    groups = ((verdict, [f for f in ordered if f.verdict == verdict]) for verdict in verdicts)
    return [Section(verdict, _HEADINGS[verdict] + when, some) for verdict, some in groups if some]


def outline_of(report: Contents) -> Outline:
    """What recurs comes first. There an idle device usually costs more than the AI CPU."""
    slow = [*report.findings, *report.syncs]
    cautions = [f for f in report.cautions if f.cause != JIT_COMPILE]
    costly = [
        *_sections([f for f in slow if f.rounds], [HOST, SYNC, AI_CPU], ", again and again"),
        *_sections([f for f in slow if not f.recurs], [HOST, AI_CPU, SYNC]),
        *_sections(cautions, [CAUTION]),
    ]
    once = _sections([f for f in slow if f.recurs == ONCE], [HOST, AI_CPU, SYNC], ", only once")
    grave = _sections([*slow, *cautions], [REFUSED, DIFFERS])
    return Outline(grave, costly, once)


def is_common(f: Finding) -> bool:
    """Whether it is a difference that touches nearly every model."""
    return f.cause == "precision"


def _answer(report: Contents) -> str:
    chip, findings = f"On {printable(report.soc)} ({family_of(report.soc)})", report.findings
    if not (findings or report.judged or report.not_judged):
        return f"{chip}, nothing can be said: no call was seen{' on the NPU' * report.on_npu}."
    if not findings:
        among = f" among the calls judged, but {report.not_judged:,} could not be"
        return f"{chip}, no line will fail and none is slow{among * bool(report.not_judged)}."
    refusals = [f for f in findings if f.verdict == REFUSED]
    failing = lines(refusals)
    slow = lines(findings) - failing
    once = slow - lines(f for f in findings if f.recurs != ONCE)
    cured_failing = failing - lines(f for f in refusals if not f.fixed_by_enable)
    cured_slow = slow - lines(f for f in findings if not f.fixed_by_enable)
    kinds = [(cured_failing, failing, "failing"), (cured_slow, slow, "slow")]
    cures = " and ".join(f"{len(cured):,} of the {word}" for cured, some, word in kinds if some)
    only_once = f", {len(once):,} of them only once" * bool(once)
    return (
        f"{chip}, {count(len(failing), 'line')} will fail and {len(slow):,} "
        f"{'is' if len(slow) == 1 else 'are'} slow{only_once}. enable() cures {cures}."
    )


def _differences(report: Contents) -> str:
    number = len(lines(f for f in report.cautions if f.verdict == DIFFERS and not is_common(f)))
    verb = "gives" if number == 1 else "give"
    return f" {count(number, 'line')} {verb} another result than the CPU's." * bool(number)


def _each_round(report: Contents) -> Iterator[str]:
    for recurs, opening in _ROUNDS.items():
        rates: collections.Counter[str] = collections.Counter()
        for f in (*report.findings, *report.syncs):
            rates[f.verdict] += f.calls_each * (f.recurs == recurs)
        said = {
            HOST: f"runs {count(rates[HOST], 'call')} on the host",
            SYNC: f"waits for the device {count(rates[SYNC], 'time')}",
            AI_CPU: f"runs {count(rates[AI_CPU], 'call')} on the AI CPU",
        }
        if told := [text for verdict, text in said.items() if rates[verdict]]:
            yield f"{opening} it {' and '.join(told)}."


def opening_of(report: Contents) -> Iterator[str]:
    """Whether it is incomplete, what is refused, whether it fits, jit_compile, and the rest."""
    if not report.complete:
        why = printable(report.why_incomplete) or "the program ended with an error"
        yield f"Incomplete: {why}, so there may be more to find."
    yield _answer(report) + _differences(report)
    if report.memory:
        is_refused = any(f.cause == MEMORY for f in report.findings)
        is_whole = report.complete and all(f.cause != STEPS for f in report.cautions)
        yield memory.answer_on(report.memory, is_whole, is_refused)
    if calls := sum(f.calls for f in report.cautions if f.cause == JIT_COMPILE):
        yield (
            f"jit_compile is on, so {count(calls, 'distinct call')} would each be compiled first, "
            "which can take minutes in all, and enable() cures nothing meanwhile. To turn it off: "
            "torch.npu.set_compile_mode(jit_compile=False)"
        )
    yield from _each_round(report)
    if report.baseline:
        known = [f.in_baseline for f in (*report.findings, *report.cautions)]
        yield (
            f"Against {printable(report.baseline)}: {known.count(False):,} new, "
            f"{known.count(True):,} known and {len(report.gone):,} gone."
        )
    if report.dry_run:
        yield "This was a dry run: large tensors held no values, and small ones got invented ones."


def memory_advice_of(report: Contents) -> list[str]:
    """For the fullest device."""
    has_plain_attention = any(f.cause == "attention" for f in report.cautions)
    return [*memory.advice_on(memory.fullest(report.memory), has_plain_attention)]


def footer_of(report: Contents, everything: bool) -> Iterator[str]:
    """What was looked at, and what the verdicts rest on."""
    where = " on the NPU" * report.on_npu + f", in {words.ranks(report.ranks)}" * bool(report.ranks)
    ops = words.commonest(collections.Counter(report.not_judged_by_op), None if everything else 6)
    yield (
        f"Judged {count(report.judged, 'call')}{where}. "
        f"Not judged: {report.not_judged:,}{f' ({ops})' * bool(ops)}."
        + f" Ignored: {count(report.ignored, 'finding')}."
        * bool(report.ignored)
    )
    if report.widens_on_the_cpu and any(f.cause == "float64" for f in report.findings):
        yield (
            "On an NPU, .double() gives float32, so some float64 findings may not occur there. "
            "--pretend-npu follows that rule."
        )
    if not report.on_npu and any(f.in_child for f in report.findings):
        yield (
            "A line that ran only in a child process leaves the status alone, since children often "
            "prepare data on the host. --pretend-npu tells whether they do."
        )
    yield from map(printable, report.remarks)
    cann, torch_npu = report.assumes["cann"].removesuffix(".0"), report.assumes["torch_npu"]
    yield f"Verdicts rest on the planning code of CANN {cann}, which was run. Its kernels were not."
    yield f"They assume torch_npu {torch_npu}, with jit_compile and private formats off."
    yield from notes_on(report.soc)
