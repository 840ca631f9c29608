"""Which calls reach CANN. Values are checked in the tests that take a `device`."""

import dataclasses

import pytest
import torch
import torch_npu
from hypothesis import given, settings

from tests import fake_cann, strategies
from tests.support import MAX, MIN, SS, F, S, assert_exact, random_bits, to_device
from torch_cann_ops import explain, sliced
from torch_cann_ops._cli.check import DTYPES


def launched(op, x, *lists):
    moved = to_device(x, "npu")
    with fake_cann.launches() as seen:
        result = op(moved, *lists)
    assert_exact(result, op, x, lists)
    return seen


def column(seen, field):
    return [launch[field] for launch in seen]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_slice_of_many_axes_is_one_launch_on_the_ai_core(dtype):
    seen = launched(S, random_bits((8, 4, 6), dtype), [1, -MAX], [MAX, 5], [0, -1], [2, 3])
    assert [(launch["api"], launch["engine"]) for launch in seen] == [("aclnnSliceV2", "AI Core")]
    assert [seen[0][name] for name in ("starts", "ends", "steps")] == [[1, 0], [8, 4], [2, 3]]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_flip_is_on_the_ai_core_unless_it_reverses_single_bytes(dtype):
    x = random_bits((5, 6), dtype)
    assert [(s["api"], s["engine"]) for s in launched(F, x, [0])] == [("aclnnFlip", "AI Core")]
    assert column(launched(F, x, [1]), "engine") == ["AI CPU" if x.itemsize == 1 else "AI Core"]


def test_native_flip_is_on_the_ai_cpu_where_ours_is_not():
    x = torch.zeros(4, 8, dtype=torch.bfloat16).npu()
    with fake_cann.launches() as seen:
        torch.flip(x, [0])
        F(x, [0])
    assert column(seen, "engine") == ["AI CPU", "AI Core"]


def test_rows_at_odd_addresses_are_aligned_and_then_flipped_on_the_ai_core():
    seen = launched(F, torch.arange(33, dtype=torch.uint8)[1:].view(4, 8), [0])
    assert column(seen, "api") == ["aclnnInplaceCopy", "aclnnFlip"]
    assert column(seen, "engine") == ["AI Core"] * 2


def test_complex128_keeps_its_dtype_only_where_halves_need_a_ninth_axis():
    x = random_bits([2] * 8, torch.complex128)
    assert column(launched(F, x, [1, 3, 5, 7]), "dtype") == ["complex128"]
    assert column(launched(F, x, [0, 2, 4, 6]), "dtype") == ["int64"]


@pytest.mark.parametrize(
    "view", [lambda x: x.transpose(1, 2), lambda x: x[:, :1].expand(8, 4096, 512)]
)
def test_workspace_follows_the_window_and_not_the_input(view):
    x = view(torch.rand(8, 128, 512).half())
    seen = launched(S, x, [-4], [MAX], [1], [1])
    assert sum(column(seen, "workspace")) <= x[:, -4:].numel() * 2 + 512


def test_a_long_span_never_reaches_the_slice_kernel():
    x = random_bits([2**24 + 3], torch.uint8)
    assert column(launched(S, x, [0], [MAX], [0], [2**23]), "api") == ["aclnnInplaceCopy"]
    assert column(launched(S, x, [4], [MAX], [0], [2**23]), "api") == ["aclnnSliceV2"]


def test_negative_steps_slice_first_and_flip_only_the_result():
    seen = launched(SS, torch.rand(50, 40), [-1, 5], [MIN, 9], [0, 1], [-10, 1])
    assert column(seen, "api") == ["aclnnSliceV2", "aclnnFlip"]
    assert seen[1]["shape"] == [5, 4]


@pytest.mark.parametrize(
    ("step", "apis"),
    [
        (2, ["aclnnInplaceZero", "aclnnInplaceCopy"]),
        (-2, ["aclnnInplaceZero", "aclnnFlip", "aclnnInplaceCopy"]),
    ],
)
def test_the_gradient_fills_one_buffer_however_many_axes_were_sliced(step, apis):
    x = torch.zeros(6, 6, 6).npu().requires_grad_()
    result = sliced(x)[::2, 1:, ::step]
    with fake_cann.launches() as seen:
        (grad,) = torch.autograd.grad(result, x, result.detach())
    assert column(seen, "api") == apis
    assert grad.is_npu


@pytest.mark.parametrize("view", [lambda x: x, torch.t, lambda x: x[3:, 1::2]])
def test_a_private_format_is_converted_and_the_input_is_unchanged(view):
    torch.npu.config.allow_internal_format = True
    x = torch.arange(17 * 33).half().view(17, 33)
    tiled = torch_npu.npu_format_cast(x.npu(), 29)
    torch.npu.config.allow_internal_format = False
    pointer = tiled.data_ptr()
    for op, lists in [(F, ([0],)), (S, ([1], [MAX], [1], [3]))]:
        assert_exact(op(view(tiled), *lists), op, view(x), lists)
    assert (tiled.data_ptr(), torch_npu.get_npu_format(tiled)) == (pointer, 29)


def test_a_plain_format_is_not_retagged():
    x = torch.rand(2, 3, 4, 5).npu()
    F(x, [1])
    assert torch_npu.get_npu_format(x) == 0  # NCHW


@settings(max_examples=500)
@given(call=strategies.calls())
def test_explain_says_what_the_stand_in_saw(call):
    op, x, lists = call
    told = [dataclasses.asdict(call) for call in explain(op, x, *lists, quiet=True).calls]
    seen = launched(op, x, *lists)
    fields = ["api", "engine", "dtype", "shape", "strides", "result_shape"]
    fields += ["axes", "starts", "ends", "steps"]
    assert [[c[f] for f in fields] for c in told] == [[s.get(f, []) for f in fields] for s in seen]
