"""The wrappers' arguments, as the lists that the dispatcher takes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


def as_list(values: Any) -> Any:
    """Any usual form of a list of ints, or one int, as the dispatcher takes it."""
    if isinstance(values, (list, tuple)):
        return values
    if isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0:
        return list(values)
    return [values]


def flip_lists(dims: Any) -> tuple[Any]:
    """A flip's one list."""
    return (as_list(dims),)


def slice_lists(
    starts: Any, ends: Any, axes: Any = None, steps: Any = None
) -> tuple[Any, Any, Any, Any]:
    """A slice's four lists, with the defaults filled in."""
    starts = as_list(starts)
    return (
        starts,
        as_list(ends),
        list(range(len(starts))) if axes is None else as_list(axes),
        [1] * len(starts) if steps is None else as_list(steps),
    )
