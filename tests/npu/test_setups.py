"""Other chips, queue modes, library layouts and import orders. Each needs a process of its own."""

import json
import re
import signal

import pytest
import torch

from tests import fake_cann
from tests.fake_cann.build import environment
from tests.helpers.support import run_python
from torch_cann_ops._native import load

# What runs again on other chips: a file in tests/npu, and pytest's -k within it.
ROUTES, CURES = {"test_routes.py": "explain or refuses"}, {"test_enable.py": "random"}


@pytest.mark.parametrize(
    ("queue", "chosen"),
    [
        pytest.param("0", "not (slow or exhaustive)", marks=pytest.mark.slow),
        # torch_npu refuses to capture a graph in mode 2.
        pytest.param("2", "not (slow or exhaustive or graph_capture)", marks=pytest.mark.slow),
        pytest.param("2", "everything_flat", marks=pytest.mark.exhaustive),
    ],
)
def test_queue_modes(queue, chosen):
    command = "-m", "pytest", "-q", "tests/npu/test_runtime.py", "-k", chosen
    assert " passed" in run_python(None, *command, env=environment(TASK_QUEUE_ENABLE=queue)).stdout


def on_chip(soc):
    """The task queue's thread spins, and does the same on every chip."""
    return environment(FAKE_CANN_SOC=soc, TASK_QUEUE_ENABLE="0")


def check_a_little(*arguments, within="contextlib.nullcontext()", **options):
    """Runs the `check` command on one of its dtypes."""
    code = f"""
        import contextlib, sys, torch
        from tests import fake_cann
        from torch_cann_ops.__main__ import main
        from torch_cann_ops._cli import check
        check.DTYPES = [torch.bfloat16]
        with {within}:
            sys.exit(main())
    """
    return run_python(code, "check", *arguments, **options)


@pytest.mark.parametrize(
    ("soc", "files"),
    [
        pytest.param("Ascend910B", ROUTES | CURES, marks=pytest.mark.exhaustive),
        pytest.param("Ascend310P3", ROUTES | CURES, marks=pytest.mark.slow),
        pytest.param("Ascend310B4", ROUTES, marks=pytest.mark.slow),
        pytest.param("Ascend950PR_9599", ROUTES | CURES, marks=pytest.mark.exhaustive),
        pytest.param("Ascend910_9391", ROUTES, marks=pytest.mark.exhaustive),
    ],
)
def test_each_chip(soc, files):
    chosen = " or ".join(f"({name} and ({words}))" for name, words in files.items())
    arguments = "-q", "-rfEp", "-k", chosen, *(f"tests/npu/{name}" for name in files)
    output = run_python(None, "-m", "pytest", *arguments, env=on_chip(soc)).stdout
    assert set(re.findall(r"PASSED tests/npu/(\S+?)::", output)) == set(files)


@pytest.mark.parametrize(
    "soc",
    [
        pytest.param("Ascend910B4-1", marks=pytest.mark.slow),
        *(
            pytest.param(soc, marks=pytest.mark.exhaustive)
            for soc in ("Ascend910B", "Ascend310P3", "Ascend950PR_9599")
        ),
    ],
)
def test_check_passes(soc):
    done = run_python(None, "-m", "torch_cann_ops", "check", "--device=npu:1", env=on_chip(soc))
    assert_check_passed(done.stdout, f"npu:1, of 2 x {soc}")


@pytest.mark.exhaustive
def test_check_passes_on_every_device_with_a_single_op_library():
    output = check_a_little(env=environment("single")).stdout
    assert_check_passed(output, "npu:0, npu:1, of")
    assert "all NPUs in turn" in output


def assert_check_passed(output, devices):
    assert "CANN 9.1.0 is installed. Our model is of CANN 9.0.0." in output
    assert re.search("write to part of a buffer +ok", output)
    assert f" 0 failed, 0 skipped\nAn NPU was checked: {devices}" in output


@pytest.mark.slow
def test_check_fails_when_a_kernel_does_nothing():
    done = check_a_little("--device", "npu:0", within="fake_cann.kernels_skipped()", check=False)
    assert done.returncode == 1
    assert re.search(r"flip +FAILED\n.*torch.bfloat16.*: wrong result", done.stdout)


@pytest.mark.slow
def test_check_fails_when_it_cannot_use_an_npu_that_is_there(tmp_path):
    (tmp_path / load.CORE_PATH.name).symlink_to(load.CORE_PATH)
    env = environment(TORCH_CANN_OPS_CACHE=str(tmp_path), CXX="no-such-compiler")
    done = check_a_little(env=env, check=False)
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].startswith("No NPU was checked, though this machine has")


