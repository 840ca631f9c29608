"""What recurs in each step or token comes first, and what happens once is folded."""

import dataclasses
import re

import pytest
import torch

from torch_cann_ops import audit
from torch_cann_ops._audit import clock
from torch_cann_ops._audit.cautions import COMPILED
from torch_cann_ops._report.memory import Memory

TRAINING = """\
[x.sum().item() for _ in range(99)]
brain.flip(0)
for step in range(steps):
    model(x).sum().backward()
    [long.cumsum(0) for _ in range(3)]
    for optimizer in optimizers: optimizer.step()
    x.sum().item()
    if step % 2: x.nonzero()
z[long]
"""


def audited(code, **names):
    model, x = torch.nn.Linear(4, 4), torch.ones(4)
    optimizers = [torch.optim.SGD([each]) for each in model.parameters()]
    brain, long, z = x.bfloat16(), x.long(), x.to(torch.complex64)
    with audit() as report:
        exec(compile(code, "job.py", "exec"), {**locals(), **names})
    return report


def by_line(report):
    return {f.line: (f.recurs, f.rounds) for f in (*report.findings, *report.syncs)}


def test_steps_are_counted_once_however_many_optimizers_there_are():
    once, each = ("once", 0), ("step", 6)
    expected = {1: once, 2: once, 5: each, 7: each, 8: ("some steps", 3), 9: once}
    assert by_line(audited(TRAINING, steps=6)) == expected


def test_the_text_has_refusals_and_then_what_recurs():
    report = audited(TRAINING, steps=6)
    assert re.findall(r"job.py:(\d)", str(report)) == [*"9785"]
    assert re.findall(r"job.py:(\d)", report.as_text(everything=True)) == [*"978521"]
    assert "In each step it waits for the device 1 time and runs 3 calls on the AI" in str(report)
    assert "as in loading or saving: 1 slow line and 1 line where the host waits" in str(report)
    assert [f.line for f in (*report.findings, *report.syncs)] == [9, 5, 2, 1, 7, 8]


def test_tokens_are_the_passes_of_the_outermost_module():
    class Decoder(torch.nn.Sequential):
        def forward(self, x):
            for layer in self:
                x = layer(x).long().cumsum(0).float()
            return x

    decoder = Decoder(*(torch.nn.Linear(4, 4) for _ in range(3)))
    report = audited("brain.flip(0)\nfor _ in range(5): decoder(x).sum().item()", decoder=decoder)
    found = {f.op: (f.recurs, f.calls, f.rounds) for f in (*report.findings, *report.syncs)}
    assert [*found.values()] == [("pass", 15, 5), ("once", 1, 0), ("pass", 5, 5)]


def test_what_each_prompt_does_is_not_counted_for_each_token():
    code = "for _ in range(3):\n  brain.flip(0)\n  for _ in range(9): model(x){}"
    for each_token in ("", ".sum().item()"):
        report = audited(code.format(each_token))
        assert by_line(report) == {2: ("some passes", 3)} | (
            {3: ("pass", 27)} if each_token else {}
        )
    assert "as for a token, it waits for the device 1 time.\n" in str(report)


@pytest.mark.parametrize("evaluated", [(0, 6), (3,)])
def test_an_evaluation_is_not_counted_for_each_step(evaluated):
    code = f"""for step in range(7):
        for _ in range(20 * (step in {evaluated}) + 2): model(x).sum().item()
        if step < 6: optimizers[0].step()"""
    assert "In each step it waits for the device 2 times." in str(audited(code))


def test_a_long_loop_after_the_steps_is_not_folded():
    report = audited(TRAINING + "for _ in range(200): long.cumsum(0)", steps=3)
    assert (by_line(report)[10], "job.py:10" in str(report)) == (("", 0), True)


def test_a_findings_code_runs_on_while_a_bracket_is_open():
    with audit() as report:
        torch.cumsum(
            torch.arange(2),
            0,
        )
    assert report.findings[0].code == "torch.cumsum( torch.arange(2), 0, )"


@pytest.mark.parametrize("code", ["brain.flip(0)", "model(x); brain.flip(0); optimizers[0].step()"])
def test_nothing_is_folded_where_the_run_does_not_tell(code):
    report = audited(code)
    assert (by_line(report), "job.py:1" in str(report)) == ({1: ("", 0)}, True)


def test_many_refusals_are_all_shown_and_many_slow_lines_are_cut():
    report = audited("z[long]\n" * 20 + "long.cumsum(0)\n" * 20)
    assert (str(report).count("job.py"), "8 more, which --all lists" in str(report)) == (32, True)
    assert report.as_text(everything=True).count("job.py") == 40


def test_the_order_of_the_opening():
    memory = Memory(0, "npu:0", 1 << 30, 1 << 20, 1 << 21, False, {}, [], [])
    more = {"complete": False, "memory": [memory], "cautions": [COMPILED.finding]}
    opening = str(dataclasses.replace(audited("z[long]"), **more)).splitlines()[:4]
    words = "Incomplete", "1 line will fail", "What ran fits", "jit_compile is on"
    assert [word in line for word, line in zip(words, opening)] == [True] * 4


def test_no_hook_is_left_on_modules():
    audited(TRAINING, steps=1)
    assert clock._HOOK not in torch.nn.modules.module._global_forward_pre_hooks
