"""audit(). tests/npu/test_audit.py holds its verdicts to the real torch_npu's calls."""

import gc
import json
import re
import sys
import textwrap
import tracemalloc
from pathlib import Path

import pytest
import torch
from torch._dynamo.testing import CompileCounter
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

from benchmarks.programs import Block
from tests.helpers.support import ROOT, run_python
from torch_cann_ops import audit, enable, flip, sliced


def model(x, table, positions):
    rotation = table[positions]  # index
    mirrored = x.bfloat16().flip(-1).float()  # flip
    return mirrored[:, ::3] * rotation.real.sum()  # slice


def inputs(device):
    table = torch.ones(9, 4, dtype=torch.complex64, device=device)
    return (
        torch.ones(4, 7, device=device, requires_grad=True),
        table,
        torch.tensor([1, 2]).to(device),
    )


def summary(report):
    """Each finding, with the comment that ends its line."""
    lines = Path(__file__).read_text().splitlines()
    assert {finding.file for finding in report.findings} <= {__file__}
    return [
        (f.op, lines[f.line - 1].rpartition("# ")[2], f.verdict, f.calls, f.fixed_by_enable)
        for f in report.findings
    ]


@pytest.mark.parametrize("where", ["cpu", "meta"])
def test_findings_forward_and_backward(where):
    given = inputs(where)
    with audit(soc="a2") as report:
        for _ in range(2):
            model(*given).sum().backward()
    assert summary(report) == [
        ("aten::index", "index", "refused", 2, True),
        ("aten::flip", "flip", "AI CPU", 4, True),
        ("aten::slice_backward", "slice", "AI CPU", 2, True),
    ]
    first = report.findings[0]
    assert (first.bytes, first.dtype, first.shape) == (2 * 64, torch.complex64, (9, 4))
    assert first.reason == "aclnnIndex refuses this dtype"


def test_inference_mode_and_checkpoints():
    given = inputs("cpu")
    with audit() as report, torch.inference_mode():
        model(*given).double().t().contiguous()  # copy
    assert [row[1] for row in summary(report)] == ["index", "copy", "flip"]
    with audit() as report:
        checkpoint(model, *given, use_reentrant=False).sum().backward()
    assert {row[1] for row in summary(report)} == {"index", "flip", "slice"}


def test_the_gradient_of_an_assignment_is_charged_to_the_assignment():
    x = torch.ones(4, 7, dtype=torch.float64, requires_grad=True)
    with audit() as report:
        y = x * 2
        y[:, ::3] = x[:, :3]  # write
        (y * 3).sum().backward()
    assert {row[1] for row in summary(report)} == {"write"}
    assert sum(finding.calls for finding in report.findings) > 2


def test_the_chip_matters_and_our_own_ops_are_judged():
    x = torch.ones(4, 7, dtype=torch.bfloat16)
    for soc, expected in [("950", []), ("A2", ["AI CPU"]), ("310B", ["refused", "refused"])]:
        with audit(soc) as report:
            x.flip(0)
            flip(x, 0)
        assert ([finding.verdict for finding in report.findings], report.judged) == (expected, 2)


def test_what_is_cured_already_is_not_reported():
    given = inputs("cpu")
    with audit() as report:
        with enable():
            model(*given).sum().backward()
        sliced(given[1])[:, ::2] = 1j
    assert report.findings == []


def test_the_table():
    x = torch.ones(5, 8, 64)
    with audit() as report:
        model(*inputs("cpu"))
        x[..., 1:60:3] = 0
        torch.ones(2, dtype=torch.complex64).exp()
    rows = [re.split(r"  +", row) for row in str(report).splitlines()]
    assert rows[1] == ["verdict", "line", "op", "calls", "bytes", "example", "enable()", "why"]
    assert [(row[0], row[2], row[6]) for row in rows[2:5]] == [
        ("refused", "index", "cures"),
        ("AI CPU", "fill_", "no [1]"),
        ("AI CPU", "flip", "cures"),
    ]
    assert rows[5][0].startswith("[1] Rewrite: use masked_fill")
    assert rows[6][0].endswith(f"Not judged: {report.not_judged}.")
    assert "move or cast data: _to_copy" in rows[7][0]
    assert "complex or float64" in rows[8][0]


