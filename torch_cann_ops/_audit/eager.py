"""A compiled function makes no calls that an audit could see, so it runs eagerly meanwhile."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

import torch

_lock = threading.Lock()
_stance = contextlib.ExitStack()
_audits = 0


@contextlib.contextmanager
def running_eagerly() -> Iterator[None]:
    """The stance is the whole process's, so the first audit sets it and the last restores it."""
    global _audits
    with _lock:
        if _audits == 0:
            _stance.enter_context(torch.compiler.set_stance("force_eager"))
        _audits += 1
    try:
        yield
    finally:
        with _lock:
            _audits -= 1
            if _audits == 0:
                _stance.close()
