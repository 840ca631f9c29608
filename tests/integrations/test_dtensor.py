"""Two real gloo processes, over loopback."""

import datetime
import os
import sys

import pytest
import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode

from tests.helpers.support import MAX, MIN, SS, F, S
from torch_cann_ops import sliced

# Each with the axes that it touches. Calls that differ only in their lists follow one another.
CALLS = [
    (F, ([1],), {1}),
    (F, ([0],), {0}),
    (F, ([-1, 0],), {0, 2}),
    (S, ([1], [MAX], [1], [2]), {1}),
    (S, ([2], [MAX], [1], [3]), {1}),
    (S, ([1], [4], [0], [1]), {0}),
    (SS, ([-1], [MIN], [-2], [-2]), {1}),
    (SS, ([3, 0], [0, 1], [0, 2], [-1, 1]), {0, 2}),
]


def check_call(mesh, placement, op, lists, touched):
    whole = torch.rand(5, 7, 1, requires_grad=True)  # every axis shards unevenly
    expected = op(whole, *lists)
    grad = torch.rand_like(expected)
    expected.backward(grad)

    x = distribute_tensor(whole.detach(), mesh, [placement]).requires_grad_()
    stays = not placement.is_shard() or placement.dim not in touched
    with CommDebugMode() as forward:
        result = op(x, *lists)
    assert result.placements == (placement if stays else Replicate(),)
    assert (forward.get_total_counts() == 0) == stays
    assert torch.equal(result.full_tensor(), expected)

    spread_grad = distribute_tensor(grad, mesh, result.placements)
    with CommDebugMode() as backward:
        result.backward(spread_grad)
    assert backward.get_total_counts() == 0
    assert torch.equal(x.grad.full_tensor(), whole.grad)


def check_partial(mesh, rank):
    for reduction, total, placement in [("sum", 3, Partial()), ("max", 2, Replicate())]:
        x = DTensor.from_local(torch.arange(4.0) * (rank + 1), mesh, [Partial(reduction)])
        result = F(x, [0])
        assert result.placements == (placement,)
        assert torch.equal(result.full_tensor(), total * torch.arange(4.0).flip(0))


def check_compiled(mesh):
    def function(x, n):
        return sliced(x)[:, :n] * 2, sliced(x)[:, ::-1] + 1

    # Inductor itself fails on a DTensor with a symbolic slice, native or ours.
    compiled = torch.compile(function, backend="aot_eager", dynamic=True, fullgraph=True)
    for columns, n in [(12, 3), (13, 4), (6, -2)]:
        whole = torch.rand(4, columns)
        results = compiled(distribute_tensor(whole, mesh, [Shard(0)]), n)
        torch.testing.assert_close([y.full_tensor() for y in results], list(function(whole, n)))


def worker(rank, folder):
    from torch_cann_ops.integrations import dtensor

    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    store = dist.FileStore(str(folder / "store"), 2)
    timeout = datetime.timedelta(seconds=60)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=timeout)
    dtensor.register()
    torch.manual_seed(0)
    mesh = dist.device_mesh.init_device_mesh("cpu", (2,))
    for placement in (Shard(0), Shard(1), Shard(2), Replicate()):
        for call in CALLS:
            check_call(mesh, placement, *call)
    check_partial(mesh, rank)
    check_compiled(mesh)
    dist.barrier()
    (folder / f"{rank}.done").touch()
    os._exit(0)  # gloo's threads now and then abort an orderly shutdown


@pytest.mark.slow
def test_values_gradients_and_communication(tmp_path):
    torch.multiprocessing.spawn(worker, (tmp_path,), nprocs=2)
    assert len(list(tmp_path.glob("*.done"))) == 2
