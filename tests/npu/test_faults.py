"""Injected faults: each gives a useful message, leaks nothing, and leaves the next call working."""

import contextlib
import re

import pytest
import torch

from tests import fake_cann
from tests.fake_cann.build import environment
from tests.helpers.support import MIN, SS, F, run_python


def call(x):
    """Two launches, aclnnSliceV2 and aclnnFlip, with a scratch buffer between them."""
    return SS(x, [-1], [MIN], [0], [-2])


@contextlib.contextmanager
def fails_cleanly(*phrases, error=RuntimeError):
    x = torch.arange(5.0).npu()
    fake_cann.synchronize()
    allocated = torch.npu.memory_allocated()
    left_by_torch_npu = fake_cann.counter("descriptors")  # which leaks those of a refused call
    yield
    with pytest.raises(error, match="(?s)" + ".*".join(map(re.escape, phrases))):
        call(x)
    fake_cann.synchronize()
    assert [fake_cann.counter("descriptors"), fake_cann.counter("executors")] == [
        left_by_torch_npu,
        0,
    ]
    assert torch.npu.memory_allocated() == allocated
    assert call(x).cpu().tolist() == [4, 2, 0]


@pytest.mark.parametrize("api", ["aclnnSliceV2", "aclnnFlip"])
@pytest.mark.parametrize(
    ("status", "name", "remedy"),
    [
        (161002, "ACLNN_ERR_PARAM_INVALID", "report"),
        (561103, "ACLNN_ERR_INNER_NULLPTR", "any failure below its argument checks"),
        (561112, "ACLNN_ERR_INNER_OPP_KERNEL_PKG_NOT_FOUND", "operator (kernels) package"),
        (561107, "ACLNN_ERR_INNER_OPP_PATH_NOT_FOUND", "set_env.sh"),
        (123456, "unknown status", "CANN's log"),
    ],
)
def test_phase_one(api, status, name, remedy):
    headline = f"{api}GetWorkspaceSize failed with status {status} ({name})"
    with fails_cleanly(headline, remedy, "injected failure in phase 1"):
        fake_cann.inject(f"{api}GetWorkspaceSize", status)


@pytest.mark.parametrize(
    ("function", "calls_before", "api"),
    [
        ("aclCreateTensor", 0, "aclnnSliceV2"),
        ("aclCreateTensor", 1, "aclnnSliceV2"),
        ("aclCreateIntArray", 2, "aclnnSliceV2"),
        ("aclCreateIntArray", 4, "aclnnFlip"),
    ],
)
def test_a_null_descriptor(function, calls_before, api):
    with fails_cleanly(f"{function} returned null", api, "injected null descriptor"):
        fake_cann.inject(function, calls_before=calls_before)


def test_no_memory_for_the_workspace():
    phrases = "aclnnFlip needs", "bytes of workspace. Free device memory", "NPU out of memory"
    with fails_cleanly(*phrases, error=torch.OutOfMemoryError):
        fake_cann.inject("workspace", 2**40, calls_before=1)


def test_a_cache_key_left_by_a_failed_op_is_cleared():
    x = torch.arange(3.0).npu()
    fake_cann.library().fake_leave_cache_key()
    assert F(x, [0]).cpu().tolist() == [2, 1, 0]


# A failure on the queue's thread poisons torch_npu for the rest of the process.
PHASE_TWO = """
    import os, torch, torch_cann_ops
    from tests import fake_cann
    x = torch.arange(3.0).npu()
    fake_cann.inject("aclnnFlip", 561003)
    try:
        torch_cann_ops.flip(x, 0).cpu()
    except RuntimeError as error:
        print("raised:", error)
    print("live:", fake_cann.counter("descriptors"), fake_cann.counter("executors"), flush=True)
    if os.environ["TASK_QUEUE_ENABLE"] == "0":
        print("next:", torch_cann_ops.flip(x, 0).cpu().tolist(), flush=True)
    os._exit(0)
"""


@pytest.mark.parametrize("queue", "012")
@pytest.mark.slow
def test_phase_two(queue):
    done = run_python(PHASE_TWO, env=environment(TASK_QUEUE_ENABLE=queue))
    assert re.search(r"(?s)raised:.*aclnnFlip.*live: 0 0", done.stdout)
    # From the queue's thread, torch_npu writes our message to stderr and raises its own.
    assert re.search(
        r"(?s)aclnnFlip failed with status 561003 \(ACLNN_ERR_INNER_FIND_KERNEL_ERROR\)"
        r".*kernels\) package.*injected failure in phase 2",
        done.stdout if queue == "0" else done.stderr,
    )
    assert queue != "0" or "next: [2.0, 1.0, 0.0]" in done.stdout


FLIP_THEN_SLICE = """
    import torch, torch_cann_ops
    # Without the op libraries torch_npu itself cannot copy, so no values go in or out.
    x = torch.empty(4, device="npu")
    for call in (lambda: torch_cann_ops.flip(x, 0), lambda: torch_cann_ops.slice_v2(x, [1], [3])):
        try:
            print("ran:", tuple(call().shape))
        except RuntimeError as error:
            print("raised:", error)
    print("cpu:", torch_cann_ops.flip(torch.arange(2), 0).tolist())
"""


@pytest.mark.exhaustive
def test_no_op_library():
    output = run_python(FLIP_THEN_SLICE, env=environment("without_ops")).stdout
    assert len(re.findall("raised: .*no CANN op library could be loaded.*set_env.sh", output)) == 2
    assert "aclnnFlip" in output


@pytest.mark.exhaustive
def test_a_library_without_the_symbol():
    output = run_python(FLIP_THEN_SLICE, env=environment("without_flip")).stdout
    assert re.search("raised: cannot call aclnnFlip.*none has this symbol. Upgrade CANN", output)
    assert "ran: (2,)" in output


@pytest.mark.parametrize(
    ("damaged", "reason"),
    [
        (False, "must be compiled for torch.*torch_npu.*Install one"),
        (True, "another torch.*Delete it"),
    ],
)
@pytest.mark.slow
def test_without_our_npu_library_a_call_raises_and_the_cpu_works(tmp_path, damaged, reason):
    from torch_cann_ops._native import load

    (tmp_path / load.CORE_PATH.name).symlink_to(load.CORE_PATH)
    if damaged:
        (tmp_path / load.load_npu_library().name).write_text("not a library")
    env = environment(TORCH_CANN_OPS_CACHE=str(tmp_path), CXX="no-such-compiler")
    output = run_python(FLIP_THEN_SLICE, env=env).stdout
    assert len(re.findall(f"raised: cann::.* cannot run on the NPU: .*{reason}", output)) == 2
    assert "cpu: [1, 0]" in output
