"""An audit leaves the program, its exceptions and torch's state as they would be without it."""

import contextlib
import ctypes
import gc
import itertools
import random
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch._dynamo import eval_frame
from torch.utils import _python_dispatch

from tests.helpers.support import run_python
from torch_cann_ops import audit
from torch_cann_ops._audit import judgement, lines

_sizes = itertools.count(5000)


def unseen():
    """A tensor whose calls have to be judged. `expm1` of it is refused."""
    return torch.ones(next(_sizes), dtype=torch.float64)


def state():
    return (
        torch.is_grad_enabled(),
        torch._C._is_torch_function_enabled(),
        torch._C._len_torch_dispatch_stack(),
        _python_dispatch.is_in_torch_dispatch_mode(),
        str(torch._C._dispatch_tls_local_include_set()),  # torch 2.7 compares these by identity
        str(torch._C._dispatch_tls_local_exclude_set()),
        eval_frame._stance.stance,
        sys.getrecursionlimit(),
    )


@contextlib.contextmanager
def raising_on_an_alarm(error):
    def handler(*_):
        raise error

    usual = signal.signal(signal.SIGALRM, handler)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


def wait_for_an_exception():
    for _ in range(10_000):
        time.sleep(0.001)


def before_each_verdict(monkeypatch, action):
    usual = judgement.judge
    monkeypatch.setattr(judgement, "judge", lambda launch: (action(), usual(launch))[1])


@pytest.mark.parametrize("kind", [KeyboardInterrupt, RuntimeError, TimeoutError, SystemExit])
def test_what_a_handler_raises_during_a_verdict_reaches_the_program(kind, monkeypatch):
    x, error, before = unseen(), kind("from a handler"), state()
    before_each_verdict(monkeypatch, lambda: signal.raise_signal(signal.SIGALRM))
    with raising_on_an_alarm(error), pytest.raises(kind) as caught, audit() as report:
        x.expm1(), wait_for_an_exception()
    assert (caught.value, state()) == (error, before)
    assert [(f.verdict, f.calls) for f in report.findings] == [("refused", 1)]


def test_a_signal_at_any_moment_arrives_and_changes_nothing():
    def step():
        with audit():
            x = unseen().requires_grad_()
            x.expm1()[::3].roll(1).sum().backward()
            x.sum().item()

    step()
    start = time.perf_counter()
    step()
    length, before, moments = time.perf_counter() - start, state(), random.Random(0)
    with raising_on_an_alarm(RuntimeError("from a handler")):
        for _ in range(200):
            with contextlib.suppress(RuntimeError):
                signal.setitimer(signal.ITIMER_REAL, moments.uniform(1e-6, length))
                step()
                wait_for_an_exception()
                pytest.fail("it was swallowed")
            gc.collect(0)
            assert state() == before


@pytest.mark.parametrize(("event", "function"), [("return", "__enter__"), ("call", "__exit__")])
def test_an_exception_at_either_edge_of_the_block_closes_the_audit(event, function):
    def interrupt(frame, happening, _value):
        if (happening, frame.f_code.co_name) == (event, function) and "gen" in dir(
            frame.f_locals["self"]
        ):
            raise KeyboardInterrupt

    before = state()
    with pytest.raises(KeyboardInterrupt) as kept:  # noqa: PT012
        sys.setprofile(interrupt)
        with audit():
            pass
    assert (kept.traceback[-1].name, state()) == ("interrupt", before)


def test_an_exception_that_is_sent_to_another_thread_reaches_that_thread(monkeypatch):
    def send():
        monkeypatch.undo()
        thread, kind = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(TimeoutError)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, kind)

    def run(x):
        with pytest.raises(TimeoutError), audit() as report:
            x.expm1(), wait_for_an_exception()
        return len(report.findings)

    before_each_verdict(monkeypatch, send)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(run, unseen()).result() == 1


def test_a_fault_in_a_rule_is_told_and_spares_the_program(monkeypatch):
    x = unseen()
    before_each_verdict(monkeypatch, lambda: 1 / 0)
    with audit() as report:
        x.expm1()
    assert (report.judged, report.not_judged) == (0, 1)
    assert "could not judge a call of aten::expm1: ZeroDivisionError" in str(report)


@pytest.mark.slow
def test_calls_at_the_limit_of_recursion_are_judged_and_the_process_ends_well():
    code = """
        import sys, torch, torch_cann_ops
        done = 0
        def descend():
            global done
            torch.ones(done + 1, dtype=torch.float64).expm1()
            done += 1
            descend()
        def depth():
            global done
            done = 0
            try:
                descend()
            except RecursionError:
                return done
        sys.setrecursionlimit(150)
        plain = depth()
        with torch_cann_ops.audit() as report:
            audited = depth()
        calls = sum(f.calls for f in report.findings if f.verdict == "refused")
        print(plain - audited, audited - calls, report.not_judged, sys.getrecursionlimit())
    """
    assert run_python(code).stdout == "0 0 0 150\n"


def test_the_programs_own_stance_outlasts_an_audit():
    with torch.compiler.set_stance("default"):
        with audit():
            torch.compiler.set_stance("fail_on_recompile")
            assert eval_frame._stance.stance == "force_eager"
        assert eval_frame._stance.stance == "fail_on_recompile"


@pytest.mark.parametrize("file", ["<string>", "<cell {}>"])
def test_code_that_is_made_anew_is_not_kept_and_has_its_own_lines(file, monkeypatch):
    monkeypatch.setattr(lines, "_MOST_PLACES", 64)
    x = torch.ones(8, 7, requires_grad=True)
    names = iter([file.format(number) for number in range(900)])  # which Python itself keeps

    def bytes_after(runs):
        for name in itertools.islice(names, runs):
            exec(compile("x * 2", name, "exec"), {"x": x})
        lines._owner_of.cache_clear()  # which has a bound of its own
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    with audit() as report:
        tracemalloc.start()
        try:
            before = bytes_after(300)
            assert bytes_after(600) - before < 600 * 50
        finally:
            tracemalloc.stop()
        for blanks in range(3):
            eval("\n" * blanks + "x[:, ::3]", {"x": x}).sum().backward()
    assert [f.line for f in report.findings] == [1, 2, 3]


@pytest.mark.parametrize("folder", ["torch_npu", "torch", "my-site-packages", "torch_cann_ops"])
def test_a_script_below_a_folder_with_a_librarys_name_has_its_lines(folder):
    file, x = f"/home/{folder}/examples/train.py", unseen()
    with audit() as report:
        eval(compile("x.expm1()", file, "eval"), {"x": x})
    assert [(f.file, f.user_file, f.line) for f in report.findings] == [(file, file, 1)]
