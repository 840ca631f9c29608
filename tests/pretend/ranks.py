"""Jobs of two ranks, on loopback. Each function runs in a process of its own, and forks them."""

import copy
import datetime
import functools
import os
import tempfile
import warnings

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.testing import assert_close

from torch_cann_ops import audit, pretend_npu


def _on_two_ranks(program):
    def rank_main(rank, file):
        torch.set_num_threads(1)
        torch.npu.set_device(rank)
        torch.manual_seed(0)
        dist.init_process_group(init_method=f"file://{file}", rank=rank, world_size=2)
        program(rank)
        dist.barrier()
        dist.destroy_process_group()

    @functools.wraps(program)
    def main():
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        warnings.simplefilter("ignore")
        pretend_npu()
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.start_processes(
                rank_main, [f"{folder}/store"], 2, start_method="fork"
            )

    return main


def _of(*values, dtype=torch.float32):
    return torch.tensor(values).to(dtype).npu()


@_on_two_ranks
def collectives_give_true_values(rank):
    from torch.distributed import _functional_collectives as functional

    kind = dist.ReduceOp
    reductions = {
        kind.SUM: [5, 6],
        kind.PRODUCT: [6, 8],
        kind.MIN: [2, 2],
        kind.MAX: [3, 4],
        kind.AVG: [2.5, 3],
    }
    for is_async in (False, True):

        def run(collective, *arguments, is_async=is_async, **named):
            work = collective(*arguments, async_op=is_async, **named)
            assert not is_async or (work.wait() and work.is_completed())
            first = arguments[0]
            return first.tolist() if torch.is_tensor(first) else [x.tolist() for x in first]

        def own(dtype=torch.float32):
            return _of(2 + rank, 4 - 2 * rank, dtype=dtype)

        for op, expected in [*reductions.items(), (dist._make_nccl_premul_sum(2.0), [10, 12])]:
            assert run(dist.all_reduce, own(), op) == expected
        for dtype in (torch.int8, torch.int16, torch.bfloat16, torch.complex64):
            assert run(dist.all_reduce, own(dtype)) == [5, 6]
        assert run(dist.reduce, own(), 1) == [[2, 4], [5, 6]][rank]
        assert run(dist.broadcast, own(torch.float8_e5m2), 1) == [3, 2]
        assert run(dist.all_gather, [own(), own()], own()) == [[2, 4], [3, 2]]
        assert run(dist.all_gather, [_of(0), own()], own()[: rank + 1]) == [[2], [3, 2]]
        assert run(dist.all_gather_into_tensor, _of(0, 0, 0, 0), own()) == [2, 4, 3, 2]
        assert run(dist.reduce_scatter, _of(0), [*own().split(1)]) == [5 + rank]
        assert run(dist.reduce_scatter_tensor, _of(0), own(), kind.MAX) == [3 + rank]
        assert (
            run(dist.all_to_all, [_of(0), _of(0)], [*own().split(1)])
            == [[[2], [3]], [[4], [2]]][rank]
        )
        sizes = [[0, 1], [2, 1]][rank], [[0, 2], [1, 1]][rank]
        assert (
            run(dist.all_to_all_single, _of(*[0] * sum(sizes[0])), own(), *sizes)
            == [[3], [2, 4, 2]][rank]
        )
        assert run(dist.scatter, _of(0), [*own().split(1)] if rank else None, 1) == [3 - rank]
        gathered = None if rank else [own(), own()]
        run(dist.gather, own(), gathered, 0)
        assert rank or gathered[1].tolist() == [3, 2]
    got, world = _of(0, 0), dist.group.WORLD
    pair = [dist.P2POp(dist.irecv, got, 1 - rank), dist.P2POp(dist.isend, own(), 1 - rank)]
    assert all(work.wait() for work in dist.batch_isend_irecv(pair))
    assert got.tolist() == [[3, 2], [2, 4]][rank]
    assert functional.all_reduce(own(), "avg", world).tolist() == [2.5, 3]
    assert functional.all_gather_tensor(own(), 0, world).tolist() == [2, 4, 3, 2]
    assert functional.reduce_scatter_tensor(own(), "sum", 0, world).tolist() == [5 + rank]
    alone = [dist.new_group([member], backend="hccl") for member in range(2)][rank]
    assert functional.all_reduce(own(), "sum", alone).tolist() == own().tolist()
    dist.all_gather_object(objects := [None, None], {"rank": rank})
    assert (objects[1], dist.get_backend(alone), dist.is_hccl_available()) == (
        {"rank": 1},
        "hccl",
        True,
    )


