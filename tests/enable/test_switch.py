"""The switch: blocks, threads, tracers, exclusions and variables."""

import itertools
import os
import sys
import threading

import pytest
import torch
from torch._dynamo.testing import CompileCounter
from torch.fx.experimental.proxy_tensor import make_fx

from tests.helpers.support import run_python
from torch_cann_ops import audit, calls_taken, disable, enable, is_enabled, sliced
from torch_cann_ops._enable import blocks


@pytest.fixture(autouse=True)
def _off_before_and_after():
    assert not is_enabled()
    yield
    was_left_on = is_enabled()
    disable()
    assert not was_left_on


def taken():
    calls_taken(reset=True)
    x = torch.ones(40, 40, 3)
    x.flip(-1), x.flip(0), x.permute(2, 0, 1).contiguous()
    return calls_taken()


def test_calls_and_blocks():
    with enable():
        assert is_enabled()
        with disable():
            assert not is_enabled()
            enable()
        with pytest.raises(KeyError), enable():  # noqa: PT012
            disable()
            raise KeyError
        assert is_enabled()
    assert not is_enabled()
    for _ in range(100):
        enable()
        assert is_enabled()
        disable()
    assert len(blocks._entries) < 5


def test_a_decorator():
    @enable(exclude="flip")
    def nested(depth):
        return nested(depth - 1) if depth else taken()

    assert not is_enabled()
    assert (nested(2), nested.__name__) == ({"copy_": 1}, "nested")
    with pytest.raises(TypeError, match="only a plain function can be decorated"):
        enable()(lambda: (yield))


@pytest.mark.parametrize("order", sorted({*itertools.permutations([0, 0, 0, 1, 1, 1])}))
def test_two_blocks_in_any_interleaving(order):
    made, step = {}, [0, 0]
    for block in order:
        if step[block] == 0:
            # As from another thread.
            thread = threading.Thread(target=lambda key=block: made.update({key: enable()}))
            thread.start()
            thread.join()
        else:
            (made[block].__enter__ if step[block] == 1 else made[block].__exit__)()
        step[block] += 1
        assert is_enabled() == (1 in step or 2 in step)


def test_threads_that_go_in_and_out():
    seen = []

    def work():
        for _ in range(500):
            with enable():
                seen.append(is_enabled())

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    sys.setswitchinterval(interval)
    assert seen == [True] * 2000


class Switching(torch.nn.Module):
    def forward(self, x):
        with enable(exclude=["cat"]):
            y = x.flip(0)
            sliced(y)[::-2] = 1
        return y + 1


TRACERS = {
    "jit": lambda module, x: torch.jit.trace(module, x),
    "fx": lambda module, x: torch.fx.symbolic_trace(module),
    "make_fx": lambda module, x: make_fx(module)(x),
    "export": lambda module, x: torch.export.export(module, (x,), strict=False).module(),
    "strict export": lambda module, x: torch.export.export(module, (x,), strict=True).module(),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS.keys())
def test_no_graph_holds_the_switch(trace):
    x = torch.arange(4.0)
    traced = trace(Switching(), x)
    assert "cann_internal" not in traced.code
    assert traced(x).tolist() == [4, 2, 2, 2]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize("before", [enable, disable])
def test_a_compiled_block_restores_the_state(fullgraph, before):
    compiled = torch.compile(Switching(), backend="eager", fullgraph=fullgraph)
    with before():
        for _ in range(3):
            assert compiled(torch.arange(4.0)).tolist() == [4, 2, 2, 2]
            assert is_enabled() == (before is enable)


def test_the_switch_acts_at_each_call_of_a_compiled_function():
    @torch.compile(backend="eager")
    def function(x):
        with enable():
            inside = is_enabled(), (x + 1).flip(0)
        after = is_enabled()
        enable()
        return inside[0], after

    for _ in range(3):
        calls_taken(reset=True)
        assert function(torch.ones(3)) == (True, False)
        assert (is_enabled(), calls_taken()) == (True, {"flip": 1})
        disable()


def test_audits_that_overlap_leave_compilation_on():
    entered, may_leave = threading.Event(), threading.Event()

    def second():
        with audit():
            entered.set()
            may_leave.wait()

    thread = threading.Thread(target=second)
    with audit():
        thread.start()
        entered.wait()
    may_leave.set()
    thread.join()
    counter = CompileCounter()
    torch.compile(lambda x: x + 1, backend=counter)(torch.ones(1))
    assert counter.frame_count == 1


