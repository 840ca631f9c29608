"""Keeps an exported program from running on sizes for which it took the wrong branch.

A guard on the length of our slice, such as ``min(4, n) > 2``, is one that torch cannot turn into a
range for ``n``. Only ranges survive saving and `run_decompositions`, so we work the range out.
"""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable
from typing import Any

import torch

from torch_cann_ops._ops.table import LONGEST_STEP


def _narrow(shape_env: Any, learn: Callable[[Any], None], guard: Any) -> None:
    from torch.utils._sympy.functions import Max, Min, Mod, PythonMod
    from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

    learn(guard)
    if len(guard.free_symbols) != 1 or not guard.has(Min, Max) or guard.has(Mod, PythonMod):
        return
    (symbol,) = guard.free_symbols
    # The table was renamed in a recent torch.
    hint = (getattr(shape_env, "backed_var_to_val", None) or shape_env.var_to_val).get(symbol)
    if hint is None or not symbol.is_integer:
        return
    for sign, limit in (
        (-1, shape_env.var_to_range[symbol].lower),
        (1, shape_env.var_to_range[symbol].upper),
    ):

        def may_fail_within(distance: int, sign: int = sign) -> bool:
            sizes = ValueRanges(*sorted([int(hint), int(hint) + sign * distance]))
            return not bound_sympy(guard, {symbol: sizes}).lower

        distances = range(int(min(abs(limit - hint), LONGEST_STEP)) + 1)
        distance = bisect.bisect_left(distances, True, key=may_fail_within)
        if distance in distances and not guard.subs(symbol, hint + sign * distance):
            edge = hint + sign * (distance - 1)
            learn(symbol >= edge if sign < 0 else symbol <= edge)


def _drop_implied_assertions(shape_env: Any) -> None:
    """They would read sizes, and so keep an ONNX model from being converted to an older opset."""
    from torch.utils._sympy.functions import Max, Min
    from torch.utils._sympy.value_ranges import bound_sympy

    assertions = getattr(shape_env, "deferred_runtime_asserts", {}).get(None, [])
    assertions[:] = [
        found
        for found in assertions
        if not (found.expr.has(Min, Max) and bound_sympy(found.expr, shape_env.var_to_range).lower)
    ]


def watching_guards(kernel: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """Runs a meta kernel. In an export, we then watch the guards that follow."""
    sizes = arguments[0].shape if arguments and torch.compiler.is_exporting() else ()
    shape_env = next(
        (size.node.shape_env for size in sizes if isinstance(size, torch.SymInt)), None
    )
    # torch calls this method with each new guard. Only this export's own object is changed.
    learn = getattr(shape_env, "_maybe_guard_rel", None)
    if shape_env is not None and learn is not None and not isinstance(learn, functools.partial):
        shape_env._maybe_guard_rel = functools.partial(_narrow, shape_env, learn)
    result = kernel(*arguments, **named)
    if shape_env is not None:
        _drop_implied_assertions(shape_env)
    return result
