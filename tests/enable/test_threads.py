"""We start torch's thread pool only where torch would, and never hang in a forked child."""

import pytest

from tests.helpers.support import run_python

pytestmark = pytest.mark.slow

IN_A_CHILD = """
    import os, signal, torch
    torch.set_num_threads(2)

    def in_a_child(function):
        if (child := os.fork()) == 0:
            signal.alarm(30)
            try:
                os._exit(int(function()))
            finally:
                os._exit(9)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
"""

CALLS = """
    import numpy as np
    from torch_cann_ops import enable, flip, sliced

    def ones(*shape):
        return torch.from_numpy(np.ones(shape))  # which starts no threads

    def calls(n):
        return {
            "permute": lambda: ones(n, 64, 4).permute(2, 0, 1).contiguous(),
            "transpose": lambda: ones(n, 256).t().contiguous(),
            "broadcast": lambda: ones(n, 256).copy_(ones(256, n).t()[:1]),
            "flip": lambda: ones(n, 64, 4).flip(-1),
            "cat": lambda: torch.cat([ones(n, 256, 2)[..., :1]] * 6, -1),
            "roll": lambda: ones(n, 16, 16).roll((8, 8), (1, 2)),
            "gradient": lambda: torch.ops.aten.slice_backward(ones(n, 128), [n, 256], 1, 0, 256, 2),
            "index": lambda: ones(n, 64, 4)[..., [3, 2, 1, 0]],
            "select": lambda: ones(n, 64, 4).index_select(2, torch.tensor([3, 2, 1, 0])),
            "select rows": lambda: ones(n, 64, 4).index_select(1, torch.arange(64)),
            "cast": lambda: ones(256, n).t().to(torch.float, memory_format=torch.contiguous_format),
            "shuffle": lambda: torch.pixel_shuffle(ones(n, 4, 8, 8), 2),
            "unshuffle": lambda: torch.pixel_unshuffle(ones(n, 4, 8, 8), 2),
            "unfold": lambda: torch.nn.functional.unfold(ones(n, 4, 8, 8), 2, stride=2),
            "upsample": lambda: torch.nn.functional.interpolate(ones(n, 4, 4, 4), scale_factor=2),
        }
"""


def test_the_pool_starts_where_torchs_would():
    """A child that uses the pool hangs if its parent started it, and each start adds a thread."""
    code = """
    import threading

    def starts_the_pool(call):
        def count():
            torch.get_num_threads()
            before = set(os.listdir("/proc/self/task"))
            call()
            found.append(bool(set(os.listdir("/proc/self/task")) - before))

        found = []
        thread = threading.Thread(target=count)  # OpenMP keeps a pool for each calling thread
        thread.start()
        thread.join()
        return found[0]

    for n in (100, 128, 129, 256, 257, 4000):
        for name, call in calls(n).items():
            native = starts_the_pool(call)
            with enable():
                ours = starts_the_pool(call)
            assert ours == native or (native and n < 4000), (name, n, ours)
            print(ours)
    """
    assert set(run_python(IN_A_CHILD + CALLS + code, after=None).stdout.split()) == {
        "True",
        "False",
    }


def test_no_call_of_ours_hangs_in_a_forked_child():
    code = """
    from torch_cann_ops._ops.table import SLICE_BACKWARD
    z = torch.randn(2000, 256, dtype=torch.complex128)
    ours = {
        "flip": lambda: flip(z, 1),
        "conjugate": lambda: flip(z.conj(), 1),
        "signs": lambda: SLICE_BACKWARD.overload(z.conj(), [4000], [0], [4000], [0], [2]),
        "assign": lambda: sliced(x := ones(4000, 256)).__setitem__(np.s_[::-2], 3) or x,
        "cast": lambda: sliced(x := ones(2000, 256)).__setitem__(np.s_[:], z.real) or x,
    }
    with enable():
        for name, call in {**calls(4000), **ours}.items():
            expected = call().numpy()
            z + z
            assert in_a_child(lambda: np.array_equal(call().numpy(), expected)) == 1, name
    print(torch.get_num_threads())
    """
    assert run_python(IN_A_CHILD + CALLS + code, after=None).stdout == "2\n"


def test_the_child_may_be_the_first_to_import_us():
    code = """
    x = torch.ones(2000, 256) + 1
    print(in_a_child(lambda: __import__("torch_cann_ops").flip(x, 1).shape == x.shape))
    """
    assert run_python(IN_A_CHILD + code, after=None).stdout == "1\n"
