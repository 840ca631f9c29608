"""The Python wrappers, and the shortcut that they take past torch.ops."""

import itertools
import re

import numpy as np
import pytest
import torch

import torch_cann_ops
from tests.helpers.cases import refused_cases, valid_cases
from tests.helpers.support import F, assert_exact, to_device
from torch_cann_ops import flip, slice_v2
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
    result = getattr(SHORTCUT, case.op._opname)(x, *case.lists, torch.contiguous_format)
    assert_exact(result, case.op, case.make(), case.lists)
    assert result.grad_fn.name().startswith("Cann")


@refused_cases
def test_the_wrappers_raise_the_ops_errors(case):
    with pytest.raises(RuntimeError, match=f"^{re.escape(f'{case.op.name()}: {case.expected}')}$"):
        getattr(torch_cann_ops, case.op._opname)(case.make(), *case.lists)


BOUNDS = [None, 0, 1, -2, 9, 2**63, -(2**63) - 1, 10**30, -(10**30)]


@pytest.mark.parametrize("form", [list, lambda values: np.array(values, dtype=object)])
def test_none_and_any_int_are_bounds_as_in_a_slice(form):
    for start, end, step in itertools.product(BOUNDS, BOUNDS, [None, 2, -1, 2**64, -(2**64)]):
        lists = [form([value]) for value in (start, end, 0, step)]
        result = torch_cann_ops.strided_slice(torch.arange(5), *lists)
        assert result.tolist() == list(range(5))[start:end:step]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: flip(x, 1.0), "flip: dims must hold ints, but got float 1.0"),
        (lambda x: flip(x, "0"), "flip: dims must hold ints, but got str '0'"),
        (lambda x: flip(x, None), "flip: dims must hold ints, but got None"),
        (lambda x: flip(x, [[0]]), "flip: dims must hold ints, but got list [0]"),
        (lambda x: flip(None, 0), "flip: x must be a tensor, but got NoneType"),
        (lambda x: flip(x.numpy(), 0), "flip: x must be a tensor, but got ndarray"),
        (lambda x: slice_v2(x, [np.float32(1.7)], [3]), "slice_v2: starts must hold ints or None"),
        (lambda x: slice_v2(x, [0], torch.ones(1)), "slice_v2: ends must hold ints or None"),
        (lambda x: slice_v2(x, [0], [1], [None]), "slice_v2: axes must hold ints, but got None"),
        (lambda x: flip(x, 0, memory_format="nhwc"), "flip: memory_format must be a torch.memory"),
        (
            lambda x: torch_cann_ops.explain("flip", x),
            "explain: missing 1 required positional argument: 'dims'",
        ),
    ],
)
def test_a_wrong_type_gets_a_short_type_error(call, message):
    with pytest.raises(TypeError, match=f"^{re.escape(message)}.{{0,60}}$"):
        call(torch.ones(3))


FORMATS = [torch.contiguous_format, torch.preserve_format, torch.channels_last]


@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (3, 0, 2, 1)], ids=str)
def test_memory_format(memory_format, order, device):
    x = torch.empty_permuted((2, 3, 6, 8), order).copy_(torch.rand(2, 3, 6, 8))
    moved = to_device(x, device)
    for result, expected in [
        (flip(moved, [-1, 1], memory_format=memory_format), x.flip(-1, 1)),
        (slice_v2(moved, [1], [None], [2], [2], memory_format=memory_format), x[:, :, 1::2]),
    ]:
        assert result.stride() == torch.empty_like(expected, memory_format=memory_format).stride()
        assert torch.equal(result.cpu(), expected)


def test_memory_format_refusals():
    with pytest.raises(
        RuntimeError, match="channels_last needs an input of rank 4, but got rank 2"
    ):
        flip(torch.ones(2, 3), 0, memory_format=torch.channels_last)
    with pytest.raises(RuntimeError, match=r"must not repeat an axis, but got \[1, -3\]"):
        flip(torch.ones(2, 3, 4, 5), [1, -3], memory_format=torch.channels_last)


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
