"""One rank of many in a single process, on torch's fake process group."""

from __future__ import annotations

import inspect
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import FakeProcessGroup

from torch_cann_ops import _dry_run
from torch_cann_ops._pretend.collectives import Exchange
from torch_cann_ops._pretend.patches import wrap, wrap_everywhere
from torch_cann_ops._tracing.import_hook import call_after

_LAUNCHER = "torch.distributed.launcher.api"


def _new_backend(_store: Any, rank: int, size: int, _timeout: Any) -> Any:
    return getattr(FakeProcessGroup, "_create_internal", FakeProcessGroup)(rank, size)


def _initialised(usual: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """No store is opened, so nothing waits for the others."""
    given = inspect.signature(usual).bind(*arguments, **named).arguments
    ours = {"rank": int(os.environ["RANK"]), "world_size": int(os.environ["WORLD_SIZE"])}
    return usual(**given | ours | {"init_method": None, "store": dist.HashStore()})


def _without_gloo(usual: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    given = inspect.signature(usual).bind(*arguments, **named).arguments
    faked = given["backend"].replace("gloo", "lone").replace("undefined", "cpu:lone,npu:hccl")
    return usual(**given | {"backend": dist.Backend(faked)})


def _launch(_usual: Any, _config: Any, entrypoint: Any, args: list[Any], *_: Any, **__: Any) -> Any:
    """In place of torchrun's agent."""
    if callable(entrypoint):
        return {int(os.environ["RANK"]): entrypoint(*args)}
    words = [str(word).replace("${local_rank}", os.environ["LOCAL_RANK"]) for word in args]
    if status := subprocess.call([entrypoint, *words]):
        sys.exit(abs(status))
    return {}


def _spawn(_usual: Any, fn: Any, args: Any = (), *_rest: Any, **_named: Any) -> Any:
    fn(int(os.environ["LOCAL_RANK"]), *args)
    return torch.multiprocessing.ProcessContext([], [])


def _receiving_objects(usual: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """torch would unpickle what never came."""
    given = inspect.signature(usual).bind(*arguments, **named).arguments
    group, source = given.get("group"), given.get("src") or 0
    if given.get("group_src") is not None:
        source = dist.get_global_rank(group, given["group_src"]) if group else given["group_src"]
    if dist.get_rank(group) >= 0 and (source != dist.get_rank() or "recv" in usual.__name__):
        raise RuntimeError(
            f"{usual.__name__}: rank {dist.get_rank()} waits for another rank's objects, but "
            "--ranks plays no other. To play all, use --dry-run torchrun in its place"
        )
    return usual(*arguments, **named)


def _checkpoint_alone() -> None:
    """torch.distributed.checkpoint would ask the others for their plans, and miss their shards."""
    from torch.distributed.checkpoint import default_planner, utils

    def alone(init: Callable[..., None], wrapper: Any, *_arguments: Any, **_named: Any) -> None:
        init(wrapper, None, False, 0)

    wrap(utils._DistWrapper, "__init__", alone)
    # Older releases give True for a plan that is valid, and later ones its faults.
    wrap(default_planner, "_validate_global_plan", lambda check, _plans, x: check([], type(x)({})))


def echo(exchanges: Sequence[Exchange], rank: int) -> None:
    """Each other rank is taken to send what this one would. What only they have stays as it is."""
    for sources, targets, reduce in exchanges:
        if (own := sources[rank]) is None or (target := targets[rank]) is None:
            continue
        if own.is_floating_point() and own.nbytes * len(targets) >= _dry_run.least_hollow:
            continue
        if reduce:
            target.copy_(reduce([own] * len(targets)).view(target.shape))
            continue
        for source, target in zip(sources, targets):
            source = own if source is None else source
            if target is not None and source.numel() == target.numel():
                target.copy_(source.reshape(target.shape))


def start() -> None:
    """For a process that has the environment of a rank, and in which "hccl" is registered."""
    dist.Backend.register_backend("lone", _new_backend, devices=["cpu"])
    plugins = dist.Backend._plugins
    plugins["HCCL"] = plugins["HCCL"]._replace(creator_fn=_new_backend)
    wrap(dist.distributed_c10d, "_new_process_group_helper", _without_gloo)
    wrap_everywhere(dist, "init_process_group", _initialised)
    for verb in ("broadcast", "scatter", "recv"):
        wrap_everywhere(dist, f"{verb}_object_list", _receiving_objects)
    call_after("torch.distributed.checkpoint", _checkpoint_alone)
    for owner in (torch.multiprocessing, sys.modules["torch.multiprocessing.spawn"]):
        wrap(owner, "start_processes", _spawn)
    call_after(_LAUNCHER, lambda: wrap(sys.modules[_LAUNCHER], "launch_agent", _launch))
