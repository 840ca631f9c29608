"""explain without an NPU. tests/npu holds it against what the stand-in saw."""

import pytest
import torch

import torch_cann_ops
from torch_cann_ops import explain


def meta(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


def test_it_prints_what_it_returns(capsys):
    explanation = explain("flip", meta(4, 1024, 768, dtype=torch.bfloat16), 1, soc="A3")
    assert capsys.readouterr().out == f"{explanation}\n"
    assert "aclnnFlip on the AI Core: int16 [4, 1024, 768]" in str(explanation)
    assert "same width" in explanation.calls[0].why


@pytest.mark.parametrize(
    "op",
    [
        "slice_v2",
        "cann::slice_v2",
        torch_cann_ops.slice_v2,
        torch.ops.cann.slice_v2,
        torch.ops.cann.slice_v2.default,
    ],
)
def test_an_op_in_any_form_with_the_wrappers_defaults(op):
    (call,) = explain(op, torch.zeros(4, 6), (1,), ends=[9], steps=[2]).calls
    assert (call.api, call.axes, call.ends, call.result_shape) == ("aclnnSliceV2", [0], [4], [2, 6])


@pytest.mark.parametrize(
    ("soc", "family", "slice_api", "slice_dtype", "byte_flip"),
    [
        ("Ascend910B", "910", "aclnnSliceV2", "float16", "AI CPU"),
        ("Ascend910ProA", "910", "aclnnSliceV2", "float16", "AI CPU"),
        ("Ascend910PremiumA", "910", "aclnnSliceV2", "float16", "AI CPU"),
        ("Ascend910B2C", "A2", "aclnnSliceV2", "bfloat16", "AI CPU"),
        ("Ascend910_9362", "A3", "aclnnSliceV2", "bfloat16", "AI CPU"),
        ("Ascend950DT_9581", "950", "aclnnSliceV2", "bfloat16", "AI Core"),
        ("Ascend310P7", "310P", "aclnnInplaceCopy", "int16", "AI CPU"),
        ("Ascend999Z", "unknown", "aclnnSliceV2", "float16", "AI CPU"),
    ],
)
def test_chips(soc, family, slice_api, slice_dtype, byte_flip):
    sliced = explain("slice_v2", meta(9, dtype=torch.bfloat16), [1], [5], soc=soc)
    assert (sliced.family, sliced.calls[0].api) == (family, slice_api)
    assert sliced.calls[0].dtype == slice_dtype
    assert explain("flip", meta(9, dtype=torch.uint8), 0, soc=soc).calls[0].engine == byte_flip


@pytest.mark.parametrize(
    ("run", "dtype"), [(8, "int64"), (12, "int32"), (6, "int16"), (3, "uint8")]
)
def test_bytes_are_widened_as_far_as_their_run_allows(run, dtype):
    assert explain("flip", meta(5, run, dtype=torch.uint8), 0).calls[0].dtype == dtype


def test_notes():
    assert "nothing is launched" in str(explain("flip", meta(0), 0))
    assert "lazy conjugation" in str(explain("flip", meta(2, dtype=torch.complex64).conj(), 0))


@pytest.mark.parametrize(
    ("arguments", "soc", "error", "message"),
    [
        (("flip", meta(3), 0), "310B", NotImplementedError, "Ascend310B1 does not have"),
        (("flip", meta(3), 1), "A2", RuntimeError, r"cann::flip: dims must be in the range"),
        (("flip", meta(3), 0), "a2", ValueError, "soc must be a chip's name.*but got 'a2'"),
        ((torch.flip, meta(3), 0), "A2", ValueError, "op must be one of flip, slice_v2"),
        (("flip", (3, 4), 0), "A2", TypeError, "x must be a dense tensor.*but got tuple"),
    ],
)
def test_refusals(arguments, soc, error, message):
    with pytest.raises(error, match=message):
        explain(*arguments, soc=soc)
