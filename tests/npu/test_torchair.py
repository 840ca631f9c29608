"""Exports GE graphs through the torchair in the torch_npu wheel, and evaluates them with NumPy."""

import functools
import math
import sys
from unittest import mock

import numpy as np
import pytest
import torch

from tests.helpers.cases import VALID
from tests.helpers.graph_engine import mock_binary
from tests.helpers.support import MAX, MIN, SS
from torch_cann_ops import flip, slice_v2, strided_slice

pytestmark = pytest.mark.slow


def index(starts, ends, steps, whole=0):
    assert all(step > 0 for step in steps)
    items = map(slice, starts, ends, steps)
    return tuple(slice(None) if whole >> axis & 1 else item for axis, item in enumerate(items))


def strided_slice_node(x, starts, ends, steps, begin_mask, end_mask):
    assert (len(starts), begin_mask) == (x.ndim, end_mask)
    return x[index(starts, ends, steps, begin_mask)]


def strided_slice_grad(shape, starts, ends, steps, grad):
    assert np.all((starts >= 0) & (starts <= ends) & (ends <= shape)), "the 950 refuses these"
    result = np.zeros(shape, grad.dtype)
    window = result[index(starts, ends, steps)]
    assert window.shape == grad.shape
    window[...] = grad
    return result


GE_OPS = {
    "StridedSlice": strided_slice_node,
    "StridedSliceGrad": strided_slice_grad,
    "ReverseV2": lambda x, axes: np.flip(x, tuple(axes)),
    "TensorMove": np.copy,
    "Shape": lambda x: np.array(x.shape),
    "Pack": lambda *values: np.stack(values),
    "ConcatV2": lambda *values: np.concatenate(values[:-1], values[-1]),
    "Gather": np.take,
    "BitwiseXor": np.bitwise_xor,
    "Abs": np.abs,
    "Minimum": np.minimum,
    "Maximum": np.maximum,
    "Neg": np.negative,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "NetOutput": lambda *outputs: outputs,
}


def evaluate(graph, inputs):
    nodes = {node.name: node for node in graph.op}

    @functools.cache
    def value(name):
        node = nodes[name]
        if node.type == "Data":
            fed = inputs[node.attr["index"].i]
            return fed if node.output_desc[0].shape.dim else fed.reshape(())
        if node.type == "Const":
            tensor = node.attr["value"].t
            shape = tuple(tensor.desc.shape.dim)
            if 0 in shape:  # torchair folds an empty result
                return np.zeros(shape, np.float32)
            # Every other constant here is an integer.
            return np.frombuffer(tensor.data, f"i{len(tensor.data) // math.prod(shape)}").reshape(
                shape
            )
        sources = [source.rpartition(":") for source in node.input]
        masks = ("begin_mask", "end_mask") if node.type == "StridedSlice" else ()
        inputs_of_node = [value(name) for name, _, port in sources if port != "-1"]
        return GE_OPS[node.type](*inputs_of_node, *(node.attr[mask].i for mask in masks))

    return value(next(node.name for node in graph.op if node.type == "NetOutput"))


@pytest.fixture(scope="module")
def torchair():
    mock_binary()
    from torch_cann_ops.integrations import torchair as integration

    integration.register()
    return sys.modules["torchair"]


@pytest.fixture
def export(torchair):
    """Compiles a function with torchair, and gives back one that evaluates the GE graphs."""
    from torchair._ge_concrete_graph import fx2ge_converter

    def run_with_numpy(graph, inputs):
        types.extend(node.type for node in graph._proto.op)
        outputs = evaluate(graph._proto, [x.detach().numpy() for x in inputs])
        return [torch.tensor(np.array(y)) for y in outputs]

    def compile_for_ge(function, dynamic):
        backend = torchair.get_npu_backend()
        return torch.compile(function, backend=backend, fullgraph=True, dynamic=dynamic)

    compile_for_ge.types = types = []
    with (
        mock.patch.object(fx2ge_converter, "initialize_graph_engine"),
        mock.patch.multiple(
            fx2ge_converter.GeGraph, run=run_with_numpy, load=mock.DEFAULT, compile=mock.DEFAULT
        ),
        mock.patch.object(fx2ge_converter.GeConcreteGraph, "codegen", return_value=None),
    ):
        yield compile_for_ge


@pytest.mark.parametrize("dynamic", [False, True])
def test_values(dynamic, export):
    # Each symbolic size takes long to trace, and the bounds are the same on any axis.
    cases = {name: case for name, case in VALID.items() if not dynamic or case.make().dim() <= 2}
    calls = [(case.op, case.lists) for case in cases.values()]
    inputs = [case.make().resolve_conj().resolve_neg().contiguous() for case in cases.values()]

    def function(*inputs):
        return [op(x, *lists) for (op, lists), x in zip(calls, inputs)]

    results = zip(cases, export(function, dynamic)(*inputs), function(*inputs), strict=True)
    assert [name for name, result, expected in results if not torch.equal(result, expected)] == []
    assert "NetOutput" in export.types


def test_static_negative_steps_slice_before_they_reverse(export):
    export(lambda x: SS(x, [-1], [MIN], [0], [-3]), False)(torch.rand(9))
    assert [name for name in export.types if name in GE_OPS][:2] == ["StridedSlice", "ReverseV2"]


def test_symbolic_bounds_and_steps(export):
    def function(x, start, step):
        ends = [x.shape[0] - 9, MAX]
        return strided_slice(x, [start, 1], ends, [0, 1], [-step, 2]), slice_v2(x, [2], [start])

    compiled = export(function, True)
    for rows, start, step in [(12, 11, 2), (7, 40, 3), (20, 17, 2)]:
        x = torch.rand(rows, 6)
        torch.testing.assert_close(compiled(x, start, step), function(x, start, step))
    assert export.types.count("Pack") > 0


@pytest.mark.parametrize("dynamic", [False, True])
def test_gradients(dynamic, export):
    def function(x):
        return flip(strided_slice(slice_v2(x, [1], [MAX], [2], [2]), [-2], [0], [0], [-2]), 1)

    compiled = export(function, dynamic)
    for shape in [(8, 3, 7), (11, 4, 9)]:
        x = torch.rand(shape, requires_grad=True)
        grad = torch.rand_like(function(x))
        torch.testing.assert_close(
            *(torch.autograd.grad(f(x), x, grad) for f in (compiled, function))
        )
    assert "StridedSliceGrad" in export.types


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_gradients_bounds_lie_on_their_axes(dynamic, export):
    bounds = [(-99, 99, 2), (-3, MAX, 1), (99, -99, -3), (-2, 1, -1)]

    def function(*inputs):
        return [
            strided_slice(x, [start], [end], [1], [step])
            for x, (start, end, step) in zip(inputs, bounds)
        ]

    inputs = [torch.rand(3, 9, requires_grad=True) for _ in bounds]
    grads = [torch.rand_like(y) for y in function(*inputs)]
    compiled = export(function, dynamic)
    torch.testing.assert_close(
        *(torch.autograd.grad(f(*inputs), inputs, grads) for f in (compiled, function))
    )
