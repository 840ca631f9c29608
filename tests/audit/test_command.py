"""python -m torch_cann_ops audit"""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest

from tests.helpers.support import run_python
from torch_cann_ops._cli import outputs

pytestmark = pytest.mark.slow

AUDIT = "-m", "torch_cann_ops", "audit"
OPENING = """
    import atexit, io, multiprocessing, os, pickle, signal, subprocess, sys, threading, torch
    x = torch.zeros(3, 2).view(torch.complex64)
    def refused(*_): x[[0]]
    def slow(*_): x.flip(0)
"""
REFUSED, SLOW = ("refused", 4), ("AI CPU", 5)


def command(folder, *arguments):
    """Gives the process and the JSON."""
    done = run_python(None, *AUDIT, "--json", "out.json", *arguments, cwd=folder, check=False)
    return done, json.loads((folder / "out.json").read_text())


def script(folder, body):
    (folder / "train.py").write_text(textwrap.dedent(OPENING) + textwrap.dedent(body))
    return "train.py"


def found(report, *more):
    return [(f["verdict"], f["line"], *map(f.get, more)) for f in report["findings"]]


@pytest.mark.parametrize(
    ("body", "status", "findings", "why"),
    [
        ("slow(); x.real.sum().item()", 0, [SLOW], ""),
        ("atexit.register(slow); threading.Timer(0.2, refused).start()", 1, [REFUSED, SLOW], ""),
        ("refused(); os._exit(0)", 1, [REFUSED], ""),
        (
            "slow(); sys.stdout = io.TextIOWrapper(sys.stdout.detach()); sys.stdout.close()",
            0,
            [SLOW],
            "",
        ),
        ("slow(); raise KeyError('oops')", 1, [SLOW], "ended with an error"),
        ("os.chdir('/'); sys.exit(3)", 3, [], "ended with an error"),
        ("refused(); sys.exit(256)", 1, [REFUSED], "ended with an error"),
        ("threading.Thread(target=lambda: 1 / 0).start()", 0, [], "a thread"),
        ("refused(); os.kill(os.getpid(), signal.SIGKILL)", -9, [REFUSED], "SIGKILL"),
        ("slow(); import ctypes; ctypes.string_at(0)", -11, [SLOW], "SIGSEGV"),
        ("os.wait() if os.fork() else (refused(), sys.exit(0))", 0, [REFUSED], ""),
        ("os.wait() if os.fork() else (slow(), os._exit(1))", 0, [SLOW], "child process ended"),
        ("os.wait() if os.fork() else (slow(), os.abort())", 0, [SLOW], "child process was killed"),
        (
            "p = multiprocessing.Process(target=lambda: (slow(), os.abort()), daemon=True)"
            "; p.start(); p.join()",
            *(0, [SLOW], "child process was killed"),
        ),
        ("os.wait() if os.fork() else 1 / 0", 0, [], "child process ended"),
    ],
)
def test_no_ending_loses_the_report(body, status, findings, why, tmp_path):
    done, report = command(tmp_path, script(tmp_path, body))
    assert (done.returncode, "oops" in done.stderr) == (status, "oops" in body)
    assert (found(report), report["complete"]) == (findings, not why)
    assert done.stdout.startswith("Incomplete" if why else "On Ascend")
    assert (why in done.stdout.splitlines()[0], done.stdout.count("On Ascend")) == (True, 1)


def test_the_program_runs_as_under_plain_python(tmp_path):
    (tmp_path / "extra").mkdir()
    (tmp_path / "extra/sitecustomize.py").write_text("name = 'the usual one'")
    (tmp_path / "-a script.py").write_text(
        textwrap.dedent("""
            import atexit, os, pickle, sitecustomize, sys
            class Own: pass
            atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own()))), flush=True))
            print(__name__, __file__, sys.argv, sys.path, sys.flags, sitecustomize.name)
            print("torch" in sys.modules, input())
            import torch
            print("torch._dynamo" in sys.modules, sys.path)
            word = "seen"
            breakpoint()
        """)
    )
    env = {**os.environ, "PYTHONPATH": f"{tmp_path / 'extra'}:{os.environ['PYTHONPATH']}"}
    options = {"input": "typed\np 6 * 7\nc\n", "env": env, "cwd": tmp_path, "text": True}
    plain, audited = (
        subprocess.check_output(
            [sys.executable, "-b", *way, "--", "-a script.py", "--soc"], **options
        )
        for way in ([], AUDIT)
    )
    assert "42" in plain
    assert audited.startswith(f"{plain}On Ascend910B1 (A2), nothing can be said")


def test_children_are_watched_but_for_a_loaders_workers(tmp_path):
    body = """
        if __name__ == "__main__":
            with multiprocessing.get_context("fork").Pool(2) as pool:
                pool.map(refused, range(10))
            os.environ["PYTHONPATH"] = "elsewhere"
            child = multiprocessing.get_context("spawn").Process(target=refused)
            child.start()
            env = {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0", "PATH": os.environ["PATH"]}
            subprocess.check_call([sys.executable, "-c", "import train; train.slow()"], env=env)
            child.join()
            list(torch.utils.data.DataLoader(range(4), num_workers=1, collate_fn=refused))
            slow()
    """
    done, report = command(tmp_path, script(tmp_path, body))
    assert found(report, "calls", "in_child") == [(*REFUSED, 11, True), (*SLOW, 2, False)]
    assert (done.returncode, report["complete"]) == (0, True)
    assert "train.py:4 in a child" in done.stdout


