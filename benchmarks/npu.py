"""Our ops on an NPU, beside native ones. On the stand-in, only what means something there."""

from __future__ import annotations

import contextlib
import time
from typing import Any

import torch
import torch_npu

from benchmarks.cpu import training_calls
from benchmarks.other_blocks import SMALL_CALLS
from benchmarks.switched import SWITCHES, on_and_off
from benchmarks.timing import Call, interleaved
from benchmarks.workloads import Workload
from tests import fake_cann
from torch_cann_ops._cli.cures import Cure, inputs

npu = torch_npu.npu

_CURE_ROWS = 4096


def _device_seconds(call: Call, repeats: int) -> float:
    start, end = npu.Event(enable_timing=True), npu.Event(enable_timing=True)
    start.record()
    for _ in range(repeats):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000


def _host_seconds(call: Call, repeats: int) -> float:
    """The time to make the calls, without waiting for them."""
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    seconds = time.perf_counter() - start
    npu.synchronize()
    return seconds


def _peak_bytes(call: Call) -> int:
    npu.reset_peak_memory_stats()
    before = npu.memory_allocated()
    call()
    return int(npu.max_memory_allocated() - before)


def _stand_in_counts(call: Call) -> dict[str, int]:
    with fake_cann.launches() as seen:
        call()
    return {"launches": len(seen)}


def measure(workload: Workload, rounds: int, backward: bool) -> dict[str, Any]:
    """Device time, host time and peak memory; on the stand-in, host time and counts."""
    x = workload.make_input("npu")
    ours, native = workload.ours(), workload.native()
    if not torch.equal(ours(x).cpu(), native(x.cpu())):
        raise AssertionError(f"ours gives a wrong result on {workload.name}")
    calls: dict[str, Call] = {"ours": lambda: ours(x), "native": lambda: native(x)}
    if backward:
        calls = training_calls(workload, "npu")
    if fake_cann.ACTIVE:
        with fake_cann.kernels_skipped():
            host = interleaved(calls, rounds, _host_seconds)
            return {name: {**host[name], **_stand_in_counts(call)} for name, call in calls.items()}
    host = interleaved(calls, rounds, _host_seconds)
    device = interleaved(calls, rounds, _device_seconds)
    return {
        name: {**device[name], "host_us": host[name]["median_us"], "peak_bytes": _peak_bytes(call)}
        for name, call in calls.items()
    }


def measure_cure(cure: Cure, rounds: int) -> dict[str, Any]:
    """Native code with `enable()` against without; alone, where CANN refuses the native call."""
    call = cure.on(*inputs(cure.dtype, "npu", _CURE_ROWS))
    stopwatch = _host_seconds if fake_cann.ACTIVE else _device_seconds

    with fake_cann.kernels_skipped() if fake_cann.ACTIVE else contextlib.nullcontext():
        try:
            call()
        except RuntimeError:
            with SWITCHES["ours"]():
                return dict(interleaved({"ours": call}, rounds, stopwatch))
        return on_and_off(call, rounds, stopwatch)


def measure_small_call(name: str, rounds: int) -> dict[str, Any]:
    """Host time of a call that `enable()` passes on to torch_npu."""
    function, make_input = SMALL_CALLS[name]
    x = make_input().to("npu")
    with fake_cann.kernels_skipped() if fake_cann.ACTIVE else contextlib.nullcontext():
        return on_and_off(lambda: function(x), rounds, _host_seconds)
