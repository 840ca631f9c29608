"""What a rule may see of its node, after CANN's ExtendedKernelContext."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import torch

from torch_cann_ops.infershape._shapes import Shape, ShapeError


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. `value` holds the entries of a constant list, such as a slice's ends."""

    shape: Shape
    dtype: torch.dtype | None = None
    value: tuple[int, ...] | None = None


# One position in an op's definition: a tensor, an absent optional one, or a dynamic list.
Input = TensorInfo | tuple[TensorInfo, ...] | None


@dataclass(frozen=True)
class NodeContext:
    """A read-only view of one node.

    Attributes:
        name: The node's name in the graph.
        type: Its op, such as ``"cann::flip"`` or ``"aten::add"``.
        inputs: One entry for each position in the op's definition.
        attributes: Its arguments that are not tensors; None for one that is not constant.
        outputs: What its rule gave.
        kernel_name: For a slice or flip, the aclnn calls of the route, joined by ``" + "``.
        kernel_type: The worst engine among them. Either may be ``"depends on the size"``.
        note: Where the shape is from, why a shape or kernel is missing, or that a shape turns
            dynamic here.
    """

    name: str
    type: str
    inputs: tuple[Input, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    outputs: tuple[TensorInfo, ...] = ()
    kernel_name: str | None = None
    kernel_type: str | None = None
    note: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "attributes", MappingProxyType(dict(self.attributes)))

    def __reduce__(self) -> tuple[Any, ...]:
        # A read-only mapping can be neither pickled nor copied.
        return type(self), tuple({**vars(self), "attributes": dict(self.attributes)}.values())

    def error(self, message: object) -> ShapeError:
        """An error that names this node."""
        return ShapeError(f"node {self.name!r} ({self.type}): {message}")

    def dynamic_input(self, position: int) -> tuple[TensorInfo, ...]:
        """The tensors that are present at a position: none, one or many."""
        found = self.inputs[position] if 0 <= position < len(self.inputs) else None
        return (found,) if isinstance(found, TensorInfo) else found or ()

    def optional_input(self, position: int) -> TensorInfo | None:
        """The tensor at a position, if there is one."""
        found = self.dynamic_input(position)
        if len(found) > 1:
            raise self.error(f"input {position} must be one tensor, but is a list of {len(found)}")
        return found[0] if found else None

    def required_input(self, position: int) -> TensorInfo:
        """The tensor at a position."""
        found = self.optional_input(position)
        if found is None:
            raise self.error(f"input {position} is required, but is absent")
        return found

    def all_inputs(self) -> tuple[TensorInfo, ...]:
        """Every tensor that is present, in order."""
        return tuple(found for at in range(len(self.inputs)) for found in self.dynamic_input(at))
