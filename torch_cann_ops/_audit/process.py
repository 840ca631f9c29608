"""Watches this whole process, if the audit command started it or one of its ancestors."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import multiprocessing
import os
import sys
import threading
import time
from typing import Any, NoReturn

import torch
from torch.utils.data._utils.worker import _worker_loop

from torch_cann_ops._audit import answers, memory, steps
from torch_cann_ops._audit.journal import Header, Journal
from torch_cann_ops._audit.ledger import Ledger
from torch_cann_ops._audit.watch import open_watch
from torch_cann_ops._native.load import internal
from torch_cann_ops._pretend import allocator, pretend_npu
from torch_cann_ops._pretend.patches import wrap
from torch_cann_ops._tracing.import_hook import call_after

# The command sets these. startup/sitecustomize.py has the names too, as it can import nothing.
FOLDER, SOC, PRETEND, TORCH, MEMORY, STEPS, ALONE = (
    f"TORCH_CANN_OPS_AUDIT_{name}"
    for name in ("FOLDER", "SOC", "PRETEND", "TORCH", "MEMORY", "STEPS", "ALONE")
)


class _Process:
    def __init__(self) -> None:
        self._folder, self._soc = os.environ[FOLDER], os.environ[SOC]
        self._skips_the_host = PRETEND in os.environ
        self._watch = answers.Watch(self._soc, Ledger())
        self._journal: Journal | None = None
        self._next_keeping = 0.0
        given = os.environ.get("RANK", "")
        self._header = Header(rank=int(given) if given.isdecimal() else -1)

    def begin(self) -> None:
        """With a journal of its own, as a forked child needs too."""
        rank = self._header.rank
        self._watch, self._header = answers.Watch(self._soc, Ledger()), Header(rank=rank)
        internal("note_the_ending_at")(0)
        with contextlib.suppress(OSError):  # a child may outlive the command
            self._journal = journal = Journal(self._folder, rank)
            self._header = journal.header
            self._watch.ledger = Ledger(journal.new_counts, self._header.clock)
            self._open()
            internal("note_the_ending_at")(ctypes.addressof(self._header) + Header.status.offset)
        present = multiprocessing.current_process()
        self._header.may_be_stopped = present.daemon or hasattr(present, "_inheriting")

    def _open(self) -> None:
        open_watch(self._watch, True, self._skips_the_host, ctypes.addressof(self._header))

    def keep_the_peaks(self, at_once: bool = False) -> None:
        """For the command to read, should this process be killed."""
        if time.monotonic() < self._next_keeping and not at_once:
            return
        self._next_keeping = time.monotonic() + 1
        if self._journal and PRETEND in os.environ and allocator.unseen("is_initialized")():
            self._journal.keep(memory.present(max(self._header.rank, 0)))

    def note_its_end(self, status: int) -> None:
        self.keep_the_peaks(at_once=True)
        self._header.has_ended, self._header.status = True, status

    def end(self) -> None:
        self.note_its_end(hasattr(sys, "last_value"))
        self._watch.handle = None

    def learn_how_it_ends(self) -> None:
        """None of torch's or Python's hooks tells of these."""
        usual_exit, usual_hook = os._exit, threading.excepthook

        @functools.wraps(usual_exit)
        def leave(status: int) -> NoReturn:
            self.note_its_end(status)
            usual_exit(status)

        def on_a_threads_error(details: threading.ExceptHookArgs) -> None:
            self._header.missed_calls |= not issubclass(details.exc_type, SystemExit)
            usual_hook(details)

        os._exit, threading.excepthook = leave, on_a_threads_error
        for module in ("multiprocessing.process", "multiprocess.process"):
            call_after(module, functools.partial(self._learn_of_workers, module))

    def learn_its_rank(self) -> None:
        """For one that no launcher told, as under `spawn`."""

        def on_a_new_group(update: Any, group: Any) -> None:
            update(group)
            self._header.rank = self._header.rank if group is None else group.rank()

        def on_meeting(meet: Any, url: str, rank: int = -1, *rest: Any, **named: Any) -> Any:
            self._header.rank = self._header.rank if rank < 0 else rank  # it may wait for ever
            return meet(url, rank, *rest, **named)

        if torch.distributed.is_available():
            wrap(torch.distributed.distributed_c10d, "rendezvous", on_meeting)
            wrap(torch.distributed.distributed_c10d, "_update_default_pg", on_a_new_group)

    def _learn_of_workers(self, module: str) -> None:
        base = sys.modules[module].BaseProcess
        usual_bootstrap = base._bootstrap

        def bootstrap(process: Any, *arguments: Any, **named: Any) -> Any:
            self._header.may_be_stopped = process.daemon
            if getattr(process, "_target", None) is _worker_loop and self._watch.handle:
                self._skips_the_host = True
                self._open()
            return usual_bootstrap(process, *arguments, **named)

        base._bootstrap = bootstrap


def follow() -> None:
    """For the end of the package's import."""
    if FOLDER not in os.environ:
        return
    if PRETEND in os.environ:
        gibibytes = float(os.environ[MEMORY]) if MEMORY in os.environ else None
        pretend_npu(os.environ[SOC], memory=gibibytes)
    if ALONE in os.environ:
        from torch_cann_ops._dry_run import lone_rank

        lone_rank.start()
    process = _Process()
    allocator.after_a_pass.append(process.keep_the_peaks)
    memory.after_an_overflow.append(functools.partial(process.keep_the_peaks, at_once=True))
    process.begin()
    if STEPS in os.environ:  # its hook comes last, so that the others see the last step too
        is_shown = ALONE in os.environ or os.environ.get("RANK", "0") == "0"
        steps.end_after(int(os.environ[STEPS]), is_shown)
    process.learn_how_it_ends()
    process.learn_its_rank()
    os.register_at_fork(after_in_child=process.begin)
    # The program's own hooks run before the one that sitecustomize.py registered.
    if startup := sys.modules.get("_torch_cann_ops_startup"):
        startup.at_the_end.append(process.end)
    else:
        atexit.register(process.end)
