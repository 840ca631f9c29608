"""What the tests share: inputs, the NumPy oracle, and child processes."""

import contextlib
import math
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch

import torch_cann_ops  # noqa: F401
from tests import fake_cann
from tests.helpers import forks
from torch_cann_ops._native import build, compiler, store

ROOT = Path(__file__).parents[2]
# For run_python, where the child would spend most of its time on importing dynamo.
COMPILER = "torch._inductor.compile_fx"
MAX, MIN = 2**63 - 1, -(2**63)
# torch 2.7 turns a symbolic min or max into a guard, so there we recompile as native slices do.
CLAMPS_GUARD = torch.__version__ < "2.8"
beyond_torch_2_7 = pytest.mark.skipif(CLAMPS_GUARD, reason="torch 2.7 cannot trace this")
S, SS, F = (getattr(torch.ops.cann, name).default for name in ("slice_v2", "strided_slice", "flip"))
BACKWARD = torch.ops.cann.slice_backward.default


def random_bits(shape, dtype):
    """Every bit pattern is as likely, so NaNs with payloads turn up."""
    count = math.prod(shape) * dtype.itemsize
    limit = 2 if dtype == torch.bool else 256
    return torch.randint(limit, (count + 16,), dtype=torch.uint8)[:count].view(dtype).view(shape)


def to_device(x, device):
    """Moves the whole storage, so that the strides, offset and lazy signs stay as they are."""
    if device == "cpu":
        return x
    storage = torch.empty(0, dtype=torch.uint8).set_(x.untyped_storage())
    padded = torch.cat([storage, storage.new_zeros(16 - len(storage) % 16)])
    moved = padded.to(device).view(x.dtype).as_strided(x.shape, x.stride(), x.storage_offset())
    moved = moved.conj() if x.is_conj() else moved
    return torch._neg_view(moved) if x.is_neg() else moved


def bytes_of(x):
    """A NumPy array of x's shape, with one more axis for the bytes of each element."""
    x = x.detach().resolve_conj().resolve_neg()
    storage = torch.empty(0, dtype=torch.uint8, device=x.device).set_(x.untyped_storage()).cpu()
    return np.lib.stride_tricks.as_strided(
        storage.numpy()[x.storage_offset() * x.itemsize :],
        (*x.shape, x.itemsize),
        (*(stride * x.itemsize for stride in x.stride()), 1),
    )


def index_of(op, rank, lists):
    index = [slice(None)] * rank
    if op is F:
        for dim in lists[0] if rank else []:
            index[dim] = slice(None, None, -1)
    else:
        for start, end, axis, step in zip(*lists):
            index[axis] = slice(start, end, step)
    return tuple(index)


def native(op, x, *lists):
    """The same call through aten's advanced indexing, which has every transform."""
    for dim, item in enumerate(index_of(op, x.dim(), lists)):
        x = x.index_select(dim, torch.tensor(range(x.shape[dim])[item], dtype=torch.long))
    return x.clone()


def on_other_device(op, x, *lists):
    """Runs the kernel that CUDA would get, on a CPU tensor."""
    return op.redispatch(torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA), x, *lists)


def assert_exact(result, op, x, lists):
    """`result` is fresh, contiguous, and byte for byte what NumPy takes from the CPU tensor `x`."""
    np.testing.assert_array_equal(
        bytes_of(result), bytes_of(x)[index_of(op, x.dim(), lists)], strict=True
    )
    assert result.dtype == x.dtype
    assert result.stride() == torch.empty(result.shape, device="meta").stride()
    assert (result.is_conj(), result.is_neg(), result.storage_offset()) == (False, False, 0)


@contextlib.contextmanager
def reaching_aclnn(device, expected=True):
    """Right values prove little on an NPU: torch_npu would get them by a trip to the CPU."""
    if device != "npu":
        yield
        return
    with fake_cann.launches() as seen:
        before = fake_cann.counter("host_copies"), fake_cann.counter("syncs")
        yield
        assert (fake_cann.counter("host_copies"), fake_cann.counter("syncs")) == before
    assert bool(seen) == expected


def object_of(library, name):
    (unit,) = [unit for unit in library.units if unit.name == name]
    return build.object_path(library, unit, compiler.find(library), store.cache_folder())


def share_objects(cache):
    """Starts a cache with the objects that are compiled already, so that a build only links."""
    shutil.copytree(store.cache_folder() / "objects", cache / "objects", copy_function=os.symlink)


def run_python(
    code, *arguments, env=None, python=sys.executable, cwd=ROOT, check=True, after="torch"
):
    """Runs code, or with `code=None` just the arguments, in a process of its own.

    Where `env` allows, that is a fork of one that has imported the module `after` and nothing else.
    Our kernels avoid torch's thread pool in a fork, so a test of threads passes None.
    """
    program = [] if code is None else ["-c", textwrap.dedent(code)]
    command = [python, *program, *map(str, arguments)]
    options = {"env": env or os.environ, "cwd": cwd, "timeout": 1200}
    if after and forks.can_run(command, options["env"]):
        done = forks.run(command, after, **options)
    else:
        done = subprocess.run(command, capture_output=True, text=True, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def symbols(*arguments):
    lines = subprocess.check_output(["nm", "--demangle", *arguments], text=True).splitlines()
    return {line[19:] for line in lines}


def check_write(run, op, x, lists, device, watch=True):
    """slice_backward puts values, here with their axes stored in reverse order, into zeros."""
    if op is F:
        return
    expected = np.zeros((*x.shape, x.itemsize), np.uint8)
    window = expected[index_of(op, x.dim(), lists)]
    values = random_bits(window.shape[:-1][::-1], x.dtype).permute([*range(x.dim())][::-1])
    window[...] = bytes_of(values)
    moved = to_device(values, device)
    with reaching_aclnn(device if watch else None, x.numel() > 0):
        result = run(moved, [x.shape[axis] for axis in lists[2]], *lists)
    np.testing.assert_array_equal(bytes_of(result), expected, strict=True)
