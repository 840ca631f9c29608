"""Opens and closes audits."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import threading
from collections.abc import Callable, Generator
from typing import Any

import torch

from torch_cann_ops import _dry_run
from torch_cann_ops._audit import answers, clock, memory
from torch_cann_ops._audit.block import closed_with_its_block
from torch_cann_ops._audit.ledger import JUDGED, Entry, Ledger, report_of
from torch_cann_ops._chip import settings
from torch_cann_ops._chip.names import resolve_soc
from torch_cann_ops._native.load import internal
from torch_cann_ops._pretend import is_pretending
from torch_cann_ops._report import ignore as ignoring
from torch_cann_ops._report.contents import UNWATCHED
from torch_cann_ops._report.report import Report

_WORK_SECONDS = 0.5  # less than a child that imports torch takes
_open_watch, _fine_calls = map(internal, ("open_watch", "fine_calls"))


def open_watch(
    watch: answers.Watch, all_threads: bool, skips_the_host: bool, counts: int = 0
) -> None:
    """`counts` is the address at which the fine calls are counted, if any."""
    answers.start()
    memory.begin()
    clock.start(watch.ledger.clock)
    settings.remember({})  # the environment may have changed
    watch.thread = None if all_threads else threading.get_ident()
    answers.watches[watch.number] = watch
    watch.handle = _open_watch(watch.number, watch.soc, all_threads, skips_the_host, counts)


def _rank() -> int:
    return (
        torch.distributed.get_rank()
        if is_pretending() and torch.distributed.is_initialized()
        else 0
    )


class _Filling(Report):
    """Whatever report the ledger gives at the moment. After its audit, it becomes that."""

    def __init__(self, watch: answers.Watch, present: Callable[[], Report]) -> None:
        object.__setattr__(self, "_source", (watch, present))

    def __getattribute__(self, name: str) -> Any:
        watch, present = object.__getattribute__(self, "_source")
        report = present()
        if not watch.handle:
            object.__setattr__(self, "__dict__", vars(report))
            object.__setattr__(self, "__class__", Report)
        return getattr(report, name)

    def __setattr__(self, name: str, value: object) -> None:
        vars(self)[name] = value


@closed_with_its_block
def audit(soc: str | None = None, ignore: ignoring.Patterns | None = None) -> Generator[Report]:
    """Watches the block run, and reports what a chip would refuse, run slowly, or wait for.

    If any call is on an NPU, those on the host are left out. Otherwise every tensor is taken to be
    on the NPU. Compiled functions run eagerly. Other threads are watched only on a pretend NPU.

    Args:
        soc: The chip, as for `explain`.
        ignore: Ops, such as ``"cumsum"``, and globs of ``file:line``, such as ``"model.py:12"`` or
            ``"transformers/*"``. Their findings are only counted.
    """
    blank, patterns = Report(resolve_soc(soc), on_npu=is_pretending()), ignoring.checked(ignore)
    with contextlib.suppress(FileNotFoundError):
        blank.folder = os.getcwd()
    watch = answers.Watch(blank.soc, Ledger())
    final_counts: list[int] = []
    ran_out = False
    earlier_children = os.times().children_user

    def present() -> Report:
        on_host, on_npu = final_counts or _fine_calls(watch.number)
        fine = [(Entry(False, JUDGED), on_host, 0), (Entry(True, JUDGED), on_npu, 0)]
        found = watch.ledger.lines()
        report = report_of(
            blank, [*fine, *(memory.with_uncaught_overflows(found) if ran_out else found)]
        )
        if not final_counts:
            report.memory = memory.present(_rank())
        return dataclasses.replace(report, ignore=patterns) if patterns else report

    try:
        open_watch(watch, all_threads=blank.on_npu, skips_the_host=blank.on_npu)
        try:
            yield _Filling(watch, present)
        except BaseException as error:
            ran_out = isinstance(error, torch.OutOfMemoryError)
            blank.complete = isinstance(error, SystemExit) and not error.code
            raise
        finally:
            if os.times().children_user > earlier_children + _WORK_SECONDS:
                blank.remarks.append(UNWATCHED)
            blank.memory, blank.dry_run = memory.present(_rank()), bool(_dry_run.least_hollow)
            final_counts += _fine_calls(watch.number)
    finally:
        watch.handle = None  # one instruction, which no signal can come between
        answers.watches.pop(watch.number, None)
        clock.stop(watch.ledger.clock)
