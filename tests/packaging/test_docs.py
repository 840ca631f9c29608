"""The code in the README and the docs runs, and prints what they say it prints."""

import re

import pytest

from tests.helpers.pages import PAGES, blocks, check_blocks
from tests.helpers.support import CLAMPS_GUARD, COMPILER, run_python


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, False)], ids=lambda p: p.name)
@pytest.mark.slow
def test_code(page, tmp_path):
    if CLAMPS_GUARD and page.name == "compile.md":
        pytest.skip("as the page says, torch 2.7 recompiles")
    check_blocks(blocks(page, npu=False), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
def test_the_example():
    output = run_python(None, "examples/train_tiny_net.py", after=COMPILER).stdout
    first, last = map(float, re.search(r"cpu: loss (\S+) -> (\S+)", output).groups())
    assert last < first / 4


@pytest.mark.slow
def test_the_example_for_an_npu():
    command = "-m", "torch_cann_ops", "audit", "--pretend-npu", "examples/for_an_npu.py"
    output = run_python(None, *command).stdout
    assert "0 lines will fail and 3 are slow. enable() cures 2 of the slow." in output
