"""The source line that a call is charged to."""

from __future__ import annotations

import array
import os
import sys
from types import CodeType, FrameType

import torch

Line = tuple[str, int]

_FOLDERS = tuple(
    os.path.dirname(file) + os.sep for file in (torch.__file__, os.path.dirname(__file__))
)
# How many autograd nodes back the forward lines are kept. It bounds the memory.
_NODES = 1 << 17


# Working out a line number is slow, so a place keeps the instruction until a finding needs it.
_Place = tuple[CodeType, int]


def _innermost(stop_at_the_engine: bool) -> _Place | None:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        code = frame.f_code
        if not code.co_filename.startswith(_FOLDERS):
            return code, frame.f_lasti
        if stop_at_the_engine and code.co_name == "_engine_run_backward":
            break
        frame = frame.f_back
    return None


def _line_at(code: CodeType, instruction: int) -> Line:
    found = (line for first, end, line in code.co_lines() if first <= instruction < end)
    return code.co_filename, next(found, None) or code.co_firstlineno


class Lines:
    """Remembers the place that made each autograd node, by the node's sequence number."""

    def __init__(self) -> None:
        self._numbers = array.array("q", [-1]) * _NODES
        self._instructions = array.array("q", [0]) * _NODES
        self._codes: list[CodeType | None] = [None] * _NODES
        self.next_number = torch.autograd._get_sequence_nr()

    def note_node(self, upcoming: int, writes_to_a_view: bool) -> None:
        """Autograd has just made a node for the present op, and will number its next `upcoming`."""
        code, instruction = self._place() or (None, 0)
        # After a write to a view, autograd makes two more nodes, for the base and for the view.
        self.next_number = upcoming + 2 * writes_to_a_view
        for number in range(upcoming - 1, self.next_number):
            slot = number % _NODES
            self._numbers[slot], self._codes[slot], self._instructions[slot] = (
                number,
                code,
                instruction,
            )

    def _place(self) -> _Place | None:
        node = torch._C._current_autograd_node()
        place = _innermost(node is not None)
        if place is not None or node is None:
            return place
        number = node._sequence_nr()
        slot = number % _NODES
        if self._numbers[slot] == number and (code := self._codes[slot]):
            return code, self._instructions[slot]
        return _innermost(stop_at_the_engine=False)

    def current(self) -> Line:
        """The innermost line outside torch and this package; for a gradient, its forward line.

        Python code that runs during backward, as a checkpoint's does, has lines of its own.
        """
        place = self._place()
        return _line_at(*place) if place else ("<unknown>", 0)
