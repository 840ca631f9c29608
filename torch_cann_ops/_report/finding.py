"""One entry of a report."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from torch_cann_ops._chip.answers import dtype_name
from torch_cann_ops._chip.routes import CAUTION, CAUTIONS, ENGINES

SYNC, JIT_COMPILE, MEMORY, STEPS = "sync", "jit_compile", "memory", "steps"
EACH_STEP, EACH_PASS, SOME_STEPS, SOME_PASSES, ONCE = (
    "step",
    "pass",
    "some steps",
    "some passes",
    "once",
)
# From the costliest way on. "" is for a run that does not tell.
_RECURRENCES = EACH_STEP, EACH_PASS, SOME_STEPS, SOME_PASSES, "", ONCE
_WORST_FIRST = (*reversed(ENGINES), *CAUTIONS, SYNC)


def printed_name(op: str) -> str:
    """Such as "cumsum", for "aten::cumsum"."""
    return "item" if op == "aten::_local_scalar_dense" else op.removeprefix("aten::")


@dataclass(frozen=True)
class Finding:
    """The calls of one op on one source line that got one verdict.

    Attributes:
        verdict: ``"refused"``, ``"host"`` or ``"AI CPU"``; in `Report.syncs`, ``"sync"``; in
            `Report.cautions`, ``"differs"`` or ``"caution"``.
        fixed_by_enable: Whether, with `enable`, every one of them runs on the AI Core.
        bytes: What they wrote, together.
        dtype: Of one call's input; `shape` and `reason` are that call's too.
        rewrite: What to try where `enable` is no cure.
        rests_on: ``"model"``, the model of CANN; ``"table"``, the measured answers by dtype;
            ``"source"``, a check in the vendor's source; ``"pages"``, its documentation; or
            ``"reports"`` or ``"profiles"``, from real chips.
        cause: The name of the dtype that is at fault, or a code such as ``"strides"``.
        user_file: With `user_line`, the innermost line outside every installed package from which
            one of the calls came. Where there is none, they are `file` and `line`.
        in_child: Whether only child processes of the audited program made the calls.
        ranks: Those of a job that made them, if it has any.
        function: The name of the one that holds the line, whose text is `code`.
        recurs: ``"step"``, in each optimizer step; ``"pass"``, in one call of a model after
            another, as for tokens; ``"some steps"``; ``"some passes"``; ``"once"``; or ``""`` for a
            caution, or where it is not known.
        rounds: In how many of one process's steps or passes it came.
        calls_each: For ``"step"`` and ``"pass"``, the fewest calls that one of them had.
        in_baseline: Whether the report that this one was held against has it.
    """

    op: str
    file: str
    line: int
    verdict: str
    fixed_by_enable: bool
    calls: int
    bytes: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    reason: str
    rewrite: str
    rests_on: str = "model"
    cause: str = ""
    user_file: str = ""
    user_line: int = 0
    in_child: bool = False
    ranks: tuple[int, ...] = ()
    function: str = ""
    code: str = ""
    recurs: str = ""
    rounds: int = 0
    calls_each: int = 0
    in_baseline: bool = False

    @property
    def kind(self) -> str:
        """For a caution, the first sentence of its reason."""
        return self.reason.partition(". ")[0] if self.verdict in CAUTIONS else ""

    def as_dict(self) -> dict[str, Any]:
        """For JSON."""
        return {**dataclasses.asdict(self), "dtype": dtype_name(self.dtype)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Finding:
        """Reads what `as_dict` gave, in this release or any other."""
        names = {field.name: field.type for field in dataclasses.fields(cls)}
        fields = {"user_file": stored["file"], "user_line": stored["line"], **stored}
        fields |= {"dtype": getattr(torch, stored["dtype"]), "shape": tuple(stored["shape"])}
        fields["ranks"] = tuple(stored.get("ranks", ()))
        for name in names.keys() & fields.keys():
            if not isinstance(fields[name], {"str": str, "int": int}.get(str(names[name]), object)):
                raise TypeError(f"a finding's {name} is {fields[name]!r}")
        return cls(**{name: value for name, value in fields.items() if name in names})


def _joined(earlier: Finding, later: Finding) -> Finding:
    """A call that `enable()` does not cure is shown before one that it does."""
    is_costlier = later.bytes * earlier.calls > earlier.bytes * later.calls
    is_worse = (
        is_costlier if later.verdict == CAUTION else later.fixed_by_enable < earlier.fixed_by_enable
    )
    oftener = min(earlier, later, key=lambda f: (_RECURRENCES.index(f.recurs), -f.calls_each))
    return dataclasses.replace(
        later if is_worse else earlier,
        calls=earlier.calls + later.calls,
        bytes=earlier.bytes + later.bytes,
        recurs=oftener.recurs,
        rounds=oftener.rounds,
        calls_each=oftener.calls_each,
        in_child=earlier.in_child and later.in_child,
        ranks=tuple(sorted({*earlier.ranks, *later.ranks})),
    )


def combined(findings: Iterable[Finding]) -> list[Finding]:
    """One for each line, op and verdict: the worst verdict first, then by calls, then by bytes."""
    found: dict[tuple[object, ...], Finding] = {}
    for f in findings:
        key = f.file, f.line, f.op, f.verdict, f.kind
        found[key] = _joined(found[key], f) if key in found else f
    return sorted(found.values(), key=lambda f: (_WORST_FIRST.index(f.verdict), -f.calls, -f.bytes))
