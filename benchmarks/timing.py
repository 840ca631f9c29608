"""Times several calls in turn, so that a change in the machine's speed reaches them all."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypedDict

Call = Callable[[], object]
Stopwatch = Callable[[Call, int], float]

SAMPLE_SECONDS = 0.004


class Timing(TypedDict):
    """Microseconds a call. The spread is the interquartile range over the median."""

    median_us: float
    spread: float


def wall_clock(call: Call, repeats: int) -> float:
    """Seconds for `repeats` calls."""
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return time.perf_counter() - start


def interleaved(
    calls: Mapping[str, Call],
    rounds: int,
    stopwatch: Stopwatch = wall_clock,
    sample_seconds: float = SAMPLE_SECONDS,
) -> dict[str, Timing]:
    """Takes one sample of each call in every round, in shuffled order."""
    repeats = {}
    for name, call in calls.items():
        stopwatch(call, 2)
        repeats[name] = max(1, min(500, round(sample_seconds / (stopwatch(call, 2) / 2))))
    samples: dict[str, list[float]] = {name: [] for name in calls}
    shuffler = random.Random(0)
    for _ in range(rounds):
        for name in shuffler.sample(list(calls), len(calls)):
            stopwatch(calls[name], 1)  # so that it does not pay for the caches of the one before
            samples[name].append(stopwatch(calls[name], repeats[name]) / repeats[name] * 1e6)
    timings = {}
    for name, values in samples.items():
        low, median, high = statistics.quantiles(values, n=4)
        timings[name] = Timing(median_us=median, spread=(high - low) / median)
    return timings
