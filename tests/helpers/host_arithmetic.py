"""Arithmetic for NPU tensors, which the stand-in lacks, so that whole programs can run on it.

Only the aten ops named here are computed on the host. Ours, and all copies, still reach aclnn.
"""

import contextlib
import functools
import warnings

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from tests import fake_cann

_NAMES = """abs add.Tensor add_.Tensor addmm all any bitwise_and.Tensor bitwise_or.Tensor cumsum
    div.Tensor div.Scalar eq.Tensor equal isclose isnan mean.dim mm mse_loss mse_loss_backward
    mul.Tensor mul.Scalar ne.Tensor neg ones_like sgn sum sum.dim_IntList tanh tanh_backward"""


def _on_host(op, *args, **kwargs):
    device = next(x.device for x in tree_leaves(args) if torch.is_tensor(x) and not x.is_cpu)
    host_args = tree_map_only(torch.Tensor, torch.Tensor.cpu, args)
    result = op(*host_args, **{key: value for key, value in kwargs.items() if key != "device"})
    if op._schema.is_mutable:
        return args[0].copy_(result)
    return tree_map_only(torch.Tensor, lambda x: x.contiguous().to(device), result)


@contextlib.contextmanager
def host_arithmetic():
    with torch.library._scoped_library("aten", "IMPL") as library:
        for name in _NAMES.split() if fake_cann.ACTIVE else []:
            packet, _, overload = name.partition(".")
            op = getattr(getattr(torch.ops.aten, packet), overload or "default")
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # that a kernel is overridden
                library.impl(op, functools.partial(_on_host, op), "PrivateUse1")
        yield