def test_silence_says_what_was_not_judged():
    x = torch.ones(2, 2)
    with audit() as report:
        x @ x.t()
    assert str(report).endswith("Judged 0 calls in this thread. Not judged: 1.")


def test_no_result_changes():
    block, x = Block(16, 2, rotary=True), torch.rand(2, 5, 16)

    def step():
        result = block(x).flip(1).rot90()[:, 1]
        return result, torch.autograd.grad(result.sum(), list(block.parameters()))

    with audit():
        watched = step()
    torch.testing.assert_close(watched, step(), rtol=0, atol=0, check_stride=True)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_ops_that_conjugate_inside_are_right(mode):
    z = torch.randn(4, 4, dtype=torch.complex64)

    def results():
        return torch.linalg.pinv(z), torch.fft.hfft(z), torch.linalg.vecdot(z, z), z.mH.contiguous()

    with mode():
        with audit():
            watched = results()
        torch.testing.assert_close(watched, results())


def test_lazy_modules_tracers_and_compiled_functions_still_run():
    x, counter = torch.rand(2, 4), CompileCounter()
    compiled = torch.compile(lambda x: x.flip(0) + 1, backend=counter, fullgraph=True)
    with audit() as report:
        assert torch.nn.LazyLinear(3)(x).shape == (2, 3)
        assert "flip" in make_fx(lambda x: flip(x, 0)[1:].flip(1), tracing_mode="symbolic")(x).code
        assert torch.equal(compiled(x), x.flip(0) + 1)
    assert report.judged >= 2
    compiled(x)
    assert counter.frame_count == 1


def test_memory_does_not_grow_with_the_calls():
    given = inputs("cpu")

    def bytes_after(steps):
        for _ in range(steps):
            model(*given).sum().backward()
        gc.collect()
        sys._clear_type_cache()  # which keeps the names that torch's C++ looks up
        return tracemalloc.get_traced_memory()[0]

    with audit():
        bytes_after(5)
        tracemalloc.start()
        try:
            before = bytes_after(50)
            assert bytes_after(400) - before < 400 * 20
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize(
    ("body", "status", "verdicts"),
    [
        ("x.flip(0)", 0, ["AI CPU"]),
        ("x[[0]]; sys.exit()", 1, ["refused"]),
        ("x.flip(0); raise KeyError('oops')", 1, ["AI CPU"]),
        ("os.chdir('/'); sys.exit(3)", 3, []),
    ],
)
@pytest.mark.slow
def test_the_command(body, status, verdicts, tmp_path, monkeypatch):
    (tmp_path / "beside.py").touch()
    script = """
        import os, sys, torch, beside
        assert (__name__, sys.argv[1:]) == ("__main__", ["--soc", "a b"])
        x = torch.ones(3, dtype=torch.complex64)
    """
    (tmp_path / "a script.py").write_text(textwrap.dedent(script) + body)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    arguments = "audit", "--soc", "A2", "--json", "out.json", "a script.py", "--soc", "a b"
    done = run_python(None, "-m", "torch_cann_ops", *arguments, cwd=tmp_path, check=False)
    assert (done.returncode, "oops" in done.stderr) == (status, "oops" in body)
    assert "Not judged" in done.stdout
    findings = json.loads((tmp_path / "out.json").read_text())["findings"]
    assert [(f["verdict"], f["line"]) for f in findings] == [(verdict, 5) for verdict in verdicts]


@pytest.mark.parametrize(("soc", "family"), [("Ascend910b2", "A2"), ("Ascend310p3", "310P")])
def test_a_chips_name_in_any_case(soc, family):
    with audit(soc) as report:
        pass
    assert f"{soc.upper().capitalize()[:6]}{soc[6:].upper()} ({family})" in str(report)


def test_a_report_prints_without_a_working_folder_and_escapes_file_names(tmp_path, monkeypatch):
    code = compile("x.flip(0)", "a\nb\x1b[2J\udcff.py", "eval")
    with audit() as report:
        eval(code, {"x": torch.ones(3, dtype=torch.bfloat16)})
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert r"a\nb\x1b[2J\udcff.py:1" in str(report)
