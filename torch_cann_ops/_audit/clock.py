"""Counts a program's optimizer steps and its calls of a model, to tell which findings recur."""

from __future__ import annotations

import collections
import functools
import re
import sys
import weakref
from collections.abc import MutableSequence, Sequence
from typing import Any

import torch
from torch.nn.modules import module as modules
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.weak import WeakIdKeyDictionary

from torch_cann_ops._report.finding import EACH_PASS, EACH_STEP, ONCE, SOME_STEPS

# A ledger's counts for one entry. A step is numbered by those that were done before it.
CALLS, BYTES, _STEPS, _FIRST_STEP, _LAST_STEP, _PASSES, _LAST_PASS = range(7)
COUNTS = 8
# A clock's own numbers.
_DONE, _BEGUN = range(2)
_HOOK = -1  # torch numbers its own from 0


class StepCounter:
    """An iteration may step several optimizers, or as in ZeRO, one for several sets of weights."""

    def __init__(self) -> None:
        self._counts = WeakIdKeyDictionary()

    def add(self, optimizer: Any) -> int:
        """Gives how often it has now stepped for its present weights."""
        own = self._counts.setdefault(optimizer, collections.Counter())
        own[weights := id(next(iter(optimizer.param_groups[0]["params"]), None))] += 1
        return int(own[weights])

    def all(self) -> list[int]:
        """For each optimizer and set."""
        return [count for own in self._counts.values() for count in own.values()]


class Clock:
    """One audit's. `numbers` is the memory for the steps that were done and the passes begun."""

    def __init__(self, numbers: MutableSequence[int] | None = None) -> None:
        self.numbers = numbers or [0, 0]
        self._steps, self._is_in_a_pass = StepCounter(), False

    def note(self, counts: MutableSequence[int]) -> None:
        """For a call that is about to be counted."""
        step, number = self.numbers[_DONE], self.numbers[_BEGUN]
        if not counts[_STEPS]:
            counts[_FIRST_STEP] = step
        if not counts[_STEPS] or counts[_LAST_STEP] != step:
            counts[_STEPS], counts[_LAST_STEP] = counts[_STEPS] + 1, step
        if self._is_in_a_pass and counts[_LAST_PASS] != number:
            counts[_PASSES], counts[_LAST_PASS] = counts[_PASSES] + 1, number
        _await_a_pass()

    def end_a_step(self, optimizer: Any) -> None:
        if self._steps.add(optimizer) > self.numbers[_DONE]:
            self.numbers[_DONE] += 1
        self._is_in_a_pass = False

    def begin_a_pass(self) -> None:
        self.numbers[_BEGUN] += 1
        self._is_in_a_pass = True


def _recurrence(counts: Sequence[int], steps: int) -> tuple[str, int]:
    # Setting up lies before the end of the first step, and saving after the last.
    between = counts[_STEPS] - (counts[_FIRST_STEP] == 0) - (counts[_LAST_STEP] == steps)
    if steps > 1 and between == steps - 1:
        return EACH_STEP, counts[_STEPS]
    if steps > 1 and counts[_STEPS] > 1:
        return SOME_STEPS, counts[_STEPS]
    return (EACH_PASS, counts[_PASSES]) if counts[_PASSES] > 1 else ("", 0)


def recurrences(entries: Sequence[Sequence[int]], numbers: Sequence[int]) -> list[tuple[str, int]]:
    """Each entry's `recurs` and `rounds`. What lies in a run's only pass may well recur."""
    found = [_recurrence(counts, numbers[_DONE]) for counts in entries]
    has_a_loop = numbers[_DONE] > 1 or any(recurs for recurs, _ in found)
    return [
        (ONCE, 0)
        if counts[_STEPS] and not recurs and (has_a_loop or (any(numbers) and not counts[_PASSES]))
        else (recurs, rounds)
        for counts, (recurs, rounds) in zip(entries, found)
    ]


_running: weakref.WeakSet[Clock] = weakref.WeakSet()


def _await_a_pass() -> None:
    """A hook slows every module, so it is there only from a finding to the next pass."""
    modules._global_forward_pre_hooks[_HOOK] = _before_a_module


def _before_a_module(*_arguments: Any) -> None:
    if torch.compiler.is_compiling() or torch._C._current_graph_task_id() >= 0:
        return
    frame, depth = sys._getframe(1), 0
    while frame.f_back is not None and depth < 2:
        depth += frame.f_code.co_name == "_call_impl"
        frame = frame.f_back
    if depth < 2 or not _running:
        modules._global_forward_pre_hooks.pop(_HOOK, None)
        for clock in [*_running]:
            clock.begin_a_pass()


def _after_a_step(optimizer: Any, *_arguments: Any) -> None:
    for clock in [*_running]:
        clock.end_a_step(optimizer)


@functools.cache
def _follow_torch() -> None:
    register_optimizer_step_post_hook(_after_a_step)
    # Or a compiled module would warn of ours.
    vars(modules)["_has_any_global_hook"] = _has_another_hook


def _has_another_hook() -> bool:
    names = [name for name in vars(modules) if re.fullmatch(r"_global_\w+ward_(pre_)?hooks", name)]
    tables = [getattr(modules, name) for name in names]
    return any(key != _HOOK for table in tables for key in table)


def start(clock: Clock) -> None:
    """For an audit that opens."""
    _follow_torch()
    _running.add(clock)
    _await_a_pass()


def stop(clock: Clock) -> None:
    """If a signal skips this, the next module's call clears up."""
    _running.discard(clock)
    if not _running:
        modules._global_forward_pre_hooks.pop(_HOOK, None)
