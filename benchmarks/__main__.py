"""Times our ops beside native ones, interleaved in one run."""

from __future__ import annotations

import argparse
import json
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from benchmarks import compiled, cpu, engines, report, sweep, switched, workloads, wrappers
from benchmarks.timing import interleaved
from torch_cann_ops._cli.cures import CURES

_OTHER_SUITES: dict[str, Mapping[str, Any]] = {
    **switched.SUITES,
    "wrappers": wrappers.PAIRS,
    "compiled": compiled.BLOCKS,
    "cures": {cure.name: cure for cure in CURES if "npu" in cure.devices},
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "npu"], default="cpu")
    add("--suite", choices=[*workloads.SUITES, *_OTHER_SUITES], default="models")
    add(
        "--engines",
        metavar="SOC",
        help="time nothing, and count calls off the AI Core on this chip",
    )
    add("--sweep", type=int, metavar="N", help="time N random calls, and list those that lose")
    add("--filter", default="", help="only the workloads whose name holds this text")
    add("--threads", type=int, default=1)
    add("--rounds", type=int, default=21, help="samples of each contender")
    add("--backward", action="store_true", help="time forward plus backward")
    add("--scale", type=int, default=1, help="make each workload this many times as large")
    add("--rivals", nargs="*", choices=cpu.RIVALS, default=cpu.RIVALS, help="by default all")
    add("--json", type=Path, help="write the results to this file")
    add("--chart", type=Path, help="draw the results in this image file")
    return parser


def _measure(name: str, suite: Mapping[str, Any], options: argparse.Namespace) -> dict[str, Any]:
    if options.suite == "compiled":
        return compiled.measure(name, options.rounds, options.backward)
    if options.suite == "small-calls" and options.device == "npu":
        from benchmarks import npu

        return npu.measure_small_call(name, options.rounds)
    if options.suite in switched.SUITES:
        return switched.measure(options.suite, name, options.rounds)
    if options.suite == "wrappers":
        return wrappers.measure(name, options.rounds)
    if options.suite == "cures":
        from benchmarks import npu

        return npu.measure_cure(suite[name], options.rounds)
    workload = suite[name].scaled(options.scale) if options.scale > 1 else suite[name]
    if options.device == "npu":
        from benchmarks import npu

        return npu.measure(workload, options.rounds, options.backward)
    if options.backward:
        return dict(interleaved(cpu.training_calls(workload, "cpu"), options.rounds))
    return cpu.forward(workload, options.rounds, options.rivals)


def _title(options: argparse.Namespace) -> str:
    if options.device == "cpu":
        kernels = torch.ops.cann_internal.instruction_set()
        return f"CPU ({platform.machine()}, {kernels}), threads: {options.threads}"
    from benchmarks import npu

    if npu.fake_cann.ACTIVE:
        return "Stand-in for CANN, not an NPU: host time per call"
    return f"{npu.npu.get_device_name()}: device time"


def main() -> None:
    """Runs the command line."""
    parser = _parser()
    options = parser.parse_args()
    if options.rounds < 2 or options.threads < 1 or options.scale < 1:
        parser.error("--rounds must be at least 2, and --threads and --scale at least 1")
    torch.set_num_threads(options.threads)
    if options.sweep:
        print(_title(options))
        sweep.run(options.sweep, options.filter)
        return
    only_device = {"cures": "npu", "small-calls": options.device}.get(options.suite, "cpu")
    suite: Mapping[str, Any]
    if options.suite in workloads.SUITES:
        suite = {workload.name: workload for workload in workloads.load(options.suite)}
    elif options.device != only_device or options.engines:
        parser.error(f"--suite {options.suite} needs --device {only_device}, and no --engines")
    else:
        suite = _OTHER_SUITES[options.suite]
    if options.device == "npu" and not hasattr(torch, "npu"):
        parser.error("--device npu needs torch_npu: see `python -m torch_cann_ops info`")
    names = [name for name in suite if options.filter in name]
    if not names:
        parser.error(f"--filter {options.filter!r} matches none of: {', '.join(suite)}")

    if options.engines:
        print(engines.table([suite[name] for name in names], options.engines))
        return

    title = f"{_title(options)}, torch {torch.__version__}"
    print(f"{title}\nOthers' times are multiples of ours; ± is the interquartile range.")
    results: report.Results = {}
    for number, name in enumerate(names, 1):
        if row := _measure(name, suite, options):
            results[name] = row
            print(f"[{number:2}/{len(names)}] {report.line(name, row)}", flush=True)
    means = report.geometric_means(results)
    print("Geometric mean: " + ", ".join(f"{name} {mean:.2f}x" for name, mean in means.items()))
    medians = report.medians(results)
    print("Median: " + ", ".join(f"{name} {median:.2f}x" for name, median in medians.items()))
    if options.json:
        record = {"title": title, "results": results, "geometric_means": means, "medians": medians}
        options.json.write_text(json.dumps(record, indent=1) + "\n")
    if options.chart:
        report.draw(results, title, options.chart)


if __name__ == "__main__":
    main()