@pytest.mark.slow
def test_the_310b_slices_and_refuses_to_flip():
    env = on_chip("Ascend310B4")
    output = check_a_little("--device=npu:1", env=env).stdout
    assert "skipped: this chip lacks a call" in output
    assert re.search(r"gradient, gap by gap +ok", output)
    code = "import torch, torch_cann_ops; torch_cann_ops.flip(torch.ones(3).npu(), 0)"
    error = run_python(code, env=env, check=False).stderr
    assert "cann::flip: reversing an axis needs aclnnFlip, which Ascend310B4 does not have" in error


@pytest.mark.slow
def test_info_names_the_chip_and_both_libraries():
    output = run_python(None, "-m", "torch_cann_ops", "info").stdout
    for expected in ("2 x Ascend910B1 (A2)", "libcann_ops-torch", "libcann_ops_npu-torch", "9.1.0"):
        assert expected in output


@pytest.mark.slow
def test_importing_does_not_initialise_the_npu():
    code = """
        import torch, torch_cann_ops
        from tests import fake_cann
        print(torch.npu.is_initialized(), fake_cann.counter("inits"))
        print(torch._C._dispatch_has_kernel_for_dispatch_key("cann::flip", "PrivateUse1"))
    """
    assert run_python(code).stdout.split() == ["False", "0", "True"]


@pytest.mark.exhaustive
def test_torch_npu_may_be_imported_afterwards():
    code = """
        import sys, torch, torch_cann_ops
        assert "torch_npu" not in sys.modules
        import torch_npu
        from tests import fake_cann
        x = torch.arange(3.0).npu()
        with fake_cann.launches() as seen:
            result = torch_cann_ops.flip(x, 0)
        print(seen[0]["api"], result.cpu().tolist())
    """
    output = run_python(code, env=environment(TORCH_DEVICE_BACKEND_AUTOLOAD="0")).stdout
    assert output == "aclnnFlip [2.0, 1.0, 0.0]\n"


@pytest.mark.exhaustive
def test_enable_may_come_before_torch_npu():
    code = """
        import torch, torch_cann_ops
        torch_cann_ops.enable()
        import torch_npu
        print(torch.tensor([1j, 2j]).npu()[torch.tensor([1])].cpu().tolist())
    """
    assert run_python(code, env=environment(TORCH_DEVICE_BACKEND_AUTOLOAD="0")).stdout == "[2j]\n"


def test_the_example_trains_on_the_npu(capsys):
    from examples import train_tiny_net
    from tests.helpers.host_arithmetic import host_arithmetic

    with fake_cann.launches() as seen, host_arithmetic():
        train_tiny_net.main()
    assert "Training on npu" in capsys.readouterr().out
    assert sum(launch["api"] == "aclnnCat" for launch in seen) == 2 * 2 * train_tiny_net.STEPS


@pytest.mark.slow
def test_the_benchmark_reports_counts_on_the_stand_in(tmp_path):
    arguments = "--device", "npu", "--filter", "reverse-scan", "--rounds", "2"
    run_python(None, "-m", "benchmarks", *arguments, "--json", tmp_path / "out.json")
    record = json.loads((tmp_path / "out.json").read_text())
    assert "not an NPU" in record["title"]
    assert record["results"]["reverse-scan-bf16"]["ours"]["launches"] == 1


@pytest.mark.slow
def test_the_benchmark_times_the_cures(tmp_path):
    arguments = "--device", "npu", "--suite", "cures", "--rounds", "2"
    run_python(None, "-m", "benchmarks", *arguments, "--json", tmp_path / "out.json")
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    assert (set(results["pad"]), set(results["index"])) == ({"ours", "native"}, {"ours"})


@pytest.mark.parametrize("backward", [False, True])
def test_the_benchmark_is_ready_for_hardware(monkeypatch, backward):
    from benchmarks import npu, workloads

    monkeypatch.setattr(fake_cann, "ACTIVE", False)
    row = npu.measure(workloads.load("models")[-1], rounds=2, backward=backward)
    for figures in (row["ours"], row["native"]):
        assert set(figures) == {"median_us", "spread", "host_us", "peak_bytes"}
        assert figures["peak_bytes"] > 0


@pytest.mark.slow
def test_the_stand_in_faults_when_the_host_touches_device_memory():
    code = "import ctypes, torch; ctypes.string_at(torch.ones(4).npu().data_ptr(), 1)"
    assert run_python(code, check=False).returncode == -signal.SIGSEGV


def test_the_stand_in_runs_a_stream_only_when_it_is_waited_for():
    x = torch.zeros(1).npu()
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        x.fill_(1)
    assert x.cpu().item() == 0
    side.synchronize()
    assert x.cpu().item() == 1
