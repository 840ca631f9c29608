"""Unedited code on the CPU, with `enable()` against without."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import torch

import torch_cann_ops
from benchmarks import blocks, more_blocks, other_blocks, programs
from benchmarks.timing import SAMPLE_SECONDS, Call, Stopwatch, interleaved, wall_clock

SUITES = {
    "blocks": blocks.BLOCKS,
    "more-blocks": more_blocks.BLOCKS,
    "other-blocks": other_blocks.BLOCKS,
    "small-calls": other_blocks.SMALL_CALLS,
    "programs": programs.PROGRAMS,
}
SWITCHES = {"ours": torch_cann_ops.enable, "native": torch_cann_ops.disable}


def on_and_off(
    call: Call,
    rounds: int,
    stopwatch: Stopwatch = wall_clock,
    sample_seconds: float = SAMPLE_SECONDS,
    rivals: Mapping[str, Call] | None = None,
) -> dict[str, Any]:
    """Times a call in both states, beside any rivals. Throwing the switch is not timed."""
    calls: dict[str, Call] = {name: functools.partial(call) for name in SWITCHES}
    switches = {calls[name]: switch for name, switch in SWITCHES.items()}

    def switched_stopwatch(timed: Any, repeats: int) -> float:
        with switches.get(timed, torch_cann_ops.disable)():
            return stopwatch(timed, repeats)

    return dict(
        interleaved({**calls, **(rivals or {})}, rounds, switched_stopwatch, sample_seconds)
    )


def measure(suite: str, name: str, rounds: int) -> dict[str, Any]:
    """Times one block, after checking that the switch changes nothing in its result."""
    function, make_input = SUITES[suite][name]
    x = make_input()
    with torch_cann_ops.enable():
        result = function(x)
    torch.testing.assert_close(result, function(x), rtol=0, atol=0, check_stride=True)
    rivals = more_blocks.rivals(name, x, result) if suite == "more-blocks" else {}
    return on_and_off(lambda: function(x), rounds, rivals=rivals)
