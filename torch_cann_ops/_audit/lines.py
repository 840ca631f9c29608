"""The source line that a call is charged to."""

from __future__ import annotations

import collections
import functools
import itertools
import os
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import NamedTuple

import torch

from torch_cann_ops._native.load import internal

_TORCH = os.path.dirname(torch.__file__) + os.sep
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD = sysconfig.get_path("stdlib") + os.sep, "<frozen "
_LOADERS = os.path.join(_TORCH, "utils", "data", "")
_OPTIMIZERS = os.path.join(_TORCH, "optim", "")


class Place(NamedTuple):
    """The innermost line outside torch, and the innermost outside every installed package."""

    file: str
    line: int
    user_file: str
    user_line: int
    function: str = ""


# Whose a file is. An enum is too slow for a walk that every autograd node makes.
_PLUMBING, _LIBRARY, _USER = range(3)


def _is_torch_npus(file: str) -> bool:
    origin = getattr(sys.modules.get("torch_npu"), "__file__", None)
    return origin is not None and file.startswith(os.path.dirname(origin) + os.sep)


@functools.lru_cache(maxsize=4096)
def _owner_of(file: str) -> int:
    if file.startswith((_TORCH, _OURS)) or _is_torch_npus(file):
        return _PLUMBING
    if not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep)):
        return _LIBRARY
    return _PLUMBING if file.startswith(_STANDARD) else _USER


def _line_of(frame: FrameType) -> tuple[str, int]:
    return frame.f_code.co_filename, frame.f_lineno or frame.f_code.co_firstlineno


# Each place gets a number, under which the observer remembers it for an autograd node. When the
# numbers run out, the places are still kept for as many again.
_MOST_PLACES = 1 << 13
_numbers: dict[tuple[str, int, str, int], int] = {}
_places: collections.OrderedDict[int, Place] = collections.OrderedDict()
_next_number = itertools.count()
_forget_places = internal("forget_places")


def _number_of(inner: FrameType, user: FrameType) -> int:
    key = _line_of(inner) + _line_of(user)
    if (known := _numbers.get(key)) is not None:
        return known
    if len(_numbers) >= _MOST_PLACES:
        _forget_places()
        _numbers.clear()
        while len(_places) > _MOST_PLACES:
            _places.popitem(last=False)
    number = next(_next_number)
    file, user_file = (name.replace(f"{os.sep}.{os.sep}", os.sep) for name in key[::2])
    _places[number] = Place(file, key[1], user_file, key[3], inner.f_code.co_name)
    _numbers[key] = number
    return number


def present_number(forward: int) -> int:
    """The place of the present call. A gradient has `forward`, the place of its forward call.

    Python code that runs during backward, as a checkpoint's does, has lines of its own.
    """
    frame = sys._getframe(0).f_back
    inner = None
    while frame is not None:
        owner = _owner_of(frame.f_code.co_filename)
        if owner == _USER:
            return _number_of(inner or frame, frame)
        if inner is None and owner == _LIBRARY:
            inner = frame
        elif (
            inner is None and frame.f_code.co_name == "_engine_run_backward" and forward in _places
        ):
            break
        frame = frame.f_back
    return forward if inner is None else _number_of(inner, inner)


def place_of(number: int) -> Place:
    """For what `present_number` gave."""
    return _places.get(number) or Place("<unknown>", 0, "<unknown>", 0)


def is_host_work(only_waits: bool) -> bool:
    """Whether torch would do this on the host: load data, or read an optimizer's step count."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if file.startswith(_LOADERS) or (only_waits and file.startswith(_OPTIMIZERS)):
            return True
        only_waits = only_waits and _owner_of(file) == _PLUMBING
        frame = frame.f_back
    return False


def _torchs_own_frames() -> Iterator[CodeType]:
    """From the present call up to the line that made it."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _owner_of(frame.f_code.co_filename) == _PLUMBING:
        yield frame.f_code
        frame = frame.f_back


def is_printing() -> bool:
    """Whether torch is formatting a tensor. The wait for it outweighs any slow kernel there."""
    return any(code.co_filename == torch._tensor_str.__file__ for code in _torchs_own_frames())


def drops_the_indices() -> bool:
    """Whether torch keeps only the values of a pool or a dropout, though its op gives more."""
    return any(code.co_name in ("_adaptive_max_pool3d", "dropout") for code in _torchs_own_frames())
