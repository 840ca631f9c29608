"""The code in the README and the docs runs, and prints what they say it prints."""

import os
import re

import pytest

from tests.helpers.support import CLAMPS_GUARD, ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block may be followed by its output.
BLOCK = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.S)
NEEDS_NPU = "import torch_npu"


def blocks(page, npu):
    return [block for block in BLOCK.findall(page.read_text()) if (NEEDS_NPU in block[0]) == npu]


def check_blocks(found, folder):
    """A page's blocks share their names, as for a reader who types them in turn."""
    marker = "-- end of block --\n"
    code = "".join(f"{source}print({marker!r}, end='')\n" for source, _ in found)
    (folder / "demo.py").write_text(code)
    env = {**os.environ, "PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": "lo"}
    *outputs, _ = run_python(None, "demo.py", env=env, cwd=folder).stdout.split(marker)
    for output, (_, promised) in zip(outputs, found, strict=True):
        assert not promised or output == promised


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
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    output = run_python(None, "examples/train_tiny_net.py", env=env).stdout
    first, last = map(float, re.search(r"cpu: loss (\S+) -> (\S+)", output).groups())
    assert last < first / 4
    assert re.search(r"AI CPU +examples/train_tiny_net.py:\d+ +flip", output)
