"""Which calls reach CANN, and where the model of CANN runs them."""

import pytest
import torch
import torch_npu
from hypothesis import assume, given, settings

from tests import fake_cann
from tests.helpers import strategies
from tests.helpers.answers import ANSWERS
from tests.helpers.launches import apis, engines, named, verdicts
from tests.helpers.support import (
    BACKWARD,
    MAX,
    MIN,
    SS,
    F,
    S,
    assert_exact,
    check_write,
    index_of,
    random_bits,
    to_device,
)
from torch_cann_ops import explain, sliced
from torch_cann_ops._cli.cases import DTYPES


def launched(op, x, *lists):
    moved = to_device(x, "npu")
    with fake_cann.launches() as seen:
        result = op(moved, *lists)
    assert_exact(result, op, x, lists)
    return seen


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_slice_of_many_axes_is_one_launch_on_the_ai_core(dtype):
    seen = launched(S, random_bits((8, 4, 6), dtype), [1, -MAX], [MAX, 5], [0, -1], [2, 3])
    assert (apis(seen), engines(seen)) == (["SliceV2"], {"AI Core"})
    assert [named(seen[0])[name] for name in ("starts", "ends", "steps")] == [
        [1, 0],
        [8, 4],
        [2, 3],
    ]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_flip_is_one_call_unless_it_reverses_single_bytes(dtype):
    x = random_bits((5, 6), dtype)
    rows, columns = launched(F, x, [0]), launched(F, x, [1])
    assert apis(rows) == ["Flip"]
    assert apis(columns) == (
        ["InplaceCopy", "Flip", "InplaceCopy"] if x.itemsize == 1 else ["Flip"]
    )
    assert engines(rows + columns) == {"AI Core"}


def test_native_flip_is_on_the_ai_cpu_where_ours_is_not():
    x = torch.zeros(4, 8, dtype=torch.bfloat16).npu()
    with fake_cann.launches() as seen:
        torch.flip(x, [0])
        F(x, [0])
    assert [verdict.engine for verdict in verdicts(seen)] == ["AI CPU", "AI Core"]


def test_rows_at_odd_addresses_are_aligned_and_then_flipped_on_the_ai_core():
    seen = launched(F, torch.arange(33, dtype=torch.uint8)[1:].view(4, 8), [0])
    assert (apis(seen), engines(seen)) == (["InplaceCopy", "Flip"], {"AI Core"})


def test_an_expanded_input_is_reversed_before_it_grows():
    seen = launched(F, random_bits((1, 8), torch.bfloat16).expand(4, 8), [1])
    assert (apis(seen), engines(seen)) == (["Flip", "InplaceCopy"], {"AI Core"})
    assert named(seen[0])["source"]["sizes"] == [8]


def test_complex128_keeps_its_dtype_only_where_halves_need_a_ninth_axis():
    x = random_bits([2] * 8, torch.complex128)
    assert [named(s)["source"]["dtype"] for s in launched(F, x, [1, 3, 5, 7])] == ["complex128"]
    assert [named(s)["source"]["dtype"] for s in launched(F, x, [0, 2, 4, 6])] == ["int64"]


@pytest.mark.parametrize(
    "view", [lambda x: x.transpose(1, 2), lambda x: x[:, :1].expand(8, 4096, 512)]
)
def test_the_work_follows_the_window_and_not_the_input(view):
    x = view(torch.rand(8, 128, 512).half())
    seen = launched(S, x, [-4], [MAX], [1], [1])
    assert sum(verdict.bytes for verdict in verdicts(seen)) <= 2 * x[:, -4:].numel() * x.itemsize


def test_a_long_span_never_reaches_the_slice_kernel():
    x = random_bits([2**24 + 3], torch.uint8)
    assert apis(launched(S, x, [0], [MAX], [0], [2**23])) == ["InplaceCopy"]
    assert apis(launched(S, x, [4], [MAX], [0], [2**23])) == ["SliceV2"]


