"""The table of torch's ops that `enable()` serves, as csrc/aten/table.cpp has it."""

from __future__ import annotations

from dataclasses import dataclass

from torch_cann_ops._native.load import internal


@dataclass(frozen=True)
class Row:
    """One op, with its overloads.

    Attributes:
        diagnoses: For each overload that the model of CANN judges, the function that asks it.
        examples: A name, a dtype's name and an expression, for `check`.
    """

    name: str
    on_cpu: bool
    on_npu: bool
    also_serves: str
    diagnoses: dict[str, str]
    examples: tuple[tuple[str, str, str], ...]

    @property
    def devices(self) -> tuple[str, ...]:
        """Where the op is served."""
        return ("cpu",) * self.on_cpu + ("npu",) * self.on_npu


ROWS = [Row(**fields) for fields in internal("aten_table")()]
