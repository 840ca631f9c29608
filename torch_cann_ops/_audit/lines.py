"""The source line that a call is charged to."""

from __future__ import annotations

import array
import functools
import os
import sys
from types import FrameType

import torch

from torch_cann_ops._assignment import assign

Line = tuple[str, int]

_FOLDERS = tuple(
    os.path.dirname(file) + os.sep for file in (torch.__file__, os.path.dirname(__file__))
)
# How many autograd nodes back the forward lines are kept. It bounds the memory.
_NODES = 1 << 17


@functools.lru_cache(maxsize=4096)
def _is_internal(file: str) -> bool:
    return file.startswith(_FOLDERS)


def _innermost(stop_at_the_engine: bool) -> Line | None:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        code = frame.f_code
        if not _is_internal(code.co_filename):
            return code.co_filename, frame.f_lineno
        if stop_at_the_engine and code.co_name == "_engine_run_backward":
            break
        frame = frame.f_back
    return None


def is_inside_an_assignment_to_sliced() -> bool:
    """That takes our routes whether or not enable() is on."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and _is_internal(frame.f_code.co_filename):
        if frame.f_code is assign.__code__:
            return True
        frame = frame.f_back
    return False


class Lines:
    """Remembers the line that made each autograd node, by the node's sequence number."""

    def __init__(self) -> None:
        self._numbers = array.array("q", [-1]) * _NODES
        self._lines: list[Line | None] = [None] * _NODES
        self._shared: dict[Line | None, Line | None] = {}
        self._next = torch.autograd._get_sequence_nr()

    def note_forward(self, writes_to_a_view: bool) -> None:
        """Called for every op. Autograd has just made its node, if it gets one."""
        upcoming = torch.autograd._get_sequence_nr()
        if upcoming <= self._next:
            return
        line = self.current()
        line = self._shared.setdefault(line, line)
        # After a write to a view, autograd makes two more nodes, for the base and for the view.
        self._next = upcoming + 2 * writes_to_a_view
        for number in range(upcoming - 1, self._next):
            self._numbers[number % _NODES], self._lines[number % _NODES] = number, line

    def current(self) -> Line | None:
        """The innermost line outside torch and this package; for a gradient, its forward line.

        Python code that runs during backward, as a checkpoint's does, has lines of its own.
        """
        node = torch._C._current_autograd_node()
        line = _innermost(stop_at_the_engine=node is not None)
        if line is not None or node is None:
            return line
        number = node._sequence_nr()
        is_known = self._numbers[number % _NODES] == number
        return self._lines[number % _NODES] if is_known else _innermost(stop_at_the_engine=False)
