"""explain without an NPU. tests/npu holds it against what the stand-in saw."""

import numpy as np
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
    ("soc", "family", "slice_api", "slice_dtype", "byte_flip_calls"),
    [
        ("Ascend910B", "910", "aclnnSliceV2", "float16", 3),
        ("Ascend910ProA", "910", "aclnnSliceV2", "float16", 3),
        ("Ascend910PremiumA", "910", "aclnnSliceV2", "float16", 3),
        ("Ascend910B2C", "A2", "aclnnSliceV2", "bfloat16", 3),
        ("Ascend910_9362", "A3", "aclnnSliceV2", "bfloat16", 3),
        ("Ascend950DT_9581", "950", "aclnnSliceV2", "bfloat16", 1),
        ("Ascend310P7", "310P", "aclnnInplaceCopy", "int16", 3),
        ("Ascend999Z", "unknown", "aclnnSliceV2", "float16", 3),
    ],
)
def test_chips(soc, family, slice_api, slice_dtype, byte_flip_calls):
    sliced = explain("slice_v2", meta(9, dtype=torch.bfloat16), [1], [5], soc=soc)
    assert (sliced.family, sliced.calls[0].api) == (family, slice_api)
    assert sliced.calls[0].dtype == slice_dtype
    flipped = explain("flip", meta(9, dtype=torch.uint8), 0, soc=soc)
    assert [call.engine for call in flipped.calls] == ["AI Core"] * byte_flip_calls
    assert flipped.native_engine == ("AI Core" if family == "950" else "AI CPU")


@pytest.mark.parametrize(
    ("soc", "family"),
    [
        ("a2", "A2"),
        ("910B", "A2"),
        ("910b3", "A2"),
        ("910C", "A3"),
        ("310p", "310P"),
        ("910", "910"),
    ],
)
def test_chips_as_people_name_them(soc, family):
    explanation = explain("flip", meta(3), 0, soc=soc)
    assert explanation.family == family
    assert "first-generation" not in str(explanation)


def test_the_old_910s_real_name_is_pointed_out():
    assert "first-generation 910" in str(explain("flip", meta(3), 0, soc="Ascend910B"))


def test_gradients_and_indices():
    x = meta(5, 7)
    by_index = explain(torch_cann_ops.sliced, x, np.s_[..., ::3], backward=True)
    assert by_index == explain("slice_backward", meta(5, 3), [7], [0], [None], [1], [3])
    assert (by_index.op, by_index.engine) == ("cann::slice_backward", "AI Core")
    assert [call.api for call in by_index.native_calls] == ["aclnnInplaceZero", "aclnnInplaceCopy"]
    assert by_index.native_engine == "AI CPU"
    assert explain("sliced", x, np.s_[1, ::2]).calls[0].api == "aclnnSliceV2"


def test_a_result_that_keeps_its_layout_needs_no_transposition():
    x = meta(2, 5, 6, 3).permute(0, 3, 1, 2)
    formats = torch.contiguous_format, torch.preserve_format
    assert [explain("flip", x, -1, memory_format=f).calls[0].kernels for f in formats] == [2, 1]


def test_native_flip():
    explanation = explain(torch.flip, meta(4, 8, dtype=torch.bfloat16), [0])
    assert [(call.dtype, call.engine) for call in explanation.calls] == [("bfloat16", "AI CPU")]
    assert "With enable(): aclnnFlip on the AI Core" in str(explanation)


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
        (("flip", meta(3), 0), "A9", ValueError, "soc must be a chip's name.*but got 'A9'"),
        ((torch.roll, meta(3), 0), "A2", ValueError, "op must be one of flip, slice_v2"),
        (("flip", (3, 4), 0), "A2", TypeError, "x must be a dense tensor.*but got tuple"),
    ],
)
def test_refusals(arguments, soc, error, message):
    with pytest.raises(error, match=message):
        explain(*arguments, soc=soc)
