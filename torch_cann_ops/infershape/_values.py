"""What is known of a graph's values, and torch's own shape inference for them.

Each value has a sample, for one choice of the unknown sizes. To see which of a node's sizes are
known, the node runs again with symbols in their place. As in CANN, nothing but -1 passes from one
node to the next, so what one op assumes of a size cannot fix it for the others.
"""

from __future__ import annotations

import contextlib
import itertools
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import ConstantSource
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.fx.node import map_aggregate

from torch_cann_ops.infershape._context import TensorInfo
from torch_cann_ops.infershape._shapes import UNKNOWN, is_unknown_rank, shape_of, unknown_rank

SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)
NUMBERS = (int, float, *SYMBOLS)


@dataclass(eq=False)
class Tensor:
    """One tensor. Nodes that give the same tensor, as in-place ops do, share this object."""

    info: TensorInfo
    sample: torch.Tensor | None


@dataclass(frozen=True)
class Scalar:
    """A number that is not constant."""

    sample: Any = None


def leaves(value: Any) -> list[Any]:
    """Everything inside nested lists, tuples, dicts and slices."""
    found: list[Any] = []
    map_aggregate(value, found.append)
    return found


def fake_mode() -> FakeTensorMode:
    """In which a module's real weights are only read."""
    return FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv())


def _hint(size: Any, otherwise: int) -> int:
    hint = size.node.hint if isinstance(size, torch.SymInt) else size
    return otherwise if hint is None else int(hint)


def with_sample(info: TensorInfo, example: Any, mode: FakeTensorMode) -> Tensor:
    """Unknown sizes are the example's, since those are likeliest to suit the graph."""
    if is_unknown_rank(info.shape):
        return Tensor(info, None)
    usual = 224 if info.shape.count(UNKNOWN) <= 4 else 12
    fits = isinstance(example, torch.Tensor) and example.dim() == len(info.shape)
    hints = [_hint(size, usual) for size in example.shape] if fits else [usual] * len(info.shape)
    with mode:
        sizes = [hint if size == UNKNOWN else size for size, hint in zip(info.shape, hints)]
        return Tensor(info, torch.empty(sizes, dtype=info.dtype))


def _run_with(function: Callable[..., Any], arguments: Any, unknown: Callable[[int], Any]) -> Any:
    """Runs on new tensors, in which `unknown(hint)` stands for each unknown size."""

    def rebuilt(value: Any) -> Any:
        if isinstance(value, Scalar):
            is_int = type(value.sample) in (int, torch.SymInt)
            return unknown(_hint(value.sample, 2)) if is_int else value.sample
        if not isinstance(value, Tensor) or value.sample is None:
            return value
        pairs = zip(value.info.shape, value.sample.shape)
        sizes = [unknown(_hint(hint, 2)) if size == UNKNOWN else size for size, hint in pairs]
        return torch.empty(sizes, dtype=value.sample.dtype)

    return function(*map_aggregate(arguments, rebuilt))


def _run_with_symbols(function: Callable[..., Any], arguments: Any, least: int) -> Any:
    mode = fake_mode()
    shape_env: Any = mode.shape_env
    numbers = itertools.count()

    def symbol(hint: int) -> Any:
        """A new one each time: the op's own guards find out which must be equal."""
        hint = least if 0 <= hint < least else hint
        source = ConstantSource(f"size{next(numbers)}")
        create = shape_env.create_symbol if hint >= 0 else shape_env.create_unspecified_symbol
        expression = create(hint, source, DimDynamic.DYNAMIC)
        return shape_env.create_symintnode(expression, hint=hint, source=source)

    with mode, enable_python_dispatcher():
        return _run_with(function, arguments, symbol)


def _other_runs(function: Callable[..., Any], arguments: Any) -> list[Any]:
    """The result with symbols; with unknown sizes of 1, where a clamp shows; and with them doubled,
    in case the op has fixed a symbol to its present value.
    """
    try:
        # torch takes 0 and 1 for constants.
        runs = [_run_with_symbols(function, arguments, least=2)]
    except (RuntimeError, ValueError, IndexError):
        runs = [_run_with_symbols(function, arguments, least=0)]
    for size in (lambda _hint: 1, lambda hint: 2 * hint):
        with (
            contextlib.suppress(RuntimeError, ValueError, IndexError, ArithmeticError),
            fake_mode(),
        ):
            runs.append(_run_with(function, arguments, size))
    return runs


def _merged(sample: Any, others: list[Any]) -> Any:
    """A size or number is known if every run agrees on it."""
    if isinstance(sample, torch.Tensor):
        shapes = [shape_of(x) for x in (sample, *others)]
        if len(set(map(len, shapes))) > 1:
            return Tensor(TensorInfo(unknown_rank(), sample.dtype), None)
        # An empty slice of an unknown axis is empty for some sizes only.
        shape = tuple(
            sizes[0] if len(set(sizes)) == 1 and (sizes[0] or not others) else UNKNOWN
            for sizes in zip(*shapes)
        )
        return Tensor(TensorInfo(shape, sample.dtype), sample)
    if not isinstance(sample, NUMBERS):
        return sample
    varies = any(isinstance(x, SYMBOLS) or x != sample for x in (sample, *others))
    return Scalar(sample) if varies else sample


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """torch logs a traceback for each op that refuses its sizes, and here that is expected."""
    logger = logging.getLogger(FakeTensorMode.__module__)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


@_quietly()
def infer(
    function: Callable[[Any, Any], Any], arguments: Any, mode: FakeTensorMode, exactly: bool
) -> Any:
    """What `function(args, kwargs)` gives. Without `exactly`, only the samples are of use."""
    given = [leaf for leaf in leaves(arguments) if isinstance(leaf, (Tensor, Scalar))]
    if any(value.sample is None for value in given):
        raise ValueError("an input is unknown")
    varies = any(isinstance(value, Scalar) or UNKNOWN in value.info.shape for value in given)
    # These come first, since an in-place op changes the samples.
    runs = [*map(leaves, _other_runs(function, arguments))] if exactly and varies else []
    with mode:
        result = function(
            *map_aggregate(arguments, lambda x: x.sample if isinstance(x, (Tensor, Scalar)) else x)
        )
    samples = leaves(result)
    if any(len(run) != len(samples) for run in runs):
        if not all(isinstance(sample, torch.Tensor) for sample in samples):
            raise ValueError("the number of results depends on a size")
        # As for split: any piece may be the last, and so the short one.
        runs = [[piece] * len(samples) for run in runs for piece in (run[0], run[-1])]
    others = iter(zip(samples, *runs))
    merged = map_aggregate(result, lambda sample: _merged(sample, list(next(others)[1:])))
    return type(result)(merged) if hasattr(result, "n_fields") else merged  # torch's named tuples
