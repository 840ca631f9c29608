"""The code in the README and the docs runs, and prints what they say it prints."""

import re

import pytest

from tests.helpers.pages import PAGES, blocks, check_blocks
from tests.helpers.support import CLAMPS_GUARD, COMPILER, ROOT, run_python


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, False)], ids=lambda p: p.name)
@pytest.mark.slow
def test_code(page, tmp_path):
    if CLAMPS_GUARD and page.name == "compile.md":
        pytest.skip("as the page says, torch 2.7 recompiles")
    check_blocks(blocks(page, npu=False), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
def test_the_example():
    output = run_python(None, "examples/train_tiny_net.py", after=COMPILER).stdout
    first, last = map(float, re.search(r"cpu: loss (\S+) -> (\S+)", output).groups())
    assert last < first / 4


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/audit.md"])
def test_a_command_prints_what_is_shown(page):
    shown = r"```console\n\$ python (.*?)\n(.*?)```"
    ((command, promised),) = re.findall(shown, (ROOT / page).read_text(), re.S)
    assert promised in run_python(None, *command.split(), check=False).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "edits", [*(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(4)), 4]
)
def test_the_guide(edits, tmp_path):
    guide, text = ((ROOT / name).read_text() for name in ("docs/guide.md", "examples/train_7b.py"))
    diffs, promised = (
        re.findall(rf"```{kind}\n(.*?)```", guide, re.S) for kind in ("diff", "text")
    )
    for hunk in (hunk for diff in diffs[:edits] for hunk in diff.split("@@\n")):
        old, new = (re.sub(rf"(?m)^(\{sign}.*\n|.)", "", hunk) for sign in "+-")
        assert text.count(old) == 1
        text = text.replace(old, new)
    (tmp_path / "train.py").write_text(text)
    command = re.findall(r"(?m)^python (.*)", guide)[-(edits == len(diffs))]
    done = run_python(None, *command.split(), cwd=tmp_path, check=False)
    assert {*promised[edits].splitlines()} <= {*done.stdout.splitlines()}
    assert done.returncode == (edits < 3)
