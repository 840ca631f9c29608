import pytest
import torch
from hypothesis import given, settings

from tests.helpers import strategies
from tests.helpers.cases import valid_cases
from tests.helpers.support import (
    BACKWARD,
    MAX,
    MIN,
    SS,
    F,
    S,
    assert_exact,
    bytes_of,
    check_write,
    index_of,
    on_other_device,
    reaching_aclnn,
    run_python,
    to_device,
)
from torch_cann_ops._ops.table import BY_QUALIFIED_NAME


def check_call(op, x, lists, device):
    moved = to_device(x, device)
    takes_something = bytes_of(x)[index_of(op, x.dim(), lists)].size > 0
    with reaching_aclnn(device, takes_something):
        result = op(moved, *lists)
    assert result.device == moved.device
    assert not torch._C._is_alias_of(result, moved)
    assert_exact(result, op, x, lists)
    return result


@valid_cases
def test_values(case, device):
    result = check_call(case.op, case.make(), case.lists, device)
    assert case.expected is None or result.cpu().tolist() == case.expected


@valid_cases
def test_other_devices(case):
    x = case.make()
    result = on_other_device(case.op, x, *case.lists)
    assert not torch._C._is_alias_of(result, x)
    assert_exact(result, case.op, x, case.lists)


@valid_cases
def test_meta(case):
    x = case.make()
    real, meta = case.op(x, *case.lists), case.op(x.to("meta"), *case.lists)
    assert (meta.shape, meta.stride(), meta.dtype) == (real.shape, real.stride(), real.dtype)


@settings(max_examples=400)
@given(call=strategies.calls())
def test_any_call_matches_numpy(call, device):
    op, x, lists = call
    check_call(op, x, lists, device)
    check_write(BACKWARD, op, x, lists, device)


@settings(max_examples=150)
@given(call=strategies.calls())
def test_any_call_matches_numpy_on_other_devices(call):
    op, x, lists = call
    assert_exact(on_other_device(op, x, *lists), op, x, lists)
    check_write(lambda *args: on_other_device(BACKWARD, *args), op, x, lists, "cpu")


@pytest.mark.slow
def test_a_device_without_views():
    code = """
        import torch, torch._lazy.ts_backend
        from torch_cann_ops import flip, sliced
        torch._lazy.ts_backend.init()
        x = torch.arange(5.0).to("lazy").requires_grad_()
        picked = sliced(x)[:0:-2]
        (grad,) = torch.autograd.grad(picked, x, picked.detach())
        print([y.detach().cpu().int().tolist() for y in (flip(x, 0), flip(x, []), picked, grad)])
    """
    assert (
        run_python(code).stdout == "[[4, 3, 2, 1, 0], [0, 1, 2, 3, 4], [4, 2], [0, 0, 2, 0, 4]]\n"
    )


def test_offsets_past_32_bits(device):
    x = torch.empty(2**32 + 64, dtype=torch.uint8, device=device)
    x[-4:].copy_(torch.tensor([1, 2, 3, 4], dtype=torch.uint8))
    x[2:3].copy_(torch.tensor([9], dtype=torch.uint8))
    assert S(x, [-4], [MAX], [0], [2]).cpu().tolist() == [1, 3]
    assert S(x, [2], [MAX], [0], [2**32 + 60]).cpu().tolist() == [9, 3]
    assert SS(x, [-1], [MIN], [0], [-(2**32) - 61]).cpu().tolist() == [4, 9]
    assert F(x[-4:], [0]).cpu().tolist() == [4, 3, 2, 1]


def test_a_negated_gradient_leaves_positive_zeros(device):
    grad = to_device(torch._neg_view(torch.ones(1)), device)
    result = BACKWARD(grad, [2], [1], [2], [0], [1]).cpu()
    assert result.tolist() == [0, -1]
    assert result.signbit().tolist() == [False, True]


def test_the_table_holds_every_op():
    defined = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("cann::")}
    assert defined == set(BY_QUALIFIED_NAME)


def test_the_schemas_are_as_released():
    """Exported programs hold these, so a change needs a migration."""
    lists = "SymInt[] starts, SymInt[] ends, int[] axes, SymInt[] steps) -> Tensor"
    assert [str(op._schema) for op in (F, S, SS, BACKWARD)] == [
        "cann::flip(Tensor self, int[] dims) -> Tensor",
        f"cann::slice_v2(Tensor self, {lists}",
        f"cann::strided_slice(Tensor self, {lists}",
        f"cann::slice_backward(Tensor self, SymInt[] axis_sizes, {lists}",
    ]
