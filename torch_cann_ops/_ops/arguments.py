"""The wrappers' arguments, as the lists that the dispatcher takes. Dynamo traces all of this."""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Iterable
from typing import Any

import torch
from torch.fx import Proxy

INT64_MAX = 2**63 - 1
INT64_MIN = -(2**63)
# Before this release, dynamo cannot trace torch's ways to ask about a symbol.
_ALWAYS_GUARDS = torch.__version__ < "2.8"


def shown(value: Any) -> str:
    """A wrong value, for a message."""
    if torch.compiler.is_compiling() or value is None:
        return "None" if value is None else type(value).__name__
    return f"{type(value).__name__} {reprlib.repr(value)}"


def check_tensor(name: str, x: Any) -> None:
    """Raises unless `x` is a tensor, or stands for one."""
    if not isinstance(x, torch.Tensor) and not torch.overrides.is_tensor_like(x):
        raise TypeError(f"{name}: x must be a tensor, but got {type(x).__name__}")


def as_list(values: Any) -> Any:
    """Any usual form of a list of ints, or one int, as a list or a tuple."""
    if isinstance(values, (list, tuple)):
        return values
    if isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0:
        return [values] if isinstance(values, str) else list(values)
    return [values]


def as_integer(value: Any) -> Any:
    """An int, or what stands for one while tracing. None if the value is no integer."""
    if isinstance(value, (int, torch.SymInt, Proxy)):
        return value
    if not hasattr(value, "ndim"):
        return operator.index(value) if hasattr(value, "__index__") else None
    if any(size != 1 for size in value.shape):
        return None
    if torch.jit.is_tracing() and isinstance(value, torch.Tensor):
        return None if value.is_floating_point() or value.is_complex() else value
    number = value.item()  # unlike operator.index, this can be traced
    return number if isinstance(number, (int, torch.SymInt)) else None


def holds(condition: Any) -> bool:
    """Whether a comparison of ints holds. One that only the data can settle does not."""
    if _ALWAYS_GUARDS or not torch.compiler.is_compiling():
        return True if condition else False  # noqa: SIM210  (an older dynamo cannot trace `bool`)
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    return guard_or_false(condition)


def _is_beyond(bound: Any, limit: int) -> bool:
    """Whether an int is too large. An export gets no guard, which would narrow its ranges."""
    if _ALWAYS_GUARDS:
        return (bound > limit) is True  # which a symbol's comparison never is
    if not torch.compiler.is_exporting():
        return holds(bound > limit)
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return statically_known_true(bound > limit)


def clamped(bound: Any, limit: int = INT64_MAX) -> Any:
    """Python takes any int as a bound, and the ops take int64."""
    if not isinstance(bound, int):
        return bound
    return (
        limit
        if _is_beyond(bound, limit)
        else -limit - 1
        if _is_beyond(-bound - 1, limit)
        else bound
    )


def _integers(name: str, argument: str, values: Any, or_none: bool) -> list[Any]:
    numbers = []
    for value in as_list(values):
        number = None if value is None else as_integer(value)
        if number is None and not (or_none and value is None):
            rule = "ints or None" if or_none else "ints"
            raise TypeError(f"{name}: {argument} must hold {rule}, but got {shown(value)}")
        if not or_none and isinstance(number, int) and _is_beyond(abs(number), INT64_MAX):
            raise RuntimeError(f"{name}: {argument} must name axes of the input, but got {number}")
        numbers.append(clamped(number))
    return numbers


def _edges(step: Any) -> tuple[Any, Any]:
    """The start and the end that None stands for."""
    if isinstance(step, (int, torch.SymInt)):
        return (0, INT64_MAX) if step > 0 else (-1, INT64_MIN)
    start = (step < 0) * -1  # a tracer must not see a branch
    return start, (1 + 2 * start) * INT64_MAX


def _recorded(function: Any, count: int, *arguments: Any) -> tuple[Any, ...] | None:
    """Under torch.fx a proxy may be an int or a list, so the graph makes the lists as it runs."""
    for argument in arguments:
        if isinstance(argument, Proxy):
            lists: Any = argument.tracer.create_proxy("call_function", function, arguments, {})
            return tuple(lists[position] for position in range(count))
    return None


def flip_lists(name: str, dims: Any) -> tuple[Any, ...]:
    """A flip's one list."""
    return _recorded(flip_lists, 1, name, dims) or (_integers(name, "dims", dims, False),)


def slice_lists(
    name: str, starts: Any, ends: Any, axes: Any = None, steps: Any = None
) -> tuple[Any, ...]:
    """A slice's four lists, with the defaults filled in."""
    if recorded := _recorded(slice_lists, 4, name, starts, ends, axes, steps):
        return recorded
    starts, ends = _integers(name, "starts", starts, True), _integers(name, "ends", ends, True)
    axes = list(range(len(starts))) if axes is None else _integers(name, "axes", axes, False)
    steps = _integers(name, "steps", [1] * len(starts) if steps is None else steps, True)
    steps = [1 if step is None else step for step in steps]
    # Lists of unequal length stay so, for the op to refuse.
    for side, bounds in enumerate((starts, ends)):
        for position, bound in enumerate(bounds):
            if bound is None:
                bounds[position] = _edges(steps[position])[side] if position < len(steps) else 0
    return starts, ends, axes, steps


def gradient_lists(name: str, axis_sizes: Any, *rest: Any, **named: Any) -> tuple[Any, ...]:
    """The five lists of a slice's gradient."""
    return _integers(name, "axis_sizes", axis_sizes, False), *slice_lists(name, *rest, **named)