@pytest.mark.parametrize(
    ("arguments", "variables", "expected"),
    [
        ({}, {}, {"flip": 2, "copy_": 1}),
        ({"exclude": ["flip"]}, {}, {"copy_": 1}),
        ({"exclude": (torch.flip, "aten::copy_")}, {}, {}),
        ({"devices": ["npu"]}, {}, {}),
        ({"devices": torch.device("cpu"), "exclude": torch.ops.aten.copy_}, {}, {"flip": 2}),
        ({}, {"EXCLUDE": "cat, flip"}, {"copy_": 1}),
        ({}, {"DEVICES": "npu"}, {}),
        ({"exclude": []}, {"EXCLUDE": "flip"}, {"flip": 2, "copy_": 1}),
    ],
)
def test_exclusions(arguments, variables, expected, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(f"TORCH_CANN_OPS_{name}", value)
    with enable(**arguments):
        with enable(exclude=[], devices="cpu"):
            assert len(taken()) == 2
        assert taken() == expected
    assert taken() == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"exclude": ["flop"]}, "exclude must hold names from cat, .*flip, .* but got 'flop'"),
        ({"exclude": 3}, "exclude must hold names from .* but got 3"),
        ({"devices": ["cuda"]}, "devices must hold names from cpu, npu, but got 'cuda'"),
    ],
)
def test_an_unknown_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        enable(**arguments)


def with_variables(code, **variables):
    named = {f"TORCH_CANN_OPS_{name}": value for name, value in variables.items()}
    return run_python(code, env={**os.environ, **named})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variables", "on", "said"),
    [
        ({"ENABLE": "1", "SUMMARY": "1"}, True, "took these calls: flip 1\n"),
        ({"ENABLE": "yes"}, False, "must be 0 or 1, but got 'yes'"),
        ({"ENABLE": "1", "EXCLUDE": "flop"}, False, "TORCH_CANN_OPS_EXCLUDE must hold names"),
    ],
)
def test_the_variables(variables, on, said):
    code = """
        import torch, torch_cann_ops
        torch.ones(3).flip(0)
        print(torch._C._dispatch_has_kernel_for_dispatch_key("aten::flip", "BackendSelect"))
    """
    done = with_variables(code, **variables)
    assert (done.stdout, said in done.stderr) == (f"{on}\n", True)


@pytest.mark.slow
def test_a_library_that_cannot_load_does_not_stop_torchs_import(tmp_path):
    from torch_cann_ops._native import load

    (tmp_path / load.CORE_PATH.name).write_text("not a library")
    code = "import torch, _torch_cann_ops_autoload as hook; hook.autoload(); print(torch.ones(1))"
    done = with_variables(code, ENABLE="1", CACHE=str(tmp_path))
    assert done.stdout == "tensor([1.])\n"
    assert "TORCH_CANN_OPS_ENABLE has no effect: torch_cann_ops cannot load" in done.stderr


@pytest.mark.slow
def test_torch_is_left_alone_until_one_of_our_ops_is_traced():
    code = """
        import sys, torch
        library, seen = torch.library.Library("aten", "IMPL"), []
        def copy_(keys, *arguments):
            seen.append(1)
            below = keys.remove(torch._C.DispatchKey.BackendSelect)
            return torch.ops.aten.copy_.default.redispatch(below, *arguments)
        library.impl("copy_", copy_, "BackendSelect", with_keyset=True)
        hooks = list(sys.meta_path)

        import torch_cann_ops
        x = torch.ones(400, 400)
        torch_cann_ops.sliced(x)[::2] = 1
        torch_cann_ops.enable()
        seen.clear()
        x.t().contiguous()
        print(seen, sys.meta_path == hooks, "torch._dynamo" in sys.modules)

        import torch._inductor.lowering
        from torch._functorch import partitioners
        def state():
            return partitioners.get_default_op_list, torch._inductor.config.save_config_portable()
        for function in (lambda x: x.flip(0), lambda x: torch_cann_ops.flip(x, 0)):
            before = repr(state())
            torch.compile(function, backend="aot_eager")(x)
            print("torch_cann_ops._tracing.inductor" in sys.modules, repr(state()) == before)
    """
    done = run_python(code)
    assert done.stdout == "[1] True False\nFalse True\nTrue False\n"
    assert "leaves copy_ alone" in done.stderr


def test_a_stored_switch_holds_inside_its_block_and_may_be_entered_again():
    with disable():
        on, off = enable(), disable()
        with on:
            with on:
                assert is_enabled()
            assert is_enabled()
            with off:
                assert not is_enabled()
            assert is_enabled()
        assert not is_enabled()


def test_a_forked_child_is_rid_of_another_threads_block():
    code = """
        import os, threading
        from torch_cann_ops import disable, enable, is_enabled
        enable(exclude=["index_put", "copy"])
        thread = threading.Thread(target=lambda: disable().__enter__())
        thread.start()
        thread.join()
        if os.fork():
            os.wait()
        print(is_enabled(), flush=True)
    """
    assert run_python(code).stdout == "True\nFalse\n"
