"""pytest --cann-audit"""

import re

import pytest

from tests.helpers.support import run_python

pytestmark = pytest.mark.slow

TESTS = """
import pytest, torch

z = torch.ones(3, dtype=torch.complex64).to({place!r})
def test_refused(): z[[0]]
def test_slow(): z.flip(0)
def test_its_own_failure(): raise KeyError("mine")
@pytest.mark.cann_allow
def test_excused(): z[[0]]
@pytest.mark.cann_allow(["index"], reason="known")
def test_excused_by_op(): z[[0]]
@pytest.mark.cann_allow(ignore="gather")
def test_another_op(): z[[0]]
def test_on_the_host(): z.cpu()[[0]]
@pytest.fixture
def late(): yield; z[[0]]
def test_a_fixture(late): ...
"""


def run_pytest(folder, text, *flags):
    (folder / "test_it.py").write_text(text)
    flags = "--strict-markers", "-p", "no:cacheprovider", "-rfE", *flags
    return run_python(None, "-m", "pytest", *flags, cwd=folder, check=False, after=None)


@pytest.mark.parametrize(
    ("flag", "place", "more"),
    [("--cann-audit", "cpu", ["on_the_host"]), ("--cann-pretend-npu", "npu", ["a_fixture"])],
)
def test_a_refused_call_fails_its_test(flag, place, more, tmp_path):
    output = run_pytest(tmp_path, TESTS.format(place=place), flag).stdout
    failed = re.findall(r"(?:FAILED|ERROR) test_it.py::test_(\w+)", output)
    assert failed == ["refused", "its_own_failure", "another_op", *more]
    assert re.search(r"test_it.py:5 +index.*KeyError: 'mine'.*Judged \d+ calls", output, re.S)


def test_nothing_is_imported_without_a_flag(tmp_path):
    text = "import pytest, sys\n@pytest.mark.cann_allow\n"
    text += "def test_it(): assert not {'torch', 'torch_cann_ops'} & sys.modules.keys()"
    assert "1 passed" in run_pytest(tmp_path, text).stdout
