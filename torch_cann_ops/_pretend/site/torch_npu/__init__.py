"""Stands where torch_npu would, on a pretend NPU."""

from __future__ import annotations

from typing import Any, NoReturn

import torch

from torch_cann_ops._pretend import is_pretending, pretend_npu

__version__ = f"{torch.__version__.partition('+')[0]}+pretend"
if not is_pretending():  # as in a spawned worker
    pretend_npu()


def __getattr__(name: str) -> Any:
    lack = f"torch_npu.{name} is not part of the pretend NPU of torch_cann_ops"
    if not name.startswith("npu_"):
        raise AttributeError(lack)

    def refuse(*_arguments: Any, **_named: Any) -> NoReturn:
        raise NotImplementedError(lack)

    # Libraries import functions that they call only on request.
    return getattr(torch.ops.npu, name, refuse)
