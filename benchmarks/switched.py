"""Unedited code on the CPU, with `enable()` against without."""

from __future__ import annotations

import functools
from typing import Any

import torch

import torch_cann_ops
from benchmarks import blocks, other_blocks, programs
from benchmarks.timing import Call, Stopwatch, interleaved, wall_clock

SUITES = {
    "blocks": blocks.BLOCKS,
    "other-blocks": other_blocks.BLOCKS,
    "small-calls": other_blocks.SMALL_CALLS,
    "programs": programs.PROGRAMS,
}
SWITCHES = {"ours": torch_cann_ops.enable, "native": torch_cann_ops.disable}


def on_and_off(call: Call, rounds: int, stopwatch: Stopwatch = wall_clock) -> dict[str, Any]:
    """Times a call in both states. Throwing the switch is not timed."""
    calls = {name: functools.partial(call) for name in SWITCHES}
    switches = {calls[name]: switch for name, switch in SWITCHES.items()}

    def switched_stopwatch(timed: Any, repeats: int) -> float:
        with switches[timed]():
            return stopwatch(call, repeats)

    return dict(interleaved(calls, rounds, switched_stopwatch))


def measure(suite: str, name: str, rounds: int) -> dict[str, Any]:
    """Times one block, after checking that the switch changes nothing in its result."""
    function, make_input = SUITES[suite][name]
    x = make_input()
    with torch_cann_ops.enable():
        result = function(x)
    torch.testing.assert_close(result, function(x), rtol=0, atol=0, check_stride=True)
    return on_and_off(lambda: function(x), rounds)
