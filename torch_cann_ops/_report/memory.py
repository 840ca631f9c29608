"""What a device held at its peak, as a value and as text."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch_cann_ops._chip.sizes import size_in_words

KINDS = "activations", "weights", "gradients", "optimizer state"
_TIGHT = 0.9
_ADVICE = {
    "activations": "use a smaller batch or shorter inputs, and in training gradient checkpointing",
    "weights": "shard them over ranks with FSDP, or hold them in half precision",
    "gradients": "shard them with FSDP or ZeRO, or train fewer weights, as LoRA does",
    "optimizer state": "shard it with FSDP or ZeRO, or train fewer weights, as LoRA does",
}


@dataclass(frozen=True)
class Memory:
    """One device of one process. All sizes are in bytes.

    Attributes:
        rank: 0 for a process that is none.
        capacity: None where it is not known.
        overflowed: Whether an allocation did not fit, and the run went on.
        held: At the peak of the allocated bytes, by kind. Activations are all but the other three.
        lines: The largest shares of that peak, each with `file`, `line`, `kind` and `bytes`.
        timeline: The peaks of allocated and reserved bytes in equal stretches of the allocations.
    """

    rank: int
    device: str
    capacity: int | None
    peak_allocated: int
    peak_reserved: int
    overflowed: bool
    held: dict[str, int]
    lines: list[dict[str, Any]]
    timeline: list[list[int]]

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Memory:
        """Reads what `dataclasses.asdict` gave, in this release or a later one."""
        return cls(**{field.name: stored[field.name] for field in dataclasses.fields(cls)})

    @property
    def is_short(self) -> bool:
        """Whether it does not fit, or only tightly."""
        return self.overflowed or bool(
            self.capacity and self.peak_allocated > _TIGHT * self.capacity
        )


def fullest(memories: Sequence[Memory]) -> Memory:
    """The one that a report's text is about."""
    return max(memories, key=lambda memory: (memory.overflowed, memory.peak_allocated))


def answer_on(memories: Sequence[Memory], is_complete: bool, is_refused: bool) -> str:
    """One sentence. An allocation may have been refused below the capacity, by a fraction."""
    memory = fullest(memories)
    where = f" on {memory.device} of rank {memory.rank}" * (len(memories) > 1)
    peak = f"the peak{where} is {size_in_words(memory.peak_allocated)}"
    reserved = f"with {size_in_words(memory.peak_reserved)} reserved"
    if memory.capacity is None:
        return (
            f"This chip's memory is not known, but {peak}, {reserved}. --memory gives a capacity."
        )
    verdict = "It fits" if is_complete else "What ran fits"
    if memory.overflowed or is_refused:
        verdict = "It does not fit"
    elif memory.is_short:
        verdict = "It is tight, and may not fit"
    return f"{verdict}: {peak} of {size_in_words(memory.capacity)}, {reserved}."


def shares_of(memory: Memory) -> list[tuple[str, int]]:
    """The kinds that were held, with the largest first."""
    return sorted(((kind, n) for kind, n in memory.held.items() if n), key=lambda share: -share[1])


def advice_on(memory: Memory, has_plain_attention: bool) -> Iterator[str]:
    """The sentences that follow the account of what was held."""
    if memory.is_short and (shares := shares_of(memory)):
        advice = _ADVICE[kind := shares[0][0]]
        if kind == "activations" and has_plain_attention:
            advice = f"keep attention on its fused kernel, as the caution says; then {advice}"
        yield f"Advice, as most is {kind}: {advice}."
        if memory.overflowed and memory.peak_allocated < (memory.capacity or 0):
            yield "The blocks are fragmented: try PYTORCH_NPU_ALLOC_CONF=expandable_segments:True."
    yield "CANN's workspace and HCCL's buffers come on top, and are not known exactly."
