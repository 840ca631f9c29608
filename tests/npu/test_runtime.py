"""Order, streams, devices, threads, graphs and leaks. test_setups.py varies the queue mode."""

import os
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tests import fake_cann
from tests.helpers.mixed_calls import check_compiled, expected_of, mixed_calls, values_of
from tests.helpers.support import MAX, F, run_python

QUEUE_IS_ON = os.environ.get("TASK_QUEUE_ENABLE") != "0"


def test_a_call_stays_behind_queued_work_and_does_not_wait_for_it():
    x = torch.zeros(5).npu().fill_(0)  # torch_npu waits for the first launch of a process
    with fake_cann.launches() as seen:
        syncs = fake_cann.counter("syncs")
        # A call that waited for the held queue would end the process.
        with fake_cann.held(QUEUE_IS_ON):
            for value in range(8):
                x.fill_(value)
            result = F(x, [0])
        assert fake_cann.counter("syncs") == syncs
    assert result.cpu().tolist() == [7] * 5
    assert [launch["api"] for launch in seen] == ["aclnnInplaceFillScalar"] * 8 + ["aclnnFlip"]


def test_freed_scratch_and_workspace_do_not_spoil_pending_calls():
    inputs = [torch.rand(6, 9) for _ in range(20)]
    moved = [x.npu() for x in inputs]
    results = [mixed_calls(moved.pop(0)) for _ in inputs]
    assert [*map(values_of, results)] == [*map(expected_of, inputs)]


def test_a_side_stream():
    x = torch.zeros(3, 4).npu()
    side = torch.npu.Stream()
    with fake_cann.launches() as seen:
        x.fill_(3)
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            result = F(x, [0])
    assert result.cpu().unique().tolist() == [3]
    assert seen[0]["stream"] != seen[1]["stream"] == side.npu_stream


def test_a_streams_core_limits_are_applied():
    x = torch.zeros(3, 4).npu()
    side = torch.npu.Stream()
    torch.npu.set_stream_limit(side, cube_num=4, vector_num=8)
    with torch.npu.stream(side):
        before = fake_cann.counter("core_limits_applied")
        F(x, [0])
        side.synchronize()
        assert fake_cann.counter("core_limits_applied") > before


def test_an_input_on_a_device_that_is_not_current():
    x = torch.rand(3, 5)
    moved = x.to("npu:1")
    torch.npu.set_device(0)
    with fake_cann.launches() as seen:
        results = mixed_calls(moved)
        assert torch.npu.current_device() == 0
    assert (
        {launch["device"] for launch in seen} == {result.device.index for result in results} == {1}
    )
    assert values_of(results) == expected_of(x)


def test_several_threads_at_once():
    def work(seed):
        x = torch.arange(20.0).view(4, 5) + seed
        moved = x.to(f"npu:{seed % 2}")
        return all(values_of(mixed_calls(moved)) == expected_of(x) for _ in range(50))

    with fake_cann.launches() as seen, ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))
    assert len(seen) == 8 * 50 * 4


def test_graph_capture_and_replay():
    x = torch.zeros(3, 5).npu()
    graph = torch.npu.NPUGraph()
    with fake_cann.launches() as seen, torch.npu.graph(graph):
        results = mixed_calls(x)
    assert len(seen) == 4
    for _ in range(2):
        fresh = torch.rand(3, 5)
        x.copy_(fresh)
        graph.replay()
        assert values_of(results) == expected_of(fresh)


@pytest.mark.slow
def test_aot_eager():
    assert check_compiled("aot_eager") == {"aclnnFlip", "aclnnSliceV2"}


@pytest.mark.exhaustive
def test_npugraph_ex():
    # In a process of its own: after npugraph_ex, torchair no longer imports.
    code = """
        from tests.helpers.mixed_calls import check_compiled, fake_cann
        print({"aclnnFlip", "aclnnSliceV2"} <= check_compiled("npugraph_ex"))
        print(fake_cann.counter("replays") > 0)
    """
    assert run_python(code).stdout.split()[-2:] == ["True", "True"]


KEEPS_EVERY_CLOSURE = """
    #include <functional>
    #include <string>
    int kept = 0;
    namespace at_npu::native {
    struct OpCommand {
      static void RunOpApiV2(const std::string&, const std::function<int()>&, bool);
    };
    void OpCommand::RunOpApiV2(const std::string&, const std::function<int()>& launch, bool) {
      ++kept;
      (*new std::function<int()>(launch))();
    }
    }
"""


@pytest.mark.slow
def test_a_queue_that_keeps_a_launch_keeps_no_descriptor(tmp_path):
    """torch_npu does not promise when it lets go of a closure."""
    built = tmp_path / "queue.so"
    command = "c++", "-std=c++17", "-shared", "-fPIC", "-xc++", "-", "-o", built
    subprocess.run(command, input=KEEPS_EVERY_CLOSURE, text=True, check=True)
    code = """
        import ctypes, sys, torch
        queue = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
        from tests import fake_cann
        from torch_cann_ops import flip
        flip(torch.empty(3, device="npu"), 0)
        print(ctypes.c_int.in_dll(queue, "kept").value, fake_cann.counter("descriptors"))
    """
    assert run_python(code, built).stdout == "1 0\n"


def resident_bytes():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * resource.getpagesize()


@pytest.mark.slow
def test_50_000_calls_leave_everything_flat():
    x = torch.rand(4, 12).npu()
    views = [x, x.t(), x.view(torch.uint8), x.view(torch.complex128)]

    def thousand_calls():
        for view in views * 50:
            _, odd, _ = mixed_calls(view)
            torch.ops.cann.slice_backward(odd, [view.shape[1]], [1], [MAX], [1], [2])
            with pytest.raises(RuntimeError, match="dims must be in the range"):
                F(view, [2])
        torch.npu.synchronize()

    def held_resources():
        counters = ["descriptors", "executors", "device_bytes"]
        return [*map(fake_cann.counter, counters), torch.npu.memory_allocated()]

    fake_cann.synchronize()
    left_by_torch_npu = held_resources()[:2]  # which leaks those of a call that fails
    for _ in range(10):  # until torch_npu's queue has been all the way round
        thousand_calls()
    before, resident = held_resources(), resident_bytes()
    for _ in range(50):
        thousand_calls()
    assert held_resources() == before
    assert before[:2] == left_by_torch_npu
    assert resident_bytes() - resident < 2**20  # 21 bytes a call
