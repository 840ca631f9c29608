import io

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from tests.helpers.cases import VALID
from tests.helpers.support import MAX, MIN
from torch_cann_ops import flip, slice_v2, sliced, strided_slice
from torch_cann_ops.integrations.onnx import register, translation_table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


def export(function, x, dynamic, dynamo=True, opset=18):
    class Model(torch.nn.Module):
        def forward(self, x):
            return function(x)

    if dynamo and opset < 18 and torch.__version__ < "2.8":
        pytest.skip("torch 2.7 converts no model to an older opset")
    if dynamo:
        shapes = [[torch.export.Dim.AUTO] * x.dim()] if dynamic else None
        options = {"dynamic_shapes": shapes, "custom_translation_table": translation_table()}
    else:
        register()
        axes = {"x0": {axis: f"size{axis}" for axis in range(x.dim())}} if dynamic else None
        options = {"f": io.BytesIO(), "dynamic_axes": axes}
    inputs = x if isinstance(x, list) else [x]
    options["input_names"] = [f"x{number}" for number in range(len(inputs))]
    program = torch.onnx.export(
        Model().eval(), (x,), dynamo=dynamo, verbose=False, opset_version=opset, **options
    )
    model = program.model_proto if dynamo else onnx.load_from_string(options["f"].getvalue())
    # The full check fails on torch.flip of nothing too.
    onnx.checker.check_model(model, full_check=all(y.numel() > 0 for y in inputs))
    assert [entry.version for entry in model.opset_import if entry.domain == ""] == [opset]
    return model


def run(model, *inputs):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    names = [given.name for given in session.get_inputs()]
    return session.run(None, {name: inputs[int(name[1:])].numpy() for name in names})


@pytest.mark.parametrize("is_empty", [False, True])
@pytest.mark.parametrize(("dynamo", "opset"), [(True, 13), (False, 11)])
def test_cases(is_empty, dynamo, opset):
    cases = {name: case for name, case in VALID.items() if (case.make().numel() == 0) == is_empty}
    inputs = [torch.real(case.make()).resolve_neg().contiguous() for case in cases.values()]

    def function(inputs):
        return [case.op(x, *case.lists) for case, x in zip(cases.values(), inputs)]

    model = export(function, inputs, False, dynamo, opset)
    for name, result, expected in zip(cases, run(model, *inputs), function(inputs), strict=True):
        np.testing.assert_array_equal(result, expected.numpy(), err_msg=name, strict=True)


@pytest.mark.parametrize(
    ("dynamo", "opset"), [(True, 13), (True, 18), (False, 11), (False, 13), (False, 17)]
)
def test_one_model_serves_every_size(dynamo, opset):
    def function(x):
        results = (
            flip(x, [0, -1]),
            strided_slice(x, [-1], [MAX], [0], [-1]),
            strided_slice(x, [-9], [MIN], [0], [-1]),
            strided_slice(x, [-1], [2**31 - 1], [0], [-2]),
            sliced(x)[-1, None, ::-3],
            sliced(x)[:, 3::-2],
            sliced(sliced(x)[1:5])[::-2],
        )
        if dynamo and opset < 15:  # torch cannot convert the Shape node that reads a size
            return results
        rows = x.shape[0]
        return (
            *results,
            slice_v2(x, [-6, 1], [MAX, rows], steps=[1, 2]),
            strided_slice(x, [rows - 7, 0], [MIN, MAX], steps=[-2, MAX]),
            strided_slice(x, [-1], [0], [0], [-x.shape[1]]),
            slice_v2(x, [0, 1], x.shape[:2]),
        )

    model = export(function, torch.rand(14, 5), True, dynamo, opset)
    for rows in (1, 2, 3, 6, 8, 9, 10, 20):
        x = torch.rand(rows, 4)
        for result, expected in zip(run(model, x), function(x), strict=True):
            np.testing.assert_array_equal(result, expected.numpy(), strict=True)


def test_a_static_call_is_one_slice_node():
    dtypes = torch.bool, torch.uint8, torch.int64, torch.float16
    inputs = [torch.randint(2, (5, 6)).to(dtype) for dtype in dtypes]
    model = export(lambda inputs: [sliced(x)[::-2, 1:] for x in inputs], inputs, dynamic=False)
    assert [node.op_type for node in model.graph.node] == ["Slice"] * len(inputs)
    for result, x in zip(run(model, *inputs), inputs, strict=True):
        np.testing.assert_array_equal(result, x.numpy()[::-2, 1:], strict=True)


@pytest.mark.parametrize(
    ("dtype", "dynamo", "opset"),
    [(torch.float8_e5m2, True, 20), (torch.float8_e4m3fn, False, 19), (torch.bfloat16, False, 11)],
)
def test_a_dtype_that_slice_lacks_is_refused(dtype, dynamo, opset):
    with pytest.raises(Exception, match=f"cann::flip: x must have a real dtype.*but got {dtype}"):
        export(lambda x: flip(x, 0), torch.zeros(3).to(dtype), False, dynamo, opset)


@pytest.mark.parametrize(("dynamo", "opset"), [(True, 18), (False, 11)])
def test_assignment(dynamo, opset):
    def function(x):
        y = x.clone()
        sliced(y)[1:] = 0
        sliced(y)[-1, None, ::-2] = x[0, ::2]
        return y

    model = export(function, torch.rand(4, 5), not dynamo, dynamo, opset)
    x = torch.rand(4, 5) if dynamo else torch.rand(6, 8)
    np.testing.assert_array_equal(run(model, x)[0], function(x).numpy(), strict=True)
