import weakref

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from tests.helpers.cases import valid_cases
from tests.helpers.host_arithmetic import host_arithmetic
from tests.helpers.support import BACKWARD, MAX, SS, F, S, native, reaching_aclnn, to_device


def in_double(x):
    return x.to(torch.complex128 if x.is_complex() else torch.float64, copy=True)


def opcheck(op, x, *lists):
    checks = ["test_schema", "test_faketensor"]
    if x.is_cpu or op is BACKWARD:  # the graph is the same on every device
        checks.append("test_aot_dispatch_dynamic")
    if x.is_cpu:  # torch has not written this check for the NPU
        checks.append("test_autograd_registration")
    with host_arithmetic():
        return torch.library.opcheck(op, (x.requires_grad_(), *lists), test_utils=checks)


@valid_cases
@pytest.mark.slow
def test_opcheck(case, device):
    outcomes = opcheck(case.op, to_device(case.make(), device), *case.lists)
    assert set(outcomes.values()) == {"SUCCESS"}


@pytest.mark.slow
def test_opcheck_of_the_gradient(device):
    outcomes = opcheck(BACKWARD, torch.rand(2, 3).to(device), [7], [5], [0], [1], [-2])
    assert set(outcomes.values()) == {"SUCCESS"}


@valid_cases
@pytest.mark.slow
def test_gradcheck(case, device):
    def call(x):
        return case.op(x.to(device), *case.lists).cpu()

    x = in_double(case.make()).requires_grad_()
    if call(x).numel() == 0:  # gradcheck has nothing to compare
        (grad,) = torch.autograd.grad(call(x).sum(), x)
        assert torch.equal(grad, torch.zeros_like(x))
        return
    fast = x.numel() > 64
    assert torch.autograd.gradcheck(call, x, check_forward_ad=True, fast_mode=fast)
    assert torch.autograd.gradgradcheck(call, x, check_fwd_over_rev=True, fast_mode=fast)


def test_the_gradient_of_a_step(device):
    x = torch.zeros(4).to(device).requires_grad_()
    ones = torch.ones(1).to(device).expand(2)
    with reaching_aclnn(device):
        S(x, [1], [MAX], [0], [2]).backward(ones)
    assert x.grad.cpu().tolist() == [0, 1, 0, 1]


def test_jvp_moves_the_tangent():
    _, tangent = torch.func.jvp(lambda x: F(x, [0]), (torch.zeros(3),), (torch.arange(3.0),))
    assert tangent.tolist() == [2, 1, 0]


CALLS = pytest.mark.parametrize(
    ("op", "lists"),
    [
        (F, ([0, 2],)),
        (S, ([1, 0], [MAX, 3], [-1, 1], [2, 1])),
        (SS, ([-1, 1], [0, 3], [2, 0], [-2, 1])),
    ],
    ids=["flip", "slice_v2", "strided_slice"],
)

TRANSFORMS = {
    "grad": lambda f: torch.func.grad(lambda x: f(x).sum()),
    "jvp": lambda f: lambda x: torch.func.jvp(f, (x,), (x.cos(),)),
    "jacrev": torch.func.jacrev,
    "jacfwd": torch.func.jacfwd,
    "hessian": lambda f: torch.func.hessian(lambda x: f(x).sum()),
    "per_sample_grad": lambda f: (
        lambda x: torch.vmap(torch.func.grad(lambda y: f(y).sum()))(torch.stack([x, 2 * x]))
    ),
    "nested_vmap": lambda f: (
        lambda x: torch.vmap(torch.vmap(f, 3), 1)(
            x[:, None, ..., None] * torch.arange(2.0).view(2, 1, 1, 1) + torch.arange(3.0)
        )
    ),
    "functionalize": torch.func.functionalize,
    "vectorized_jacobian": lambda f: (
        lambda x: torch.autograd.functional.jacobian(f, x, vectorize=True)
    ),
    "checkpoint": lambda f: (
        lambda x: torch.autograd.grad(
            checkpoint(f, x.requires_grad_(), use_reentrant=False).sum(), x
        )
    ),
    "autocast": lambda f: torch.autocast("cpu")(lambda x: (f(x), f(x @ torch.eye(5)))),
    "inference_mode": lambda f: torch.inference_mode()(lambda x: f(x + 1)),
}


@CALLS
@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS.keys())
@pytest.mark.filterwarnings("error:.*performance drop.*")
def test_transforms_equal_native(op, lists, transform):
    x = torch.rand(3, 4, 5)
    ours = transform(lambda x: op(x.sin(), *lists) ** 2)(x.clone())
    expected = transform(lambda x: native(op, x.sin(), *lists) ** 2)(x.clone())
    torch.testing.assert_close(ours, expected)


@valid_cases
@pytest.mark.parametrize("batch_dim", [0, -1])
def test_vmap(case, batch_dim):
    samples = [case.make() * factor for factor in (1, 2, 3)]
    result = torch.vmap(lambda x: case.op(x, *case.lists), batch_dim)(
        torch.stack(samples, batch_dim)
    )
    assert torch.equal(result, torch.stack([native(case.op, x, *case.lists) for x in samples]))


@pytest.mark.parametrize("axes", [[], list(range(8))])
def test_vmap_and_its_gradient_at_rank_8(axes):
    lists = ([-1] * len(axes), [0] * len(axes), axes, [-1] * len(axes))
    x = torch.rand(3, 3, 2, *[3] * 6)

    def per_sample(call):
        return torch.vmap(torch.func.grad(lambda x: (call(x) ** 2).sum()), 2)(x)

    torch.testing.assert_close(
        per_sample(lambda x: SS(x, *lists)), per_sample(lambda x: native(SS, x, *lists))
    )


@CALLS
def test_vmap_makes_one_call(op, lists):
    with torch.profiler.profile() as profile:
        torch.vmap(lambda x: op(x, *lists), 1)(torch.rand(3, 7, 4, 5))
    assert sum(event.name == op.name() for event in profile.events()) == 2  # batched, then plain


@CALLS
def test_backward_does_not_keep_the_input(op, lists):
    leaf = torch.rand(3, 4, 5, requires_grad=True)
    x = leaf + 1
    storage = weakref.ref(x.untyped_storage())
    result = op(x, *lists)
    del x
    assert storage() is None
    result.sum().backward()
    assert leaf.grad.sum() == result.numel()


def test_a_long_chain_of_nodes_is_freed():
    leaf = torch.ones(2, requires_grad=True)
    x = leaf
    for _ in range(100_000):
        x = F(x, [0])
    alive = weakref.ref(leaf)
    del x, leaf
    assert alive() is None
