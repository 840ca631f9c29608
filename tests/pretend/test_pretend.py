"""The pretend NPU. tests/npu/test_pretend.py compares its rules with the real torch_npu's."""

import inspect
import json
import textwrap

import pytest
import torch

from tests.helpers.support import run_python
from tests.pretend import dry, fused, programs, ranks

MARKS = {
    "torchs_accelerator_gives_the_figures_too": [
        pytest.mark.skipif(torch.__version__ < "2.9", reason="torch.accelerator has none yet")
    ],
    "torchs_own_samples_give_the_cpus_values": [pytest.mark.exhaustive],
    "shards_draw_numbers_of_their_own": [pytest.mark.slow],
    "parallel_models_give_the_gradients_of_one_process": [pytest.mark.slow],
}
PROGRAMS = [
    pytest.param(module.__name__, name, id=name, marks=MARKS.get(name, []))
    for module in (programs, fused, ranks, dry)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith(("_", "assert_"))
]
FOR_AN_NPU = """
    import torch, torch_npu
    from torch.utils.data import DataLoader

    if __name__ == "__main__":
        for batch in DataLoader(range(2), 2, num_workers=1, multiprocessing_context="spawn"):
            print(torch.npu.get_device_name(), batch.npu().bfloat16().flip(0).tolist())
"""


@pytest.mark.parametrize(("module", "name"), PROGRAMS)
def test_a_program(module, name):
    done = run_python(f"from {module} import {name}; {name}()", check=False)
    assert done.returncode == 0, done.stderr


def test_nothing_is_loaded_until_asked_for():
    code = """
        import sys, torch, torch_cann_ops
        print(hasattr(torch, "npu"), "torch_npu" in sys.modules, torch.ops.loaded_libraries)
    """
    output = run_python(code).stdout
    assert output.startswith("False False")
    assert "pretend" not in output


def audit_script(text, folder, *flags):
    (folder / "train.py").write_text(textwrap.dedent(text))
    command = "-m", "torch_cann_ops", "audit", *flags, folder / "train.py"
    return run_python(None, *command, check=False)


@pytest.mark.slow
def test_the_flag_runs_a_script_and_its_spawned_workers(tmp_path):
    flags = "--pretend-npu", "--soc", "A3", "--json", tmp_path / "report.json"
    done = audit_script(FOR_AN_NPU, tmp_path, *flags)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, f"{report['soc']} [1.0, 0.0]")
    assert [(f["op"], f["line"]) for f in report["findings"]] == [("aten::flip", 7)]


@pytest.mark.parametrize(
    ("line", "points_to_it"),
    [
        ("torch.ones(2).npu()", True),
        ("torch.ones(2, device='npu:0')", True),
        ("torch.npu.is_available()", True),
        ("import torch_npu", True),
        ("raise ValueError('bad input')", False),
    ],
)
@pytest.mark.slow
def test_without_the_flag_a_failure_points_to_it(line, points_to_it, tmp_path):
    done = audit_script(f"import torch\n{line}", tmp_path)
    assert (done.returncode, "add --pretend-npu" in done.stderr) == (1, points_to_it)
