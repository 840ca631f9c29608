"""Slice and flip for PyTorch, on Ascend NPUs and on the CPU."""

from torch_cann_ops import infershape
from torch_cann_ops._explain import Explanation, RouteCall, explain
from torch_cann_ops._indexing import sliced
from torch_cann_ops._ops import flip, slice_v2, strided_slice
from torch_cann_ops._tracing import import_hook, vmap

__version__ = "0.1.0"
__all__ = [
    "Explanation",
    "RouteCall",
    "explain",
    "flip",
    "infershape",
    "slice_v2",
    "sliced",
    "strided_slice",
]

vmap.register()
# Importing inductor takes seconds and patches torch, so the lowerings wait for someone who does.
import_hook.import_after("torch._inductor.lowering", "torch_cann_ops._tracing.inductor")
