"""Puts our kernels and routes beneath torch's own ops."""

from __future__ import annotations

import contextlib
import os
import threading
import warnings
from collections.abc import Iterator

import torch

from torch_cann_ops._native import load  # noqa: F401  (it defines cann_internal)

_lock = threading.Lock()
_open_blocks: list[Switched] = []


class Switched(contextlib.AbstractContextManager[None]):
    """The switch has been thrown already. As a context manager, this throws it back on exit."""

    def __init__(self, on: bool) -> None:
        self._was_on = torch.ops.cann_internal.set_enabled(on)

    def __enter__(self) -> None:
        with _lock:
            _open_blocks.append(self)

    def __exit__(self, *_exception: object) -> None:
        with _lock:
            position = _open_blocks.index(self)
            del _open_blocks[position]
            if position == len(_open_blocks):
                torch.ops.cann_internal.set_enabled(self._was_on)
            else:  # another thread's block began later and goes on, so it restores the state
                _open_blocks[position]._was_on = self._was_on


def enable() -> Switched:
    """Lets torch's own data movement use our kernels, in every thread of this process.

    Results stay the same. On the CPU they come sooner; on an NPU we step in only where CANN would
    refuse the native call or run it on the AI CPU. In a ``with``, it holds until the block ends.
    """
    return Switched(True)


def disable() -> Switched:
    """Undoes `enable`. In a ``with``, it holds until the block ends."""
    return Switched(False)


def is_enabled() -> bool:
    """Whether `enable` is in force."""
    return bool(torch.ops.cann_internal.is_enabled())


def follow_the_environment() -> None:
    """Calls `enable` if TORCH_CANN_OPS_ENABLE is 1."""
    value = os.environ.get("TORCH_CANN_OPS_ENABLE", "")
    if value == "1":
        enable()
    elif value not in ("", "0"):
        warnings.warn(
            f"TORCH_CANN_OPS_ENABLE must be 0 or 1, but got {value!r}. It is off.", stacklevel=1
        )


@contextlib.contextmanager
def enabled_on_this_thread() -> Iterator[None]:
    """As `enable`, for this thread alone."""
    was_on = torch.ops.cann_internal.set_enabled_on_this_thread(True)
    try:
        yield
    finally:
        torch.ops.cann_internal.set_enabled_on_this_thread(was_on)
