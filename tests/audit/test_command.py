"""python -m torch_cann_ops audit"""

import json
import textwrap

import pytest

from tests.helpers.support import COMPILER, run_python

pytestmark = pytest.mark.slow

OPENING = """
    import os, sys, threading, torch, beside
    assert (__name__, sys.argv[1:]) == ("__main__", ["--soc", "a b"])
    x = torch.zeros(3, 2).view(torch.complex64)
"""


def command(folder, *arguments):
    """Gives the process and the JSON."""
    start = "-m", "torch_cann_ops", "audit", "--json", "out.json"
    done = run_python(None, *start, *arguments, cwd=folder, check=False, after=COMPILER)
    return done, json.loads((folder / "out.json").read_text())


@pytest.mark.parametrize(
    ("body", "status", "verdicts", "is_complete"),
    [
        ("x.flip(0)", 0, ["AI CPU"], True),
        ("x[[0]]; sys.exit()", 1, ["refused"], True),
        ("x.real.sum().item()", 0, [], True),
        ("x.flip(0); raise KeyError('oops')", 1, ["AI CPU"], False),
        ("os.chdir('/'); sys.exit(3)", 3, [], False),
        ("threading.Timer(0.2, lambda: x[[0]]).start()", 1, ["refused"], True),
        ("os.fork() or x[[0]].sum() + os._exit(0); os.wait()", 0, [], True),
        ("x[[0]]; sys.exit(256)", 1, ["refused"], False),
    ],
)
def test_a_script(body, status, verdicts, is_complete, tmp_path):
    (tmp_path / "beside.py").touch()
    (tmp_path / "a script.py").write_text(textwrap.dedent(OPENING) + body)
    done, report = command(tmp_path, "--soc", "A2", "a script.py", "--soc", "a b")
    assert (done.returncode, "oops" in done.stderr) == (status, "oops" in body)
    assert done.stdout.startswith("On Ascend" if is_complete else "Incomplete")
    assert [(f["verdict"], f["line"]) for f in report["findings"]] == [(v, 5) for v in verdicts]


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--ignore", "test_it.py:3"], 0)])
def test_a_module_and_ignore(flags, status, tmp_path):
    test = "import torch\ndef test_it():\n    torch.zeros(3).double().expm1()\n"
    (tmp_path / "test_it.py").write_text(test)
    done, report = command(tmp_path, *flags, "-m", "pytest", "-q", "test_it.py")
    assert "1 passed" in done.stdout
    assert (done.returncode, len(report["findings"])) == (status, status)
    assert report["ignored"] == 1 - status
