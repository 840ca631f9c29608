"""Takes a call through describe, lower and judge. Calls with one signature share the outcome."""

from __future__ import annotations

import dataclasses
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from torch_cann_ops._audit.describe import UndescribableError, describe, devices_of
from torch_cann_ops._audit.ledger import FOUND, JUDGED, NOT_JUDGED, REMARK, WIDENED, Entry
from torch_cann_ops._chip.answers import dtype_name
from torch_cann_ops._chip.routes import AI_CORE, UNKNOWN
from torch_cann_ops._report.finding import SYNC, Finding
from torch_cann_ops._rules.advice import advice_on
from torch_cann_ops._rules.call import Call
from torch_cann_ops._rules.handling import Handling, handling_of, op_named
from torch_cann_ops._rules.jit import compiled_as
from torch_cann_ops._rules.judge import (
    cautions_on,
    judge,
    judge_gradient,
    refusal_of_a_failed,
    why_the_host_waits,
)
from torch_cann_ops._rules.lower import Launch, lower
from torch_cann_ops._rules.ops.layouts import widens_to_float64
from torch_cann_ops._rules.record import record_of
from torch_cann_ops._rules.verdict import Verdict

# What a fault in a rule would raise. Anything else was sent to the program by another thread.
_FAULTS = (
    *(ArithmeticError, AssertionError, AttributeError, ImportError, LookupError),
    *(RuntimeError, TypeError, ValueError, Warning),
)
# Meta kernels import dynamo, which there fails while __torch_function__ is off, as in a verdict.
_DYNAMO_NEEDS_TORCH_FUNCTION = torch.__version__ < "2.10"


class Judgement(NamedTuple):
    """What a ledger adds for the call. The findings among the entries have no place yet.

    Attributes:
        narrows: Whether the result, float64 here, is float32 on an NPU.
        call: If its op is served whole, for the sake of its gradient.
        compiled_as: While jit_compile is on, what tells it from calls that are compiled apart.
    """

    entries: list[Entry]
    narrows: bool = False
    call: Call | None = None
    compiled_as: int = 0


def _finding(op: str, call: Call, verdict: Verdict) -> Finding:
    is_list = isinstance(call.first, list)
    tensors = call.inputs or call.results or [torch.empty(0, device="meta")]
    example = max(tensors, key=torch.numel) if is_list else tensors[0]
    blames_a_dtype = verdict.cause in ("dtype", "cast") and verdict.dtype
    return Finding(
        op=op,
        file="",
        line=0,
        verdict=verdict.engine,
        fixed_by_enable=verdict.cure == AI_CORE,
        calls=1,
        bytes=verdict.cost or sum(x.nbytes for x in call.results),
        dtype=example.dtype,
        shape=tuple(example.shape),
        reason=verdict.reason,
        rewrite="" if verdict.engine == SYNC else advice_on(verdict, call.family),
        rests_on=verdict.rests_on,
        cause=dtype_name(blames_a_dtype) if blames_a_dtype else verdict.cause,
    )


def _judged(op: str, on_npu: bool, call: Call, verdict: Verdict) -> Iterator[Entry]:
    yield Entry(on_npu, NOT_JUDGED if verdict.engine == UNKNOWN else JUDGED, op)
    if verdict.engine not in (AI_CORE, UNKNOWN):
        yield Entry(on_npu, FOUND, op, _finding(op, call, verdict))


def _entries(
    op: str, on_npu: bool, launch: Launch, raised: bool, compiles: bool
) -> Iterator[Entry]:
    told = [Verdict(SYNC, reason)] if (reason := why_the_host_waits(launch)) else []
    if raised and launch.call.op.namespace in ("npu", "c10d"):
        if refusal := refusal_of_a_failed(launch.call):
            yield from _judged(op, on_npu, launch.call, refusal)
    elif not raised and launch.call.op.name() != "cann_internal::synchronize":
        verdict = judge(launch)
        verdict = dataclasses.replace(verdict, cure=None) if compiles else verdict
        yield from _judged(op, on_npu, launch.call, verdict)
        told += cautions_on(launch, verdict)
    yield from (Entry(on_npu, FOUND, op, _finding(op, launch.call, each)) for each in told)


def _sparing_the_program(
    judged: Callable[[], Judgement], name: str, unjudged: list[Entry]
) -> Judgement:
    try:
        if _DYNAMO_NEEDS_TORCH_FUNCTION:
            with torch._C._EnableTorchFunction():
                importlib.import_module("torch._dynamo")
        return judged()
    except UndescribableError:
        return Judgement(unjudged)
    except RecursionError:  # the observer asks again, with more room
        raise
    except _FAULTS as error:
        remark = f"audit() could not judge a call of {name}: {error!r}"
        return Judgement([*unjudged, *(Entry(each.on_npu, REMARK, remark) for each in unjudged)])


def _shown_as(call: Call) -> str:
    return record_of(call.op).shown_as or call.op.name().partition(".")[0]


def judgement_of(
    name: str, args: Sequence[Any], results: Sequence[Any], raised: bool, **setting: Any
) -> Judgement:
    """Of a call that raised, as `.item()` does on the meta device, a sync is still kept."""
    on_npu = "npu" in devices_of(args, results)

    def judged() -> Judgement:
        call = describe(op_named(name), args, results, is_on_an_npu=on_npu, **setting)
        if compiles := on_npu and call.settings.compiles(call.family):
            call = dataclasses.replace(call, switches=0)  # enable() stays out
        whole = call if handling_of(call.op) is Handling.SERVED_WHOLE else None
        if (launch := lower(call)) is None:
            return Judgement([], call=whole)
        narrows = widens_to_float64(launch.call) and not on_npu
        entries = [*_entries(_shown_as(call), on_npu, launch, raised, compiles)]
        compiled = compiled_as(launch.call) if compiles and not raised else 0
        return Judgement(entries + [Entry(on_npu, WIDENED)] * narrows, narrows, whole, compiled)

    unjudged = [Entry(on_npu, NOT_JUDGED, name.partition(".")[0])] * (not raised)
    return _sparing_the_program(judged, name, unjudged)


def judgement_of_gradient(forward: Call | None, on_npu: bool) -> Judgement:
    """It counts as one call, named after its op."""
    op = f"{_shown_as(forward)}_backward" if forward else "a gradient"
    unjudged = [Entry(on_npu, NOT_JUDGED, op)]

    def judged() -> Judgement:
        entries = _judged(op, on_npu, forward, judge_gradient(forward)) if forward else unjudged
        return Judgement([*entries])

    return _sparing_the_program(judged, op, unjudged)
