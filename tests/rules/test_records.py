"""The examples in the records are their tests."""

import ast
import contextlib
import re

import pytest
import torch

from tests.helpers.support import ROOT
from torch_cann_ops import audit
from torch_cann_ops._chip.routes import ENGINES
from torch_cann_ops._pretend import fused
from torch_cann_ops._rules.examples import run_example
from torch_cann_ops._rules.record import RECORDS, define

fused.register()
EVERY_LIMIT = list({id(x): x for record in RECORDS.values() for x in record.limits}.values())
# tests/pretend runs those that need a device.
LIMITS = [x for x in EVERY_LIMIT if not x.fails.startswith("dist.") and "npu:" not in x.fails]
ON_AI_CORE = list({id(x := r.on_ai_core): x for r in RECORDS.values() if r.on_ai_core}.values())


def audited(code, chip):
    """On the meta device where that can run the example."""
    with contextlib.suppress(RuntimeError), audit(chip) as report:
        run_example(code, "meta")
    if not (report.complete or "ops.npu" in code):  # such a call is judged even if it raises
        try:
            with audit(chip) as report:
                run_example(code, "cpu")
        except RuntimeError as error:  # CI's release runs them all, and a skip fails there
            pytest.skip(f"this release of torch refuses the example itself: {error}")
    assert report.remarks == []
    return report


def tells(report, limit):
    reason = re.sub(r"\\{.*?\\}", ".+", re.escape(limit.reason))
    told = [*report.findings, *report.cautions]
    return [f for f in told if f.verdict == limit.verdict and re.match(reason, f.reason)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("limit", LIMITS, ids=lambda limit: limit.fails)
def test_a_limit_is_broken_by_one_example_and_not_by_the_other(limit):
    found, *_ = tells(audited(limit.fails, limit.chips[0]), limit)
    assert found.rewrite
    assert ("CANN 9.1" in found.reason) == (limit.chips[0] in limit.lifted)
    for chip in {*limit.chips} - {"A3"}:
        assert not tells(audited(limit.passes, chip), limit)
        # Another chip may not even take the dtype, or may not have been measured.
        report = audited(limit.fails, chip)
        worst = max((ENGINES.index(f.verdict) for f in report.findings), default=0)
        if limit.verdict in ENGINES:
            assert worst >= ENGINES.index(limit.verdict) or report.not_judged


def test_the_kind_of_a_caution_holds_no_value():
    kinds = [limit.reason.partition(". ")[0] for limit in LIMITS if limit.verdict not in ENGINES]
    assert [kind for kind in kinds if "{" in kind] == []


@pytest.mark.parametrize("known", ON_AI_CORE, ids=lambda known: known.example)
def test_a_call_that_the_table_leaves_open_is_on_the_ai_core(known):
    report = audited(known.example, known.chips[0])
    assert (report.findings, report.not_judged, report.judged > 0) == ([], 0, True)


@pytest.mark.parametrize("op", [torch.ops.aten.gt, torch.ops.aten.gt.Scalar], ids=str)
def test_a_second_record_is_an_error(op):
    with pytest.raises(ValueError, match=r"aten::gt\.\w+ has a record already"):
        define(op)


def test_the_rules_know_neither_an_audit_nor_a_report():
    imported = {
        node.module.split(".")[1]
        for file in (ROOT / "torch_cann_ops/_rules").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("torch_cann_ops.")
    }
    assert imported == {"_chip", "_ops", "_rules"}