def test_beside_an_npu_a_childs_refusal_counts_and_no_host_call_does(tmp_path):
    body = """
        slow()
        code = "import torch_npu, train; train.x = train.x.npu(); train.refused()"
        if __name__ == "__main__":
            subprocess.check_call([sys.executable, "-c", code])
    """
    done, report = command(tmp_path, "--pretend-npu", script(tmp_path, body))
    assert (done.returncode, found(report, "in_child")) == (1, [(*REFUSED, True)])


def test_a_child_that_cannot_be_watched_is_told(tmp_path):
    (tmp_path / "other/torch").mkdir(parents=True)
    (tmp_path / "other/torch/__init__.py").touch()
    body = "subprocess.check_call([sys.executable, '-c', 'import torch'], cwd='other')"
    done, report = command(tmp_path, script(tmp_path, body))
    assert (done.returncode, report["complete"]) == (0, False)
    assert "A process was not watched: it has another torch" in done.stdout


def test_a_signal_reaches_the_program_once_and_the_program_ends_with_the_command(tmp_path):
    body = """
        refused()
        for number in (signal.SIGINT, signal.SIGUSR1):
            signal.signal(number, lambda number, _: os.write(1, b"%d\\n" % number))
        print("ready", flush=True)
        while True:
            signal.pause()
    """
    arguments = [sys.executable, *AUDIT, script(tmp_path, body)]
    options = {"cwd": tmp_path, "text": True, "stdout": subprocess.PIPE, "start_new_session": True}
    with (
        subprocess.Popen(arguments, **options) as ended,
        subprocess.Popen(arguments, **options) as killed,
    ):
        try:
            assert ended.stdout.readline() == killed.stdout.readline() == "ready\n"
            for send, number in [(os.kill, signal.SIGINT), (os.killpg, signal.SIGUSR1)]:
                send(ended.pid, number)
                assert ended.stdout.readline() == f"{number}\n"
            ended.terminate()
            killed.kill()
            assert killed.communicate(timeout=60)[0] == ""
            report = ended.communicate(timeout=60)[0]
        finally:
            ended.kill(), killed.kill()
    assert report.startswith("Incomplete: the program was ended by SIGTERM")
    assert ("1 line will fail" in report, ended.returncode) == (True, -signal.SIGTERM)


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--ignore", "test_it.py:3"], 0)])
def test_a_module_and_ignore(flags, status, tmp_path):
    test = "import torch\ndef test_it():\n    torch.zeros(3).double().expm1()\n"
    (tmp_path / "test_it.py").write_text(test)
    done, report = command(tmp_path, *flags, "-m", "pytest", "-q", "test_it.py")
    assert "1 passed" in done.stdout
    assert (done.returncode, len(report["findings"])) == (status, status)
    assert report["ignored"] == 1 - status


def test_a_repeated_flag_warns_and_the_json_may_follow_the_output(tmp_path):
    (tmp_path / "train.py").write_text("print('trained'); raise KeyboardInterrupt")
    flags = "--soc", "A2", "--soc", "310P", "--json", "/dev/stdout"
    done = run_python(None, *AUDIT, *flags, "train.py", cwd=tmp_path, check=False)
    assert "--soc takes one value, so A2 is dropped for 310P" in done.stderr
    text, brace, rest = done.stdout.partition("{")
    assert (done.returncode, text.startswith("trained\nIncomplete")) == (1, True)
    assert json.loads(brace + rest)["soc"] == "Ascend310P3"


def test_a_script_in_the_place_of_the_output_is_a_usage_error(tmp_path):
    (tmp_path / "train.py").write_text("x = 1")
    (tmp_path / "config.yaml").write_text("x: 1")
    done = run_python(None, *AUDIT, "--json", "train.py", "config.yaml", cwd=tmp_path, check=False)
    assert (done.returncode, (tmp_path / "train.py").read_text()) == (2, "x = 1")
    assert "--json must not overwrite a Python source, but got" in done.stderr


@pytest.mark.parametrize(
    ("name", "text", "is_source"),
    [
        ("__init__.py", "", True),
        ("train", "#!/usr/bin/env python\nimport torch", True),
        ("program", "x = 1", True),
        ("out.json", "", False),
        ("out.json", '{"soc": "Ascend9', False),
        ("old.py", '{"findings": []}', False),
        ("notes.yaml", "steps: 3", False),
    ],
)
def test_what_an_output_may_overwrite(name, text, is_source, tmp_path):
    (tmp_path / name).write_text(text)
    (tmp_path / "link").symlink_to(name)
    for path in (tmp_path / name, tmp_path / "link"):
        try:
            outputs._check("json", path, str(tmp_path / "program"))
        except ValueError:
            assert is_source
        else:
            assert not is_source
