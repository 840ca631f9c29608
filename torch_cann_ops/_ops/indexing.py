"""NumPy's basic indexing, for reading and for assignment."""

from __future__ import annotations

from typing import Any

import torch
from torch.compiler import is_dynamo_compiling
from torch.fx import Proxy

from torch_cann_ops._native.load import shortcut_to
from torch_cann_ops._ops.arguments import check_tensor
from torch_cann_ops._ops.assignment import assign
from torch_cann_ops._ops.basic_index import read_index, reshaped
from torch_cann_ops._ops.table import STRIDED_SLICE
from torch_cann_ops._ops.wrappers import run

_get_item, _set_plain_item = map(shortcut_to, ("get_item", "set_item"))


def _set_item(x: torch.Tensor, index: Any, value: Any) -> None:
    sliced(x)[index] = value


class sliced:  # noqa: N801  (it reads as a function)
    """``sliced(x)[..., ::-2, 1:]`` indexes as NumPy does, and gives a new contiguous tensor.

    The index may hold slices with any non-zero step, ints, one ``...``, and ``None``. Assigning to
    it writes into `x`.
    """

    def __init__(self, x: torch.Tensor) -> None:
        if not isinstance(x, torch.Tensor):
            check_tensor("sliced", x)
        self._x = x

    def __getitem__(self, index: Any) -> torch.Tensor:
        result = None if is_dynamo_compiling() else _get_item(self._x, index)
        if result is not None:
            return result
        lists, changes = read_index(self._x, index)
        return reshaped(run(STRIDED_SLICE, self._x, lists), changes)

    def __setitem__(self, index: Any, value: Any) -> None:
        if not is_dynamo_compiling() and _set_plain_item(self._x, index, value) is not None:
            return
        if isinstance(self._x, Proxy):
            self._x.tracer.create_proxy("call_function", _set_item, (self._x, index, value), {})
        else:
            assign(self._x, index, value)


torch.fx.node.has_side_effect(_set_item)
