"""The entries that are about a run, and not about one op."""

from __future__ import annotations

from typing import Any

import torch

from torch_cann_ops._audit.ledger import FOUND, Entry
from torch_cann_ops._chip.routes import CAUTION, REFUSED
from torch_cann_ops._report.finding import JIT_COMPILE, MEMORY, STEPS, Finding


def _entry(op: str, cause: str, reason: str, advice: str, verdict: str = CAUTION) -> Entry:
    nowhere = {"file": "", "line": 0, "calls": 1, "bytes": 0, "dtype": torch.float32, "shape": ()}
    words = {"reason": reason, "rewrite": advice, "rests_on": "source", "cause": cause}
    fields: dict[str, Any] = nowhere | words
    return Entry(None, FOUND, op, Finding(op, verdict=verdict, fixed_by_enable=False, **fields))


# Its calls are the distinct ones, and its line is the first one's.
COMPILED = _entry(
    JIT_COMPILE,
    JIT_COMPILE,
    "jit_compile is on, so each distinct call is first compiled, and enable() cures nothing",
    "call torch.npu.set_compile_mode(jit_compile=False) before the first of them",
)
RAN_EAGERLY = _entry(
    "torch.compile",
    "torch.compile",
    "a function under torch.compile was run eagerly, so what its compiled form calls is not known",
    "try the compiled form on the chip",
)
READ_AN_INVENTION = _entry(
    "dry run",
    "invented",
    "the host reads a value that the dry run invented",
    "if the script branches on it, a real run may take another way",
)
CUT_SHORT = _entry(
    "--steps",
    STEPS,
    "the job ended before one of its optimizers had stepped, so the peak may be too low",
    "give more steps",
)
LESS = "hold less at once: the report tells what is held at the peak"


def overflow(what: str) -> Entry:
    """For the first allocation that does not fit."""
    reason = (
        f"{what}. A chip raises torch.OutOfMemoryError here, which a script may catch and retry. "
        "To have it raised here too, call torch.npu.set_per_process_memory_fraction(1.0)"
    )
    return _entry(MEMORY, MEMORY, reason, LESS, REFUSED)


def caught_overflow(what: str) -> Entry:
    """For one that raised. It becomes a refusal if the program ends with an error."""
    reason = f"an allocation raised torch.OutOfMemoryError, and the script went on. {what}"
    return _entry(MEMORY, MEMORY, reason, LESS)
