"""A large result is advised to take huge pages, and the advice ends with the tensor."""

import os
from pathlib import Path

import pytest

from tests.helpers.support import run_python

MODES = Path("/sys/kernel/mm/transparent_hugepage/enabled")
pytestmark = pytest.mark.skipif(not MODES.exists(), reason="needs Linux's huge pages")

# In a new process, since a used heap may have room for a large block.
OPENING = """
    import re, torch, torch_cann_ops
    from torch.nn import functional

    def advised():
        return len(re.findall(r"VmFlags:.* hg", open("/proc/self/smaps").read()))

    x = torch.arange(2**23, dtype=torch.float32).view(2, 4, 1024, 1024)  # 32 MiB
"""


def test_each_large_result_is_advised_while_it_lives():
    code = """
    rows = torch.tensor([1, 0])
    for call in [
        "torch_cann_ops.flip(x, 3)",
        "torch.ops.cann.slice_backward(x[:1], [2], [0], [1], [0], [1])",
        *("x.flip(0)", "x.flip(3)", "x.clone()", "x.mT.contiguous()", "x.double()"),
        *("torch.cat([x[0], x[1]])", "x.roll(1, 0)", "x.roll((1, 1), (2, 3))"),
        *("x[rows]", "x.index_select(0, rows)", "x.index_select(1, torch.arange(4))"),
        *("torch.pixel_shuffle(x, 2)", "functional.interpolate(x[:, :1], scale_factor=2)"),
    ]:
        with torch_cann_ops.enable():
            result = eval(call)
        assert advised() == wanted, call
        assert torch.equal(result, eval(call)), call
        del result
        assert advised() == 0, call
    print("ok")
    """
    wanted = int("[never]" not in MODES.read_text())
    assert run_python(f"{OPENING}    {wanted = }{code}").stdout == "ok\n"


def test_long_runs_stay_torchs_in_a_process_without_huge_pages():
    code = """
    import ctypes
    PR_SET_THP_DISABLE = 41
    assert ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0
    with torch_cann_ops.enable():
        x.flip(0), torch.stack(list(x))
    print(torch_cann_ops.calls_taken().total())
    """
    assert run_python(OPENING + code).stdout == "0\n"


def test_no_advice_for_what_is_smaller_or_not_written_whole_or_not_torchs():
    code = """
    targets = torch.empty(2, *x.shape)[0], torch.empty_like(x).share_memory_()
    with torch_cann_ops.enable():
        results = x.flatten()[1:].flip(0), [target.copy_(x) for target in targets]
    print(advised())
    """
    assert run_python(OPENING + code).stdout == "0\n"


@pytest.mark.slow
def test_no_advice_stays_on_the_heap():
    code = """
    torch_cann_ops.flip(x, 0), print(advised())
    """
    never_mapped = {**os.environ, "MALLOC_MMAP_MAX_": "0"}
    assert run_python(OPENING + code, env=never_mapped).stdout == "0\n"
