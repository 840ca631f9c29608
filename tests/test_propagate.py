"""The rules over a whole graph."""

import dataclasses

import pytest
import torch

from tests.support import MAX, beyond_torch_2_7
from torch_cann_ops import flip, slice_v2, strided_slice
from torch_cann_ops.infershape import ShapeError, TensorInfo, propagate


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(3))

    def forward(self, image):
        rgb = flip(image, 3)
        small = strided_slice(rgb, [-1], [0], [1], [-2]).float() * self.scale
        joined = torch.cat([small, small.relu()], dim=-1)
        return slice_v2(joined, [0], [image.shape[0]], [2]).sum(1) + 1


@pytest.fixture(scope="module")
def program():
    image = torch.zeros(4, 9, 8, 3, dtype=torch.uint8)
    return torch.export.export(Model(), (image,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])


def by_type(contexts):
    return {context.type: context for context in contexts}


def test_shapes_kernels_and_notes(program):
    nodes = by_type(propagate(program, [(-1, 9, 8, 3)], soc="A2"))
    assert nodes["aten::cat"].outputs == (TensorInfo((-1, 4, 8, 6), torch.float32),)
    assert nodes["cann::slice_v2"].outputs[0].shape == (-1, 4, -1, 6)
    assert nodes["cann::slice_v2"].note == "turns dynamic"
    assert nodes["cann::flip"].kernel_type == "AI CPU"
    assert nodes["cann::strided_slice"].kernel_name == "aclnnSliceV2 + aclnnFlip"
    assert nodes["cann::strided_slice"].kernel_type == "AI Core"
    assert nodes["aten::sum"].note == "no rule: unknown rank"
    assert nodes["aten::add"].outputs[0].shape == (-2,)


def test_a_static_input_makes_a_bound_constant(program):
    nodes = by_type(propagate(program, {"image": (5, 9, 8, 3)}, soc="950"))
    assert nodes["cann::slice_v2"].outputs[0].shape == (5, 4, 5, 6)
    assert nodes["cann::slice_v2"].required_input(2).value == (5,)
    assert nodes["cann::flip"].kernel_type == "AI Core"


def test_the_table(program):
    rows = [row.split("  ") for row in str(propagate(program, soc="310B")).splitlines()]
    rows = [[cell.strip() for cell in row if cell] for row in rows]
    assert rows[0] == ["node", "op", "shape", "dtype", "kernel", "engine", "note"]
    assert ["flip", "cann::flip", "(-1, 9, 8, 3)", "uint8", "Ascend310B1 has no flip"] in rows


def test_the_context(program):
    cat = by_type(propagate(program))["aten::cat"]
    assert (cat.name, len(cat.dynamic_input(0)), cat.attributes["dim"]) == ("cat", 2, -1)
    assert cat.optional_input(1) is None
    with pytest.raises(ShapeError, match=r"node 'cat' \(aten::cat\): input 1 is required"):
        cat.required_input(1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        cat.name = "other"
    with pytest.raises(TypeError, match="does not support item assignment"):
        cat.attributes["dim"] = 0


def test_a_symbolically_traced_graph():
    def function(x, y):
        tail = torch.ops.cann.slice_v2(x, [x.shape[0] - 2], [MAX], [0], [1])
        joined = torch.cat([torch.tanh(flip(tail, 0)) / y, tail.abs()], 1)
        return joined, torch.max(joined)

    module = torch.fx.symbolic_trace(function)
    nodes = by_type(propagate(module.graph, [torch.empty(7, 4, device="meta"), (1, -1)]))
    assert nodes["aten::cat"].outputs[0].shape == (2, 8)
    assert nodes["cann::flip"].kernel_name == "aclnnFlip"
    assert nodes["aten::max"].outputs[0].shape == (-2,)


def reshaped_in_place(x):
    x.unsqueeze_(0)
    return x + 1


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: torch.cat([x, x], axis=1), (4, 12)),
        (lambda x: torch.cat([x, x], x.dim() - 1), (4, 12)),
        (lambda x: torch.cat([x, x], x.t().dim() - 1), (-2,)),
        (lambda x: torch.cat(x.chunk(2), 1), (-2,)),
        (lambda x: slice_v2(x, [0], [x.size(dim=1) // 2], [1]), (4, 3)),
        (lambda x: slice_v2(x, [0], [x.numel() // 8], [x.ndim - 1]), (4, 3)),
        (lambda x: torch.ops.cann.slice_v2(x, [1], x.t().shape[:1], [0], [1]), (-1, 6)),
        (lambda x: torch.detach(input=x), (4, 6)),
        (reshaped_in_place, (-2,)),
    ],
)
@beyond_torch_2_7
def test_python_level_idioms_never_give_a_wrong_size(function, expected):
    nodes = propagate(torch.fx.symbolic_trace(function), [(4, 6)])
    assert nodes[-1].outputs[0].shape == expected


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(4, 9)], r"node 'flip' \(cann::flip\): cann::flip: dims must be in the range"),
        ([(4, 9, 8, 5)], r"node 'mul' \(aten::mul\): broadcast: sizes 3 and 5"),
        ([(1,), (2,)], r"one shape for each of the inputs \['image'\]"),
        ({"img": (1,)}, r"must name inputs, \['image'\], but got \['img'\]"),
    ],
)
def test_errors_name_the_node(program, shapes, message):
    with pytest.raises(ShapeError, match=message):
        propagate(program, shapes)
