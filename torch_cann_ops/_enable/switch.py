"""`enable` and `disable`, as calls, blocks and decorators. No tracer sees them."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

import torch

from torch_cann_ops._enable import blocks
from torch_cann_ops._enable.setting import Names, Setting, setting_for
from torch_cann_ops._native.load import internal

_P = ParamSpec("_P")
_T = TypeVar("_T")
_is_enabled, _set_assigning = map(internal, ("is_enabled", "set_enabled_on_this_thread"))
_LAZY = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)


def _uncompiled(function: Callable[..., _T], *arguments: Any) -> _T:
    """Calls a function out of dynamo's sight. torch.compiler.disable alone would import dynamo."""
    if "torch._dynamo" in sys.modules:
        function = torch.compiler.disable(function)
    return function(*arguments)


class Switched(contextlib.AbstractContextManager[None]):
    """The switch is thrown already. A ``with`` or a decorated function limits that to itself."""

    def __init__(self, setting: Setting) -> None:
        self._entry = blocks.Entry(setting, weakref.ref(self))
        self._blocks: list[blocks.Entry] = []
        blocks.add(self._entry)

    def __enter__(self) -> None:
        _uncompiled(self._begin_a_block)

    def _begin_a_block(self) -> None:
        block = blocks.Entry(self._entry.setting, self._entry.owner, is_block=True)
        blocks.add(block, instead_of=self._entry)
        self._blocks.append(block)

    def __exit__(self, *_exception: object) -> None:
        _uncompiled(blocks.remove, self._blocks.pop() if self._blocks else self._entry)

    def __call__(self, function: Callable[_P, _T]) -> Callable[_P, _T]:
        self.__exit__()
        if not callable(function) or inspect.isclass(function) or any(f(function) for f in _LAZY):
            raise TypeError(
                "enable: only a plain function can be decorated, since the work of a class, a "
                f"generator or a coroutine comes after its call, but got {function!r}"
            )
        on, exclude, devices, _ = self._entry.setting

        @functools.wraps(function)
        def switched(*arguments: _P.args, **named: _P.kwargs) -> _T:
            with _throw(on, exclude, devices):
                return function(*arguments, **named)

        return switched


def _throw_now(on: bool, exclude: Names, devices: Names) -> Switched:
    return Switched(setting_for(on, exclude, devices))


def _run_while_tracing(function: Callable[..., _T]) -> Callable[..., _T]:
    """As torch.compiler.assume_constant_result, which would import dynamo."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


_last_traced: list[Switched] = []


@_run_while_tracing
def _throw_if_the_graph_may_not_break(on: bool, exclude: Names, devices: Names) -> bool:
    from torch._dynamo.symbolic_convert import InstructionTranslator

    is_one_graph = bool(InstructionTranslator.current_tx().one_graph)
    if is_one_graph:
        _last_traced[:] = [_throw_now(on, exclude, devices)]
    return is_one_graph


@_run_while_tracing
def _take_back() -> None:
    _last_traced.pop().__exit__()


class _InOneGraph:
    """One graph cannot hold the switch. A block is undone at once, as its trace may never end."""

    def __enter__(self) -> None:
        _take_back()

    def __exit__(self, *_exception: object) -> None:
        pass


def _throw(on: bool, exclude: Names, devices: Names) -> Any:
    if torch.compiler.is_dynamo_compiling() and _throw_if_the_graph_may_not_break(
        on, exclude, devices
    ):
        return _InOneGraph()
    return _uncompiled(_throw_now, on, exclude, devices)


def enable(*, exclude: Names = None, devices: Names = None) -> Switched:
    """Lets torch's own data movement use our kernels, in every thread of this process.

    Results stay the same. On the CPU they come sooner; on an NPU we step in only where CANN would
    refuse the native call or run it on the AI CPU. In a ``with``, it holds until the block ends,
    and as a decorator during each call.

    Args:
        exclude: Ops to leave to torch, such as ``["flip"]``. By default those in
            TORCH_CANN_OPS_EXCLUDE.
        devices: ``"cpu"``, ``"npu"`` or both. By default those in TORCH_CANN_OPS_DEVICES, or both.
    """
    switched: Switched = _throw(True, exclude, devices)
    return switched


def disable() -> Switched:
    """Undoes `enable`. In a ``with``, it holds until the block ends."""
    switched: Switched = _throw(False, None, None)
    return switched


def is_enabled() -> bool:
    """Whether `enable` is in force."""
    return bool(_uncompiled(_is_enabled))


def forced() -> Switched:
    """As `enable`, for every op, and on the CPU also for the calls that torch serves as quickly."""
    return Switched(Setting(True, forced=True))


@contextlib.contextmanager
def assigning() -> Iterator[None]:
    """Gives this thread's writes our kernels and routes, whatever the switch says."""
    was_assigning = _set_assigning(True)
    try:
        yield
    finally:
        _set_assigning(was_assigning)