@_on_two_ranks
def work_ends_however_it_is_waited_for(rank):
    got, later = _of(0), _of(0)
    if rank == 0:
        dist.isend(_of(7), 1)
    dist.barrier()
    if rank == 1:
        dist.recv(got, 0)
    work = dist.irecv(later, 0) if rank else dist.isend(_of(8), 1)
    work.get_future().wait()
    assert [work.wait(), work.wait(datetime.timedelta(seconds=1)), work.is_completed()] == [
        True
    ] * 3
    assert (got.item(), later.item()) == (7 * rank, 8 * rank)
    with dist._coalescing_manager(device=got.device, async_ops=True) as together:
        dist.all_reduce(got)
        dist.all_reduce(later)
    together.wait()
    assert dist.all_reduce(later, async_op=True).wait(datetime.timedelta(seconds=60))
    assert (got.item(), later.item()) == (7, 16)


@_on_two_ranks
def shards_draw_numbers_of_their_own(_rank):
    from torch.distributed import tensor

    mesh = tensor.init_device_mesh("npu", (2,))
    first, second = (
        tensor.randn(2, 3, device_mesh=mesh, placements=[tensor.Shard(0)]).full_tensor()
        for _ in range(2)
    )
    assert len({*first.flatten().tolist(), *second.flatten().tolist()}) == 12
    with audit() as report:
        nn.functional.dropout(tensor.ones(4, device_mesh=mesh, placements=[tensor.Shard(0)]))
    assert report.cautions == []
    copied = tensor.randn(3, device_mesh=mesh, placements=[tensor.Replicate()]).to_local()
    dist.all_gather(both := [_of(0, 0, 0), _of(0, 0, 0)], copied)
    assert (torch.equal(*both), torch.npu.initial_seed()) == (True, 0)


@_on_two_ranks
def a_refused_collective_is_told_and_carried_out(rank):
    group = dist.new_group(backend="hccl")
    host, wide, turned = torch.ones(2), _of(1, dtype=torch.float64), _of([1, 2], [3, 4]).t()
    bits, got = _of(1 + rank, dtype=torch.int32), _of(0, 0)
    with audit() as report:
        for x in (host, wide, turned):
            dist.all_reduce(x, group=group)
        dist.all_reduce(bits, dist.ReduceOp.BOR, group)
        dist.all_reduce(bits, dist.ReduceOp.MAX, group)
        source = dist.recv(got, group=group) if rank else dist.send(turned[:, 0], 1, group)
    assert [x.tolist() for x in (host, wide, turned, bits)] == [[2, 2], [2], [[2, 6], [4, 8]], [3]]
    assert {f.verdict for f in report.findings} == {"refused"}
    assert (sum(f.calls for f in report.findings), report.not_judged) == (4 + rank, 0)
    assert not rank or (source, got.tolist()) == (0, [2, 4])
    with pytest.raises(ValueError, match=r"monitored_barrier .* GLOO"):
        dist.monitored_barrier(group)


@_on_two_ranks
def parallel_models_give_the_gradients_of_one_process(rank):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
    from torch.distributed.tensor import DTensor, parallel

    def whole(model):
        grads = [p.grad for p in model.parameters()]
        return [(g.full_tensor() if isinstance(g, DTensor) else g).cpu() for g in grads]

    def trained(model, x):
        with audit() as report:
            model(x.npu()).square().mean().backward()
        assert [f for f in report.findings if f.verdict == "refused"] == []
        assert not [op for op in report.not_judged_by_op if not op.startswith("aten::")]
        return model

    x, mesh = torch.randn(8, 4), init_device_mesh("npu", (2,))
    plain = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3))
    normed = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Tanh())
    fresh, mine = (lambda model=plain: copy.deepcopy(model).npu()), x.chunk(2)[rank]
    synced = nn.SyncBatchNorm.convert_sync_batchnorm(fresh(normed))
    plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
    found = [
        whole(trained(nn.parallel.DistributedDataParallel(fresh(), [rank]), mine)),
        whole(trained(fully_shard(fresh(), mesh=mesh), mine)),
        whole(trained(parallel.parallelize_module(fresh(), mesh, plan), x)),
    ]
    sharded = trained(FullyShardedDataParallel(fresh(), device_id=rank, use_orig_params=True), mine)
    with FullyShardedDataParallel.summon_full_params(sharded, with_grads=True):
        found.append(whole(sharded))
    found.append(whole(trained(nn.parallel.DistributedDataParallel(synced), mine)))
    for model in (plain, normed):
        model(x).square().mean().backward()
    assert_close(found, [whole(plain)] * 4 + [whole(normed)])
    assert_close(synced.state_dict(), normed.state_dict(), check_device=False)
