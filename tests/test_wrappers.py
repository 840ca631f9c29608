"""The Python wrappers, and the shortcut that they take past torch.ops."""

import re

import numpy as np
import pytest
import torch

import torch_cann_ops
from tests.cases import refused_cases, valid_cases
from tests.support import F, assert_exact, to_device
from torch_cann_ops._native.load import SHORTCUT


@pytest.mark.parametrize(
    "form",
    [list, tuple, torch.Size, np.array, torch.tensor, iter, lambda v: [*map(np.int32, v)]],
    ids=["list", "tuple", "Size", "array", "tensor", "iterator", "numpy ints"],
)
def test_wrappers_take_lists_in_any_usual_form(form):
    x = torch.arange(24).view(4, 6)
    for function in (torch_cann_ops.slice_v2, torch_cann_ops.strided_slice):
        result = function(x, form([1, 0]), form([6, 3]), form([1, 0]), form([2, 1]))
        assert torch.equal(result, x[:3, 1::2])
        assert torch.equal(function(x, form([1, 2]), form([3, 5])), x[1:3, 2:5])
    assert torch.equal(torch_cann_ops.flip(x, form([1, 0])), x.flip(0, 1))


@pytest.mark.parametrize("dim", [1, -1, np.int64(1), np.array(1), torch.tensor(1), range(1, 2)])
def test_flip_takes_one_dim(dim):
    x = torch.arange(6).view(2, 3)
    assert torch.equal(torch_cann_ops.flip(x, dims=dim), x.flip(1))


@valid_cases
@pytest.mark.skipif(SHORTCUT is None, reason="Python's headers are not installed")
def test_the_shortcut_gives_the_ops_result(case, device):
    x = to_device(case.make(), device).requires_grad_()
    result = getattr(SHORTCUT, case.op._opname)(x, *case.lists)
    assert_exact(result, case.op, case.make(), case.lists)
    assert result.grad_fn.name().startswith("Cann")


@refused_cases
def test_the_wrappers_raise_the_ops_errors(case):
    with pytest.raises(RuntimeError, match=f"^{re.escape(f'{case.op.name()}: {case.expected}')}$"):
        getattr(torch_cann_ops, case.op._opname)(case.make(), *case.lists)


def test_a_bound_beyond_int64_is_refused_and_not_wrapped_around():
    with pytest.raises(RuntimeError, match="argument 'ends'"):
        torch_cann_ops.slice_v2(torch.ones(3), [0], [2**64])


def test_subclasses_and_modes_get_their_call():
    seen = []

    class Subclass(torch.Tensor):
        pass

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    x = torch.ones(3)
    assert type(torch_cann_ops.flip(x.as_subclass(Subclass), 0)) is Subclass
    with Mode():
        torch_cann_ops.flip(x, 0)
    assert seen == [F]
