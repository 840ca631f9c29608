"""Sees each op below autograd, and has it judged."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload
from torch.autograd import _get_sequence_nr
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _pop_mode,
    _push_mode,
    is_traceable_wrapper_subclass_type,
)

from torch_cann_ops._audit.calls import Handling, Judge, handling_of
from torch_cann_ops._audit.eager import running_eagerly
from torch_cann_ops._audit.lines import Lines
from torch_cann_ops._audit.report import RARE_DTYPES, Report
from torch_cann_ops._chip.names import resolve_soc
from torch_cann_ops._chip.routes import AI_CORE, UNKNOWN

_LAZY_KEYS = (DispatchKey.Conjugate, DispatchKey.Negative, DispatchKey.ZeroTensor)
_set_excluded = torch._C._dispatch_tls_set_dispatch_key_excluded


class _Watch(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report = report
        self._lines = Lines()
        # By the op's id, which is quicker to hash than the op. The entry keeps the op alive.
        self._known: dict[int, tuple[Any, Handling, list[int], Any]] = {}
        self._built: Any = None  # the op that torch is building from the present one

    # torch's own pair also saves and restores flags of the whole process, which goes wrong where
    # the blocks of two threads overlap.
    def __enter__(self) -> None:
        _push_mode(self)

    def __exit__(self, *_exception: object) -> None:
        _pop_mode()

    def _meet(self, op: Any) -> tuple[Any, Handling, list[int], Any]:
        call = op._op if type(op) is OpOverload else op
        entry = self._known[id(op)] = op, handling_of(op), self._report.tally_of(op.name()), call
        return entry

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if types and any(map(is_traceable_wrapper_subclass_type, types)):
            return NotImplemented  # a wrapper such as DTensor then shows us its local calls
        # torch has turned these off, but an op may make a lazily conjugated view, and then use it.
        # It restores the state when we return.
        for key in _LAZY_KEYS:
            _set_excluded(key, False)
        _, handling, tally, call = self._known.get(id(op)) or self._meet(op)
        if (upcoming := _get_sequence_nr()) > self._lines.next_number:
            self._lines.note_node(
                upcoming, handling.is_write and getattr(args[0], "_base", None) is not None
            )
        if handling.composite is not None and not getattr(args[0], "is_nested", False):
            return self._take_apart(op, handling.composite, args, kwargs or {})
        result = call(*args, **kwargs) if kwargs else call(*args)
        if not handling.is_silent and not (
            handling.judge and self._judge(op, handling.judge, args, result)
        ):
            tally[getattr(result, "dtype", None) in RARE_DTYPES] += 1
        return result

    def _take_apart(self, op: Any, key: DispatchKey, args: Any, kwargs: Any) -> Any:
        outer = self._built
        if outer is None and key != DispatchKey.CompositeImplicitAutograd:
            self._built = op
        try:
            with self:
                return op._op_dk(key, *args, **kwargs)
        finally:
            self._built = outer

    def _judge(self, op: Any, judge: Judge, args: Any, result: torch.Tensor) -> bool:
        """Gives whether the call got a verdict."""
        if type(result).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            return False  # a tracer's fake tensor
        route, cure = judge(self._report.soc, args, result)
        if route is None or route.engine == UNKNOWN:
            return False
        self._report.judged += 1
        if route.engine != AI_CORE:
            given = (
                max(args[0], key=torch.numel)
                if op.overloadpacket is torch.ops.aten.cat
                else args[0]
            )
            example = given if isinstance(given, torch.Tensor) else result
            name = (self._built or op)._schema.name
            self._report.add(name, self._lines.current(), route, cure, example, result.nbytes)
        return True


@contextlib.contextmanager
def audit(soc: str | None = None) -> Iterator[Report]:
    """Watches the block run, and reports the data movement that a chip keeps off its AI Core.

    Every tensor, on the CPU or the meta device, is taken to be on the NPU. Other threads are not
    watched, and compiled functions run eagerly.

    Args:
        soc: The chip, as for `explain`.
    """
    report = Report(resolve_soc(soc))
    with running_eagerly(), _Watch(report):
        yield report
