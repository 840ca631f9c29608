"""DTensor support: call `register` once in each process."""

from __future__ import annotations

import functools
from typing import Any

from torch.distributed.tensor import DTensor, Replicate, _op_schema
from torch.distributed.tensor._dtensor_spec import DTensorSpec
from torch.distributed.tensor._ops.utils import generate_redistribute_costs

from torch_cann_ops._table import OPS, Op

# The class was renamed in torch 2.8.
_OpSpec = getattr(_op_schema, "OpSpec", None) or vars(_op_schema)["PlacementStrategy"]


def _strategy(op: Op, schema: _op_schema.OpSchema) -> _op_schema.OpStrategy:
    source: Any = schema.args_schema[0]
    touched = op.touched_axes(source.ndim, schema.args_schema[1:])

    def stays(placement: Any) -> bool:
        if placement.is_partial():
            # The ops are linear. Other reductions do not survive a gradient's zeros.
            return type(placement).__name__ == "Partial" and placement.reduce_op in ("sum", "avg")
        return isinstance(placement, Replicate) or placement.dim not in touched

    choices = []
    for current in (choice.output_spec for choice in source.strategies):
        placements = tuple(found if stays(found) else Replicate() for found in current.placements)
        wanted = DTensorSpec(current.mesh, placements, tensor_meta=current.tensor_meta)
        choices.append(
            _OpSpec(
                output_specs=DTensorSpec(current.mesh, placements),
                input_specs=(wanted,),
                redistribute_cost=[generate_redistribute_costs(source, wanted)],
            )
        )
    return _op_schema.OpStrategy(choices)


def register() -> None:
    """Lets the ops take DTensors. Shards stay in place unless their axis is sliced or flipped."""
    # Without this, DTensor's cache ignores the lists and answers a call with an earlier one's plan.
    lists_matter = _op_schema.RuntimeSchemaInfo(static_argnum=1)
    for op in OPS:
        DTensor._op_dispatcher.sharding_propagator.register_op_strategy(
            op.overload, functools.partial(_strategy, op), lists_matter
        )
