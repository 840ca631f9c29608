"""Exports GE graphs through the torchair in the torch_npu wheel, and evaluates them with NumPy."""

import functools
import math
import sys
from unittest import mock

import numpy as np
import pytest
import torch

from tests.cases import valid_cases
from tests.support import MAX, MIN, SS
from torch_cann_ops import flip, slice_v2, strided_slice


def index(starts, ends, axes, steps, rank):
    assert len(axes) > 0, "GE reads no axes as all axes"
    assert all(step > 0 for step in steps), "GE's negative strides are not Python's"
    by_axis = {axis % rank: slice(s, e, k) for s, e, axis, k in zip(starts, ends, axes, steps)}
    return tuple(by_axis.get(axis, slice(None)) for axis in range(rank))


def strided_slice_grad(shape, starts, ends, steps, grad):
    result = np.zeros(shape, grad.dtype)
    window = result[index(starts, ends, range(len(shape)), steps, len(shape))]
    assert window.shape == grad.shape
    window[...] = grad
    return result


GE_OPS = {
    "StridedSliceV3": lambda x, *lists: x[index(*lists, x.ndim)],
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
        return GE_OPS[node.type](*(value(name) for name, _, port in sources if port != "-1"))

    return value(next(node.name for node in graph.op if node.type == "NetOutput"))


def mock_binary():
    """torchair's binary part needs the graph engine. Building a graph does not."""
    sys.modules["torchair.core._torchair"] = mock.MagicMock(TorchNpuGraphBase=mock.MagicMock)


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


@valid_cases
@pytest.mark.parametrize("dynamic", [False, True])
def test_values(case, dynamic, export):
    x = case.make().resolve_conj().resolve_neg().contiguous()
    lists = case.lists
    result = export(lambda x: case.op(x, *lists), dynamic)(x)
    assert torch.equal(result, case.op(x, *lists))
    assert "NetOutput" in export.types


def test_static_negative_steps_slice_before_they_reverse(export):
    export(lambda x: SS(x, [-1], [MIN], [0], [-3]), False)(torch.rand(9))
    assert [name for name in export.types if name in GE_OPS][:2] == ["StridedSliceV3", "ReverseV2"]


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
