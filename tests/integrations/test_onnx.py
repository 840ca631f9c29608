import numpy as np
import onnxruntime
import pytest
import torch

from tests.cases import valid_cases
from tests.support import MAX, MIN
from torch_cann_ops import flip, slice_v2, sliced, strided_slice
from torch_cann_ops.integrations.onnx import translation_table


def export(function, x, dynamic):
    class Model(torch.nn.Module):
        def forward(self, x):
            return function(x)

    program = torch.onnx.export(
        Model().eval(),
        (x,),
        dynamo=True,
        verbose=False,
        dynamic_shapes=[[torch.export.Dim.AUTO] * x.dim()] if dynamic else None,
        custom_translation_table=translation_table(),
    )
    return program.model_proto


def run(model, x):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {given.name: x.numpy() for given in session.get_inputs()})


@valid_cases
def test_cases(case):
    x = torch.real(case.make()).resolve_neg().contiguous()
    model = export(lambda x: case.op(x, *case.lists), x, dynamic=False)
    np.testing.assert_array_equal(run(model, x)[0], case.op(x, *case.lists).numpy(), strict=True)


def test_one_model_serves_every_size():
    def function(x):
        rows = x.shape[0]
        return (
            flip(x, [0, -1]),
            slice_v2(x, [-6, 1], [MAX, rows], steps=[1, 2]),
            strided_slice(x, [-1], [MAX], [0], [-1]),
            strided_slice(x, [-9], [MIN], [0], [-1]),
            strided_slice(x, [-1], [2**31 - 1], [0], [-2]),
            strided_slice(x, [rows - 7, 0], [MIN, MAX], steps=[-2, MAX]),
            strided_slice(x, [-1], [0], [0], [-x.shape[1]]),
            sliced(x)[-1, None, ::-3],
        )

    model = export(function, torch.rand(14, 5), dynamic=True)
    for rows in (1, 2, 3, 6, 8, 9, 10, 20):
        x = torch.rand(rows, 4)
        for result, expected in zip(run(model, x), function(x), strict=True):
            np.testing.assert_array_equal(result, expected.numpy(), strict=True)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.float16])
def test_a_static_call_is_one_slice_node(dtype):
    x = torch.randint(2, (5, 6)).to(dtype)
    model = export(lambda x: sliced(x)[::-2, 1:], x, dynamic=False)
    assert [node.op_type for node in model.graph.node] == ["Slice"]
    np.testing.assert_array_equal(run(model, x)[0], x.numpy()[::-2, 1:], strict=True)
