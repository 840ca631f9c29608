"""./run: how it gets torch, and how it selects tests."""

import os
import re
import shutil
import subprocess

import pytest

from tests.helpers.support import ROOT, run_python

CPU_BUILDS = "https://download.pytorch.org/whl/cpu"


@pytest.fixture
def run_example(tmp_path):
    """Runs ./run with a pip that finds torch only if its arguments hold some text."""
    for name in ("run", "pyproject.toml", "requirements-dev.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    pip = 'echo "$*" >> pip.log; case "$*" in *"$FOUND_WITH"*) ;; *torch==*) exit 1;; esac'
    for name, text in {"pip": pip, "python": 'echo "ran $*"'}.items():
        (tmp_path / ".venv/bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / ".venv/bin" / name).chmod(0o755)

    def run(found_with):
        env = {**os.environ, "FOUND_WITH": found_with}
        (tmp_path / "pip.log").write_text("")
        done = subprocess.run(
            [tmp_path / "run", "example"], env=env, capture_output=True, text=True
        )
        calls = (tmp_path / "pip.log").read_text().splitlines()
        return done, [CPU_BUILDS in call for call in calls]

    return run


def test_the_default_index_comes_first_and_a_second_run_installs_nothing(run_example):
    assert run_example("torch==")[1] == [False, False]
    done, calls = run_example("torch==")
    assert (done.stdout.startswith("ran examples/"), calls) == (True, [])


def test_pytorchs_index_serves_torch_alone(run_example):
    done, calls = run_example(CPU_BUILDS)
    assert (done.returncode, calls) == (0, [False, True, False])


def test_no_index_has_torch(run_example):
    done, _ = run_example("nowhere")
    assert (done.returncode, done.stdout) == (1, "")
    assert "Set PIP_EXTRA_INDEX_URL" in done.stderr


@pytest.fixture
def toy_project(tmp_path):
    """Our runner and our conftest.py, with nothing to import or to build."""
    for name in ("pyproject.toml", "scripts/test.py", "tests/conftest.py", "tests/__init__.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    shutil.copytree(ROOT / "tests/fake_cann", tmp_path / "tests/fake_cann")
    anything = "import sys, unittest.mock as m; sys.modules[__name__] = m.Mock(__version__='0')"
    stand_in = "import os; environment = lambda: os.environ | {'FAKE_CANN': '1'}"
    for name, text in {
        "torch.py": anything,
        "hypothesis.py": anything,
        "torch_cann_ops.py": "",
        "tests/fake_cann/build.py": stand_in,
        "tests/ops/test_a.py": "def test_plain(): ...\ndef test_anywhere(device): ...",
        "tests/npu/test_b.py": "def test_stream(): ...\ndef test_other(): ...",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "passes", "status"),
    [
        (["tests/ops/test_a.py", "-k", "plain"], ["1"], 0),
        (["tests/npu/test_b.py::test_stream"], ["1"], 0),
        (["tests/ops/test_a.py::test_anywhere[npu]"], ["1"], 0),
        (["tests/ops/test_a.py::test_anywhere"], ["1", "1"], 0),
        (["tests/ops/test_a.py::test_that_does_not_exist"], [], 5),
    ],
)
def test_any_selection_of_tests(arguments, passes, status, toy_project):
    env = {**os.environ, "PYTHONPATH": str(toy_project), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = run_python(None, "-m", "scripts.test", *arguments, env=env, cwd=toy_project, check=False)
    assert (re.findall(r"(\d+) passed", done.stdout), done.returncode) == (passes, status)
