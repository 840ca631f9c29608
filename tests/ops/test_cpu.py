"""What is particular to the CPU: instruction sets, threads and memory."""

import os

import pytest
import torch

from benchmarks import workloads
from tests.helpers.support import MAX, MIN, SS, F, S, assert_exact, native, random_bits, run_python
from torch_cann_ops._cli import check


@pytest.mark.parametrize(
    "workload",
    [w for suite in workloads.SUITES for w in workloads.load(suite) if "256mb" not in w.name],
    ids=lambda workload: workload.name,
)
@pytest.mark.slow
def test_any_thread_count_gives_numpys_bytes(workload):
    layout = workload.make_input()
    x = random_bits([layout.numel()], layout.dtype).as_strided(layout.shape, layout.stride())
    op = {"flip": F, "slice_v2": S, "strided_slice": SS}[workload.op]
    lists = [workload.starts, workload.ends, workload.axes, workload.steps]
    lists = [workload.dims] if op is F else lists
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        first = op(x, *lists)
        assert_exact(first, op, x, lists)
        for count in (2, 3, 7):
            torch.set_num_threads(count)
            assert torch.equal(op(x, *lists).view(torch.uint8), first.view(torch.uint8))
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize("step", [-3, -2, -1, 1, 2, 3])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5, 8, 12, 16])
def test_every_tail_of_a_row(step, channels):
    pixels = random_bits((9, 3 * 200, channels), torch.uint8)
    lists = [0 if step > 0 else -1], [MAX if step > 0 else MIN], [1], [step]
    for length in range(1, 4 + 196 // channels):
        x = pixels[:, : length * abs(step)]
        assert torch.equal(SS(x, *lists), native(SS, x, *lists)), length


@pytest.mark.exhaustive
def test_the_baseline_kernels_can_be_chosen_and_are_right():
    env = {**os.environ, "ATEN_CPU_CAPABILITY": "default"}
    assert "AVX2" not in run_python(None, "-m", "torch_cann_ops", "info", env=env).stdout
    output = run_python(None, "-m", "torch_cann_ops", "check", env=env).stdout
    assert " 0 failed, 0 skipped\nNo NPU was checked: " in output


def test_check_fails_if_only_the_driver_sees_an_npu(tmp_path, monkeypatch, capsys):
    (tmp_path / "davinci0").touch()
    monkeypatch.setattr(check, "DEVICE_FILES", tmp_path)
    monkeypatch.setattr(check, "CASES", [])
    monkeypatch.setattr(check.info, "why_no_npu", lambda: "no CANN")
    assert check.run(["cpu"])
    assert not check.run(None)
    assert capsys.readouterr().out.endswith("though this machine has one: no CANN\n")


@pytest.mark.parametrize("change", [torch.t, torch.conj, torch._neg_view])
def test_only_the_output_is_allocated(change):
    x = change(torch.zeros(300, 400, dtype=torch.complex64))
    with torch.profiler.profile(profile_memory=True) as profile:
        result = SS(x, [-1, 3], [10, 90], [0, 1], [-2, 1])
    allocated = sum(max(event.self_cpu_memory_usage, 0) for event in profile.events())
    assert allocated == result.nbytes


def test_check_fails_on_a_wrong_dtype_whatever_follows_it(monkeypatch, capsys):
    def matches(case, dtype, device):
        if dtype.itemsize > 1:
            raise NotImplementedError
        return dtype != torch.uint8

    monkeypatch.setattr(check, "matches", matches)
    monkeypatch.setattr(check, "CASES", check.CASES[:1])
    monkeypatch.setattr(check, "CURES", [])
    assert not check.run(["cpu"])
    assert "torch.uint8: wrong result" in capsys.readouterr().out
