"""A self-test: every route and dtype on this machine's devices, bit for bit."""

from __future__ import annotations

import collections
import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from torch_cann_ops._chip.names import MODELLED_CANN
from torch_cann_ops._cli import info
from torch_cann_ops._cli.cases import CASES, DTYPES, matches, spares_its_neighbours
from torch_cann_ops._cli.cures import CURES, DidNotStepInError, verify

# For a dtype: whether the result is right, a remark on a right one, or None if none of ours runs.
Check = Callable[[torch.dtype], bool | str | None]

DEVICE_FILES = Path("/dev")


def devices() -> list[str]:
    """This machine's devices."""
    return [
        "cpu",
        *(f"npu:{index}" for index in range(info.npu_count())),
        *(f"cuda:{index}" for index in range(torch.cuda.device_count())),
    ]


def _in_turn(npus: list[str], dtype: torch.dtype) -> bool:
    """CANN caches a call's plan, which must not carry one device's addresses to another."""
    return all(matches(case, dtype, device) for case in CASES[:3] for device in npus * 2)


def _lines(device: str, npus: list[str]) -> Iterator[tuple[str, Check, list[torch.dtype]]]:
    for case in CASES:
        dtypes = [dtype for dtype in DTYPES if dtype.itemsize <= case.widest]
        yield case.name, functools.partial(matches, case, device=device), dtypes
    if device in npus:
        write = functools.partial(spares_its_neighbours, device=device)
        yield "write to part of a buffer", write, DTYPES
    for cure in CURES:
        if device.partition(":")[0] in cure.devices:
            yield f"enable(): {cure.name}", functools.partial(verify, cure, device=device), DTYPES
    if len(npus) > 1 and device == npus[-1]:
        yield "all NPUs in turn", functools.partial(_in_turn, npus), DTYPES


def _run_line(check: Check, dtypes: list[torch.dtype]) -> collections.Counter[str]:
    counts: collections.Counter[str] = collections.Counter()
    remarks = collections.defaultdict(list)
    for dtype in dtypes:
        try:
            answer = check(dtype)
            result, remark = ("failed", "wrong result") if answer is False else ("passed", answer)
        except DidNotStepInError:
            result, remark = "skipped", "skipped: our code did not step in"
        except NotImplementedError as error:
            result, remark = "skipped", f"skipped: this chip lacks a call: {error}"
        except RuntimeError as error:
            result, remark = "failed", str(error)
        counts[result] += remark is not None
        if isinstance(remark, str):
            remarks[remark].append(str(dtype))
    word = "FAILED" if counts["failed"] else "ok" if counts["passed"] else "nothing of ours ran"
    print("\n    ".join([word, *(f"{', '.join(of)}: {text}" for text, of in remarks.items())]))
    return counts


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
        installed = sys.modules["torch_npu"].utils.get_cann_version() or "of an unknown version"
        print(f"CANN {installed} is installed. Our model is of CANN {MODELLED_CANN}.")
    warnings.filterwarnings("ignore", message="ComplexHalf support is experimental")
    counts: collections.Counter[str] = collections.Counter()
    for device in present:
        for name, check, dtypes in _lines(device, npus):
            print(f"{device:<8}{name:<35} ", end="", flush=True)
            counts += _run_line(check, dtypes)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    if npus:
        print(f"An NPU was checked: {', '.join(npus)}, of {info.npu_status()}.")
    elif has_npu:
        print(f"No NPU was checked, though this machine has one: {' '.join(str(obstacle).split())}")
    else:
        print(f"No NPU was checked: {' '.join((obstacle or '--device names none.').split())}")
    return counts["failed"] == 0 and bool(npus) == has_npu
