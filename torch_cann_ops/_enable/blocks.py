"""The settings that are in force, in the order in which they were made. The last one counts.

A block takes its own setting out when it ends, and so needs no saved state, which another thread
could have made stale.
"""

from __future__ import annotations

import itertools
import os
import threading
import warnings
import weakref
from dataclasses import dataclass

from torch_cann_ops._enable.setting import Setting
from torch_cann_ops._native.load import internal


@dataclass(eq=False)
class Entry:
    """Once its `owner` has gone, no ``with`` can end it."""

    setting: Setting
    owner: weakref.ref[object]
    thread: threading.Thread | None = None
    is_block: bool = False


_set_switch = internal("set_switch")
_entries: list[Entry] = []
_lock = threading.RLock()


def _apply() -> list[str]:
    on, exclude, devices, forced = _entries[-1].setting if _entries else Setting(False)
    return list(_set_switch(on, exclude, "cpu" in devices, "npu" in devices, forced))


def _end_other_threads_blocks() -> None:
    """A forked child lacks the threads that would end them."""
    _lock.release()
    for entry in list(_entries):
        if entry.is_block and entry.thread is not threading.current_thread():
            remove(entry)


os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_end_other_threads_blocks
)


def add(entry: Entry, instead_of: Entry | None = None) -> None:
    """Puts a setting in force."""
    with _lock:
        if instead_of in _entries:
            _entries.remove(instead_of)
        for earlier, later in list(itertools.pairwise(_entries)):
            if not earlier.owner() and not later.owner():
                _entries.remove(earlier)
        entry.thread = threading.current_thread()
        _entries.append(entry)
        left_alone = _apply()
    if left_alone:
        warnings.warn(
            f"torch_cann_ops.enable() leaves {', '.join(left_alone)} alone: another kernel is "
            "registered at the BackendSelect key.",
            stacklevel=1,
        )


def remove(entry: Entry) -> None:
    """Ends a setting, and the plain calls that its thread has made since."""
    with _lock:
        if entry in _entries:
            position = _entries.index(entry)
            _entries[position:] = [
                later
                for later in _entries[position + 1 :]
                if later.is_block or later.thread is not entry.thread
            ]
            _apply()
