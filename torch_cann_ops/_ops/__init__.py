"""Our own ops: their wrappers, arguments and indices."""

from torch_cann_ops._ops.wrappers import flip, slice_v2, strided_slice

__all__ = ["flip", "slice_v2", "strided_slice"]
