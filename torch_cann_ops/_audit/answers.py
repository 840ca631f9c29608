"""Answers the questions of csrc/audit/observer.cpp, from the middle of the program's calls.

A signal's handler may raise at any point of `_count` and `_place`, and they are then called again.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import collections
import functools
import itertools
import os
import threading
from dataclasses import dataclass, field

from torch_cann_ops._audit import cautions, lines, real_npu
from torch_cann_ops._audit.eager import run_eagerly_while
from torch_cann_ops._audit.judgement import Judgement, judgement_of, judgement_of_gradient
from torch_cann_ops._audit.ledger import JUDGED, Entry, Ledger
from torch_cann_ops._chip import settings
from torch_cann_ops._chip.routes import AI_CPU, CAUTION, DIFFERS
from torch_cann_ops._native.load import SHORTCUT, internal
from torch_cann_ops._report.finding import SYNC
from torch_cann_ops._rules.handling import Handling, handling_of, op_named, reads_numbers
from torch_cann_ops._rules.record import record_of
from torch_cann_ops._tracing.import_hook import call_after

# The observer counts the fine calls itself, and shows only the first of a signature.
_ASK_AGAIN, _FINE_ON_THE_HOST, _FINE_ON_AN_NPU, _NO_CALL, _ON_THIS_STACK_ONLY = range(5)
_NOT_JUDGED_YET = 8
_FIRST_TRAIT = 8
_CIRCUMSTANCES = (
    "is_gradient",
    "inherits_layout",
    "has_pooling_indices",
    "is_autocast_by_the_cpu",
    "spans_npus",
)
_MOST_JUDGEMENTS, _MOST_ON_STACKS = 1 << 14, 1 << 12
_DEEPEST_JUDGE = 200  # frames, if torch's meta kernels import a module


@dataclass
class Watch:
    """One audit. It is open for as long as it holds its `handle`."""

    soc: str
    ledger: Ledger
    handle: object = None
    thread: int | None = None  # if it watches only one
    number: int = field(default_factory=itertools.count().__next__)
    compiled: set[int] = field(default_factory=set)
    first_compiled: lines.Place | None = None


watches: dict[int, Watch] = {}
# A key covers the chip and all else that a verdict reads, so every audit can share these.
_judgements: collections.OrderedDict[int, Judgement] = collections.OrderedDict()
# By a key and the hash of a stack, which is slow to walk. 0 is the hash of an unknown one.
_on_stacks: dict[tuple[int, int], tuple[list[Entry], lines.Place]] = {}
_shown, _forget_outcome = map(internal, ("shown", "forget_outcome"))


def _descend(frames: int) -> None:
    if frames:
        _descend(frames - 1)


def _prepare() -> int:
    """Raises RecursionError if a judge might. Gives a bit for each signal that Python handles."""
    _descend(_DEEPEST_JUDGE)
    return sum([1 << number for number in range(1, 32) if callable(_signal.getsignal(number))])


def _handling() -> int:
    try:
        op = op_named(_shown())
    except AttributeError:  # torch.ops cannot reach it, so its calls count as not judged
        return Handling.JUDGED
    record = record_of(op)
    traits = (
        *(reads_numbers(op), record.keeps_layout or op._schema.is_mutable),
        *(record.reads_result_sizes, record.gives_pooling_indices, record.takes_pooling_indices),
    )
    return handling_of(op) + sum(_FIRST_TRAIT << bit for bit, has in enumerate(traits) if has)


def _keep(key: int, judgement: Judgement) -> int:
    _judgements[key] = judgement
    if len(_judgements) > _MOST_JUDGEMENTS:
        _forget_outcome(_judgements.popitem(last=False)[0])  # or its gradient would not be judged
    return 0


def _judge(number: int, key: int, raised: int, switches: int, setting: int, bits: int) -> int:
    if (watch := watches.get(number)) is None:
        return 0
    name, args, results = _shown()
    judgement = judgement_of(
        name,
        args,
        results,
        bool(raised),
        soc=watch.soc,
        switches=switches,
        settings=settings.numbered[setting],
        **{word: bool(bits >> bit & 1) for bit, word in enumerate(_CIRCUMSTANCES)},
    )
    return _keep(key, judgement)


def _judge_gradient(key: int, forward_key: int, on_npu: int) -> int:
    forward = _judgements.get(forward_key)
    return _keep(key, judgement_of_gradient(forward.call if forward else None, bool(on_npu)))


def _matters_here(entry: Entry) -> bool:
    if (f := entry.finding) is None:
        return True
    return not (
        (not entry.on_npu and lines.is_host_work(f.verdict == SYNC))
        or (f.verdict in (AI_CPU, CAUTION) and lines.is_printing())
        or (f.verdict == DIFFERS and f.cause == "indices" and lines.drops_the_indices())
    )


def _count_compiled(watch: Watch, compiled_as: int, forward_place: int) -> None:
    if compiled_as not in watch.compiled:
        first = watch.first_compiled or lines.place_of(lines.present_number(forward_place))
        watch.first_compiled = first
        watch.compiled.add(compiled_as)
        watch.ledger.add(cautions.COMPILED, first)


def _here(judgement: Judgement, forward_place: int) -> tuple[list[Entry], lines.Place]:
    entries = list(filter(_matters_here, judgement.entries))
    is_placed = any(entry.finding for entry in entries)
    return entries, lines.place_of(lines.present_number(forward_place) if is_placed else -1)


def _count(number: int, key: int, stack: int, forward_place: int, written: int) -> int:
    if (watch := watches.get(number)) is None:
        return _ASK_AGAIN
    if (judgement := _judgements.get(key)) is None:
        return _NOT_JUDGED_YET
    if (known := _on_stacks.get((key, stack))) is None:
        known = _here(judgement, forward_place)
        if len(_on_stacks) >= _MOST_ON_STACKS:
            _on_stacks.clear()
        if stack:
            _on_stacks[key, stack] = known
    entries, place = known
    if judgement.compiled_as:
        _count_compiled(watch, judgement.compiled_as, forward_place)
    elif all(entry.kind == JUDGED for entry in entries):
        outcome = _FINE_ON_THE_HOST + bool(entries[0].on_npu) if entries else _NO_CALL
        return outcome + _ON_THIS_STACK_ONLY * (len(entries) < len(judgement.entries))
    for entry in entries:
        f = entry.finding
        is_foreseen = f is not None and (written < 0 or f.verdict == CAUTION)
        watch.ledger.add(
            entry, place, f.bytes if f and is_foreseen else written >> judgement.narrows
        )
    return _ASK_AGAIN


def _is_auditing() -> bool:
    return any(watch.handle for watch in list(watches.values()))


def _tell_of_a_compiled_function() -> None:
    for watch in list(watches.values()):
        if watch.thread in (None, threading.get_ident()):
            watch.ledger.add(cautions.RAN_EAGERLY, lines.place_of(lines.present_number(-1)))


def _introduce() -> None:
    answerers = _prepare, _handling, lines.present_number, _judge, _judge_gradient, _count
    hasher = SHORTCUT.stack_hasher() if SHORTCUT else 0
    internal("set_answerers")([*map(id, answerers)], hasher, threading.main_thread().ident)


@functools.cache
def start() -> None:
    """For the first audit."""
    _introduce()
    os.register_at_fork(after_in_child=_introduce)  # the main thread may be another there
    run_eagerly_while(_is_auditing, _tell_of_a_compiled_function)
    call_after("torch_npu", real_npu.follow)
