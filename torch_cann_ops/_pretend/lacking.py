"""The names of the real torch_npu that the pretend one lacks. They exist, and say so when used."""

from __future__ import annotations

import functools
from typing import Any, NoReturn

from torch_cann_ops._chip.answers import wheel_face

_GRAPHS = "NPUGraph", "graph", "graph_pool_handle", "make_graphed_callables"


def refuse(name: str, *_arguments: Any, **_named: Any) -> NoReturn:
    """For a name such as "torch_npu.npu_ffn"."""
    is_capture = name.rpartition(".")[2] in _GRAPHS
    why = ": graph capture is not pretended, so run the steps eagerly" * is_capture
    raise NotImplementedError(f"{name} is not part of the pretend NPU of torch_cann_ops{why}")


class _Lacking:
    """A function or a module."""

    def __init__(self, name: str) -> None:
        self.__name__ = name
        # After transfer_to_npu, dynamo unwraps torch.cuda's context managers as it is imported.
        self.__wrapped__ = functools.partial(refuse, name)

    def __call__(self, *_arguments: Any, **_named: Any) -> NoReturn:
        refuse(self.__name__)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _Lacking(f"{self.__name__}.{name}")


@functools.cache
def attribute_of(module: str, name: str) -> Any:
    """For a module's `__getattr__`. Libraries import much that they use only on request."""
    if name not in wheel_face()["names"][module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    if name[0].isupper():
        return type(name, (), {"__new__": functools.partial(refuse, f"{module}.{name}")})
    return _Lacking(f"{module}.{name}")
