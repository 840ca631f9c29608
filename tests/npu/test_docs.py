import os
import re
import shutil
import subprocess

import pytest
import torch

from tests import fake_cann
from tests.helpers.compilers import compiler_that
from tests.helpers.launches import apis
from tests.helpers.pages import PAGES, blocks, check_blocks
from tests.helpers.support import ROOT, run_python, share_objects
from torch_cann_ops._native import libraries, load

AN_ATEN_OP, AN_ACLNN_CALL = re.findall(
    r"```cpp\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S
)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, True)], ids=lambda p: p.name)
@pytest.mark.slow
def test_code_for_the_npu(page, tmp_path):
    without_graph_engine = "from tests.helpers.graph_engine import mock_binary\nmock_binary()\n"
    check_blocks([(without_graph_engine, ""), *blocks(page, npu=True)], tmp_path)


@pytest.mark.exhaustive
def test_the_worked_example_of_an_aclnn_call(tmp_path):
    (tmp_path / "example.cpp").write_text(AN_ACLNN_CALL)
    library = libraries.npu(load.CORE_PATH)
    flags = library.flags_for(library.units[0])
    launcher = [f"-include{path}" for path in (ROOT / "csrc/npu/aclnn").glob("*.cpp")]
    inputs = "-O0", *launcher, tmp_path / "example.cpp"
    built = tmp_path / "example.so"
    subprocess.run(["c++", *flags, "-shared", *inputs, *library.links, "-o", built], check=True)
    torch.ops.load_library(built)
    table, rows = torch.rand(4, 3), torch.tensor([3, 0])
    moved = table.npu(), rows.npu()
    torch.ops.example.take_rows(*moved)  # torch_npu waits for the first launch of a process
    # The launch runs after the Operator on the stack has gone.
    with fake_cann.launches() as seen, fake_cann.held():
        result = torch.ops.example.take_rows(*moved)
    assert apis(seen) == ["IndexSelect"]
    assert torch.equal(result.cpu(), table[rows])


@pytest.mark.exhaustive
def test_the_worked_example_of_an_aten_op(tmp_path):
    for folder in ("csrc", "torch_cann_ops"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    table = tmp_path / "csrc/aten/table.cpp"
    rows = table.read_text().replace('{"flip",', AN_ATEN_OP + '{"flip",', 1)
    table.write_text(
        rows.replace("#include <", "#include <ATen/ops/_unsafe_index_ops.h>\n#include <", 1)
    )
    share_objects(tmp_path / "cache")
    code = """
        import torch, torch_cann_ops
        from torch_cann_ops._cli.cures import CURES, verify
        print(verify(CURES[0], CURES[0].dtype, "npu"), dict(torch_cann_ops.calls_taken()))
    """
    env = {**os.environ, "TORCH_CANN_OPS_CACHE": str(tmp_path / "cache")}
    env |= compiler_that(tmp_path, 'set -- "$@" -O0')  # which takes a third of the time
    assert run_python(code, env=env, cwd=tmp_path).stdout == "True {'_unsafe_index': 1}\n"
