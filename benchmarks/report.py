"""Results as text and as a chart."""

from __future__ import annotations

import statistics
from pathlib import Path
from typing import Any

# workload -> contender -> figures
Results = dict[str, dict[str, dict[str, Any]]]


def _ratio(row: dict[str, dict[str, Any]], contender: str) -> float:
    return float(row[contender]["median_us"] / row["ours"]["median_us"])


def line(name: str, row: dict[str, dict[str, Any]]) -> str:
    """One workload: our median, then each other's time as a multiple of ours."""
    cells = []
    for contender, figures in row.items():
        time = f"{_ratio(row, contender):5.2f}x"
        if contender == "ours":
            time = f"{figures['median_us']:10.2f} us"
        extras = "".join(
            f" {key}={value:.0f}"
            for key, value in figures.items()
            if key not in ("median_us", "spread")
        )
        cells.append(f"{contender} {time} ±{figures['spread']:<4.0%}{extras}")
    return f"{name:<32}" + "  ".join(cells)


def _ratios(results: Results) -> dict[str, list[float]]:
    contenders = dict.fromkeys(name for row in results.values() for name in row if name != "ours")
    return {
        name: [_ratio(row, name) for row in results.values() if name in row] for name in contenders
    }


def geometric_means(results: Results) -> dict[str, float]:
    """Each contender's time over ours, across the workloads that it ran."""
    return {name: statistics.geometric_mean(ratios) for name, ratios in _ratios(results).items()}


def medians(results: Results) -> dict[str, float]:
    """As `geometric_means`, for the middle workload."""
    return {name: statistics.median(ratios) for name, ratios in _ratios(results).items()}


def draw(results: Results, title: str, path: Path) -> None:
    """Each contender's speed over native's, by workload."""
    from matplotlib.figure import Figure

    names = sorted(results, key=lambda name: _ratio(results[name], "native"))
    figure = Figure(figsize=(8, 1.6 + 0.24 * len(names)), layout="constrained")
    axes = figure.subplots()
    speedups = [_ratio(results[name], "native") for name in names]
    axes.barh(names, [speedup - 1 for speedup in speedups], left=1, color="#9ecae1", label="ours")
    others = [name for name in geometric_means(results) if name != "native"]
    for contender, marker in zip(others, "|x+."):
        ran = [name for name in names if contender in results[name]]
        speeds = [
            _ratio(results[name], "native") / _ratio(results[name], contender) for name in ran
        ]
        axes.scatter(speeds, ran, marker=marker, label=contender, zorder=2)
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set(title=title, xlabel="speed relative to native torch (higher is better)")
    axes.margins(y=0.01)
    figure.legend(loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=100)
