"""CANN's graph-mode shape rules, to see which shapes stay static in the graph engine.

A shape is a tuple of ints. -1 is an unknown dimension, and ``(-2,)`` is an unknown rank.
"""

from torch_cann_ops.infershape._context import NodeContext, TensorInfo
from torch_cann_ops.infershape._propagate import Propagation, propagate
from torch_cann_ops.infershape._rules import (
    broadcast,
    cat,
    elementwise,
    flip,
    slice_v2,
    strided_slice,
)
from torch_cann_ops.infershape._shapes import (
    Shape,
    ShapeError,
    is_unknown_rank,
    is_unknown_shape,
    shape_of,
    unknown_rank,
    unknown_shape,
)

__all__ = [
    "NodeContext",
    "Propagation",
    "Shape",
    "ShapeError",
    "TensorInfo",
    "broadcast",
    "cat",
    "elementwise",
    "flip",
    "is_unknown_rank",
    "is_unknown_shape",
    "propagate",
    "shape_of",
    "slice_v2",
    "strided_slice",
    "unknown_rank",
    "unknown_shape",
]
