"""The command's flags for a rehearsal."""

import pytest

from tests.audit.test_command import AUDIT, command, script
from tests.helpers.support import run_python

pytestmark = pytest.mark.slow

SHARDED = """
    import torch.distributed as dist
    from torch.distributed.fsdp import fully_shard
    dist.init_process_group("cpu:gloo,npu:hccl")
    torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
    dist.all_gather_object(names := [None] * 64, "one")
    dist.all_reduce(ones := torch.ones(1).npu())
    dist.barrier(dist.new_group(backend="gloo"))
    print(dist.get_rank(), ones.item(), names.count("one"), flush=True)
    model = torch.nn.Sequential(*(torch.nn.Linear(1 << 14, 1 << 14) for _ in range(64)))
    optimizer = torch.optim.AdamW([[*map(fully_shard, model)], fully_shard(model)][1].parameters())
    torch.save(model.state_dict(), "model.pt")
    import torch.distributed.checkpoint as dcp
    dcp.save(model[0].state_dict(), checkpoint_id="step-0")
    dcp.load(model[0].state_dict(), checkpoint_id="step-0")
    dist.gather_object("two", names, dst=11)
    assert names == ["two"] * 64
    try: dist.broadcast_object_list(names, 0)
    except RuntimeError as error: print(error, file=sys.stderr)
    while True:
        model(torch.ones(4, 1 << 14).npu()).sum().backward()
        optimizer.step()
"""


@pytest.mark.parametrize(
    "launcher", [(), pytest.param(("torchrun", "--nproc-per-node=8"), marks=pytest.mark.exhaustive)]
)
def test_one_rank_of_many_for_a_few_steps(launcher, tmp_path):
    flags = "--soc", "Ascend910B3", "--ranks", "64", "--rank", "11", "--steps", "2"
    done, report = command(tmp_path, *flags, *launcher, script(tmp_path, SHARDED))
    assert (done.returncode, report["complete"], report["dry_run"]) == (0, True, True), done.stderr
    assert (done.stdout.count("64.0"), done.stdout.splitlines()[0]) == (1, "11 64.0 64")
    assert [done.stderr.count(text) for text in ("uploads are real", "step 2 of 2")] == [1, 1]
    (memory,) = report["memory"]
    assert (memory["rank"], memory["device"], memory["capacity"] >> 30) == (11, "npu:3", 60)
    assert memory["held"]["optimizer state"] >> 30 == 2
    assert 4 < memory["peak_allocated"] / 2**30 < 10
    assert not [*tmp_path.glob("model.pt"), *tmp_path.glob("step-0")]
    assert "broadcast_object_list: rank 11 waits for another rank's objects" in done.stderr


def test_an_optimizer_that_never_got_to_step_is_told(tmp_path):
    body = """
        critic, maker = (torch.optim.SGD([x.npu().requires_grad_()]) for _ in range(2))
        for _ in range(5):
            critic.step()
    """
    done, report = command(tmp_path, "--pretend-npu", "--steps=2", script(tmp_path, body))
    assert (done.returncode, [f["cause"] for f in report["cautions"]]) == (0, ["steps"])
    assert "What ran fits" in done.stdout


@pytest.mark.parametrize(
    ("body", "status", "verdict", "complete"),
    [
        ("take(); os.kill(os.getpid(), signal.SIGKILL)", -9, "refused", False),
        ("limit(); take()", 1, "refused", False),
        ("limit()\ntry: take()\nexcept torch.OutOfMemoryError: x.npu()", 0, "caution", True),
    ],
)
def test_an_overflow(body, status, verdict, complete, tmp_path):
    opening = (
        "def take(): return torch.empty(1 << 30, device='npu')\n"
        "def limit(): torch.npu.set_per_process_memory_fraction(1.0)\n"
    )
    done, report = command(tmp_path, "--dry-run", "--memory=2", script(tmp_path, opening + body))
    (told,) = [*report["findings"], *report["cautions"]]
    assert (done.returncode, report["complete"]) == (status, complete)
    assert (told["verdict"], told["cause"], told["line"]) == (verdict, "memory", 6)
    assert ("It does not fit" in done.stdout) == (verdict == "refused")


@pytest.mark.parametrize(
    "flags", ["--ranks=0", "--rank=1", "--ranks=2 --rank=2", "--steps=-1", "--memory=nan"]
)
def test_a_bad_value(flags):
    done = run_python(None, *AUDIT, *flags.split(), "setup.py", check=False)
    flag, value = flags.split()[-1].split("=")
    assert (done.returncode, flag in done.stderr, value in done.stderr.split("got")[1]) == (
        2,
        True,
        True,
    )
