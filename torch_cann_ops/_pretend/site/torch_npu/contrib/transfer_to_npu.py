"""Importing this sends code that asks for CUDA to the NPU."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._device import _device_constructors

from .. import npu


def _renamed(value: Any) -> Any:
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("npu", value.index)
    is_cuda = isinstance(value, str) and value.partition(":")[0] == "cuda"
    return value.replace("cuda", "npu") if is_cuda else value


def _on_the_npu(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        return function(*map(_renamed, arguments), **{k: _renamed(v) for k, v in named.items()})

    return call


_FACTORIES = [function.__name__ for function in _device_constructors()]
_TAKE_A_DEVICE: list[tuple[Any, list[str]]] = [
    (torch, [*_FACTORIES, *(f"{name}_like" for name in _FACTORIES), "load"]),
    (torch.Tensor, ["to", *(f"new_{name}" for name in _FACTORIES)]),
    (torch.nn.Module, ["to", "to_empty"]),
    (torch.autocast, ["__init__"]),
    (torch.amp.GradScaler, ["__init__"]),
]
for _owner, _names in _TAKE_A_DEVICE:
    for _name in filter(functools.partial(hasattr, _owner), _names):
        setattr(_owner, _name, _on_the_npu(getattr(_owner, _name)))
for _name, _value in vars(npu).items():
    if callable(_value) and _name in torch.cuda.__all__:
        setattr(torch.cuda, _name, _value if isinstance(_value, type) else _on_the_npu(_value))
for _owner in (torch.Tensor, torch.nn.Module):
    _owner.cuda = _on_the_npu(_owner.npu)  # type: ignore[method-assign, union-attr]
