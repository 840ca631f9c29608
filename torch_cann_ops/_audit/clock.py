"""Counts a program's optimizer steps and its calls of a model, to tell which findings recur."""

from __future__ import annotations

import collections
import functools
import re
import sys
import weakref
from collections.abc import MutableSequence, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.modules import module as modules
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.weak import WeakIdKeyDictionary

from torch_cann_ops._report.finding import EACH_PASS, EACH_STEP, ONCE, SOME_PASSES, SOME_STEPS

# A ledger's counts for one entry: its calls, its bytes, and a tally by steps and one by passes.
CALLS, BYTES, _BY_STEP, _BY_PASS, COUNTS = 0, 1, 2, 8, 14
# A clock's own numbers. A step is numbered by those that were done before it.
_DONE, _BEGUN = range(2)
_HOOK = -1  # torch numbers its own from 0
_passes_awaited = 0


class _Tally(NamedTuple):
    """Of the steps or passes that had a call. Number 0 holds the setting up."""

    rounds: int
    first: int
    last: int
    in_the_last: int  # calls
    fewest: int  # in an earlier one but 0
    in_a_row: int  # how many came right after another

    def with_a_call_in(self, number: int) -> tuple[int, ...]:
        rounds, first, last, in_the_last, fewest, in_a_row = self
        if not rounds:
            return 1, number, number, 1, 0, 0
        if number == last:
            return rounds, first, last, in_the_last + 1, fewest, in_a_row
        return (
            rounds + 1,
            first,
            number,
            1,
            self.fewest_with_the_last(),
            in_a_row + (number == last + 1),
        )

    def fewest_with_the_last(self) -> int:
        return min(self.fewest or self.in_the_last, self.in_the_last) if self.last else self.fewest


def _tally(counts: Sequence[int], start: int) -> _Tally:
    return _Tally(*counts[start : start + len(_Tally._fields)])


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
        rounds = self.numbers[_DONE], self.numbers[_BEGUN] * self._is_in_a_pass
        for start, number in zip((_BY_STEP, _BY_PASS), rounds):
            counts[start : start + len(_Tally._fields)] = _tally(counts, start).with_a_call_in(
                number
            )
        _await_passes(2)  # the second shows whether the first lacked the call

    def end_a_step(self, optimizer: Any) -> None:
        if self._steps.add(optimizer) > self.numbers[_DONE]:
            self.numbers[_DONE] += 1
        self._is_in_a_pass = False

    def begin_a_pass(self) -> None:
        self.numbers[_BEGUN] += 1
        self._is_in_a_pass = True


def _recurrence(counts: Sequence[int], steps: int) -> tuple[str, int, int]:
    """It gives the fewest calls, since an evaluation adds its own to some steps."""
    by_step, by_pass = _tally(counts, _BY_STEP), _tally(counts, _BY_PASS)
    # Setting up lies before the end of the first step, and saving after the last.
    between = by_step.rounds - (by_step.first == 0) - (by_step.last == steps)
    if between == steps - 1 > 0:
        fewest = by_step.fewest if by_step.last == steps else by_step.fewest_with_the_last()
        return EACH_STEP, by_step.rounds, fewest
    if between > 0 and by_step.rounds > 1:
        return SOME_STEPS, by_step.rounds, 0
    if 2 * by_pass.in_a_row >= by_pass.rounds > 1:
        return EACH_PASS, by_pass.rounds, by_pass.fewest_with_the_last()
    return (SOME_PASSES, by_pass.rounds, 0) if by_pass.rounds > 1 else ("", 0, 0)


def recurrences(
    entries: Sequence[Sequence[int]], numbers: Sequence[int]
) -> list[tuple[str, int, int]]:
    """Each entry's `recurs`, `rounds` and `calls_each`. What is in a run's only pass may recur."""
    found = [_recurrence(counts, numbers[_DONE]) for counts in entries]
    has_a_loop = numbers[_DONE] > 1 or any(each[0] == EACH_PASS for each in found)

    def is_once(by_pass: _Tally) -> bool:
        return bool(by_pass.rounds) and (has_a_loop or (any(numbers) and not by_pass.last))

    return [
        (ONCE, 0, 0) if not each[0] and is_once(_tally(counts, _BY_PASS)) else each
        for counts, each in zip(entries, found)
    ]


_running: weakref.WeakSet[Clock] = weakref.WeakSet()


def _await_passes(count: int) -> None:
    """A hook slows every module, so it is there only for a while after each finding."""
    global _passes_awaited
    _passes_awaited = count
    modules._global_forward_pre_hooks[_HOOK] = _before_a_module


def _before_a_module(*_arguments: Any) -> None:
    global _passes_awaited
    if torch.compiler.is_compiling() or torch._C._current_graph_task_id() >= 0:
        return
    frame, depth = sys._getframe(1), 0
    while frame.f_back is not None and depth < 2:
        depth += frame.f_code.co_name == "_call_impl"
        frame = frame.f_back
    if depth < 2 or not _running:
        _passes_awaited -= 1
        if _passes_awaited <= 0 or not _running:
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
    _await_passes(1)


def stop(clock: Clock) -> None:
    """If a signal skips this, the next module's call clears up."""
    _running.discard(clock)
    if not _running:
        modules._global_forward_pre_hooks.pop(_HOOK, None)
