"""A self-test: every route and dtype on this machine's devices, bit for bit."""

from __future__ import annotations

import collections
import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from torch_cann_ops import _switch
from torch_cann_ops._chips import family_of
from torch_cann_ops._cli import info
from torch_cann_ops._cli.cases import CASES, DTYPES, matches
from torch_cann_ops._cli.cures import CURES, Cure

# A line's name, and for each dtype whether the result is right.
Line = tuple[str, dict[torch.dtype, Callable[[], bool]]]

DEVICE_FILES = Path("/dev")


def devices() -> list[str]:
    """This machine's devices."""
    return [
        "cpu",
        *(f"npu:{index}" for index in range(info.npu_count())),
        *(f"cuda:{index}" for index in range(torch.cuda.device_count())),
    ]


def _is_cured(cure: Cure, device: str) -> bool:
    if device != "cpu" and family_of(torch.npu.get_device_name()) == "310B":  # type: ignore[attr-defined]
        raise NotImplementedError
    inputs = cure.inputs()
    with _switch.disable():
        expected = cure.run(*inputs).contiguous()
    with _switch.enable():
        result = cure.run(*(x.to(device) for x in inputs))
    return result.shape == expected.shape and torch.equal(
        *(x.flatten().view(torch.uint8).cpu() for x in (result, expected))
    )


def _in_turn(npus: list[str], dtype: torch.dtype) -> bool:
    """CANN caches a call's plan, which must not carry one device's addresses to another."""
    return all(matches(case, dtype, device) for case in CASES[:3] for device in npus * 2)


def _lines(device: str, npus: list[str]) -> Iterator[Line]:
    for case in CASES:
        dtypes = [dtype for dtype in DTYPES if dtype.itemsize <= case.widest]
        yield (
            case.name,
            {dtype: functools.partial(matches, case, dtype, device) for dtype in dtypes},
        )
    for cure in [] if device.startswith("cuda") else CURES:
        yield f"enable(): {cure.name}", {cure.dtype: functools.partial(_is_cured, cure, device)}
    if len(npus) > 1 and device == npus[-1]:
        yield (
            "all NPUs in turn",
            {dtype: functools.partial(_in_turn, npus, dtype) for dtype in DTYPES},
        )


def _run_line(checks: dict[torch.dtype, Callable[[], bool]]) -> collections.Counter[str]:
    problems = []
    for dtype, is_right in checks.items():
        try:
            if not is_right():
                problems.append(f"{dtype}: wrong result")
        except NotImplementedError:
            print("skipped: this chip lacks a call")
            return collections.Counter(skipped=len(checks))
        except RuntimeError as error:
            problems.append(f"{dtype}: {error}")
    print("\n    ".join(["FAILED", *problems]) if problems else "ok")
    return collections.Counter(passed=len(checks) - len(problems), failed=len(problems))


def run(chosen: list[str] | None) -> bool:
    """Prints a line for each device and case as it goes, for all devices unless some are chosen.

    Returns whether everything matched, and no NPU was left out that should have been checked.
    """
    obstacle = info.why_no_npu()
    present = chosen or devices()
    npus = [device for device in present if device.startswith("npu")]
    has_npu = bool(npus) or (not chosen and any(DEVICE_FILES.glob("davinci[0-9]*")))
    if obstacle:
        present, npus = [device for device in present if device not in npus], []
    if npus:
        # The 910 and 310P start in a mode in which torch_npu allocates no complex tensor.
        sys.modules["torch_npu"].npu.set_compile_mode(jit_compile=False)
    warnings.filterwarnings("ignore", message="ComplexHalf support is experimental")
    counts: collections.Counter[str] = collections.Counter()
    for device in present:
        for name, checks in _lines(device, npus):
            print(f"{device:<8}{name:<36}", end="", flush=True)
            counts += _run_line(checks)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    if npus:
        print(f"An NPU was checked: {', '.join(npus)}, of {info.npu_status()}.")
    elif has_npu:
        print(f"No NPU was checked, though this machine has one: {' '.join(str(obstacle).split())}")
    else:
        print(f"No NPU was checked: {' '.join((obstacle or '--device names none.').split())}")
    return counts["failed"] == 0 and bool(npus) == has_npu