def test_negative_steps_slice_first_and_flip_only_the_result():
    seen = launched(SS, torch.rand(50, 40), [-1, 5], [MIN, 9], [0, 1], [-10, 1])
    assert apis(seen) == ["SliceV2", "Flip"]
    assert named(seen[1])["source"]["sizes"] == [5, 4]


@pytest.mark.parametrize(
    ("shape", "dtype", "index", "expected"),
    [
        ((4, 4), torch.float32, (slice(None, None, 2),) * 2, ["ConstantPadNd"]),
        ((2, 4, 28, 28), torch.float16, (..., slice(2, 26), slice(2, 26)), ["ConstantPadNd"]),
        ((6, 6), torch.float32, (slice(1, None), slice(None, None, -2)), ["Flip", "ConstantPadNd"]),
        ((7, 40), torch.float32, slice(None, None, 2), ["InplaceZero", "InplaceCopy"]),
        ((5, 7), torch.float32, (slice(None, None, 2),) * 2, ["ConstantPadNd", "InplaceCopy"]),
    ],
)
def test_the_gradient_takes_the_fewest_kernels(shape, dtype, index, expected):
    x = torch.zeros(shape, dtype=dtype).npu().requires_grad_()
    result = sliced(x)[index]
    with fake_cann.launches() as seen:
        torch.autograd.grad(result, x, result.detach())
    assert (apis(seen), engines(seen)) == (expected, {"AI Core"})
    assert sum(verdict.kernels for verdict in verdicts(seen)) == len(expected)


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


def assert_told(explanation, seen):
    """explain names the calls that the stand-in saw, and the model's verdicts on them."""
    assert [call.api for call in explanation.calls] == [launch["api"] for launch in seen]
    for call, launch, verdict in zip(explanation.calls, seen, verdicts(seen)):
        given = named(launch)
        source = given.get("source", given["target"])
        assert (call.dtype, call.shape, call.strides) == (
            source["dtype"],
            source["sizes"],
            source["strides"],
        )
        assert (call.result_shape, call.engine) == (given["target"]["sizes"], verdict.engine)
        for name in ("axes", "starts", "ends", "steps", "pads"):
            assert getattr(call, name) == given.get(name, [])


@settings(max_examples=150)
@given(call=strategies.calls())
def test_any_read_or_gradient_is_on_the_ai_core_as_explain_says(call):
    op, x, lists = call
    if torch.npu.get_device_name().startswith("Ascend310B"):
        assume(all((item.step or 1) > 0 for item in index_of(op, x.dim(), lists)))
    everything = launched(op, x, *lists)
    assert_told(explain(op, to_device(x, "npu"), *lists, quiet=True), everything)

    def watched(*arguments):
        with fake_cann.launches() as seen:
            result = BACKWARD(*arguments)
        assert_told(explain(BACKWARD, *arguments, quiet=True), seen)
        everything.extend(seen)
        return result

    check_write(watched, op, x, lists, "npu", watch=False)
    assert engines(everything) <= {"AI Core"} or x.dim() == 8


def is_well_formed(argument):
    if isinstance(argument, list):
        return all(map(is_well_formed, argument))
    if not isinstance(argument, dict) or "scalar" in argument or 0 in argument["sizes"]:
        return True
    if len(argument["sizes"]) > 8:
        return False
    reaches = [(size - 1) * step for size, step in zip(argument["sizes"], argument["strides"])]
    return (
        min([0, *argument["strides"]])
        == 0
        <= argument["offset"]
        < argument["storage"] - sum(reaches)
    )


def test_the_stand_in_refuses_what_cann_refuses():
    soc = explain("flip", torch.ones(()), 0, quiet=True).family.replace("A3", "A2")
    missed = []
    # Phase 1 does not always check these, but the vendor's pages forbid them, as the stand-in does.
    for row in (row for row in ANSWERS if all(map(is_well_formed, row["args"]))):
        refuses = fake_cann.refuses(row["api"], row["args"])
        assert not refuses or row["kernels"][soc] == "refused", row
        missed += [row] * (row["kernels"][soc] == "refused" and not refuses)
    # These depend on the engine, which only the model knows.
    assert len(missed) < 20, missed
