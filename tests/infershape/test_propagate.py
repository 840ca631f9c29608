"""The rules over a whole graph."""

import copy
import dataclasses
import pickle

import pytest
import torch

from benchmarks.programs import Block
from tests.helpers.support import MAX, beyond_torch_2_7
from torch_cann_ops import flip, slice_v2, sliced, strided_slice
from torch_cann_ops.infershape import ShapeError, TensorInfo, is_unknown_rank, propagate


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
    assert nodes["cann::flip"].kernel_name == "aclnnInplaceCopy + aclnnFlip + aclnnInplaceCopy"
    assert nodes["cann::strided_slice"].kernel_name == "aclnnSliceV2 + aclnnFlip"
    assert nodes["cann::strided_slice"].kernel_type == "AI Core"
    assert nodes["aten::sum"].note == "shape from torch"
    assert nodes["aten::add"].outputs[0].shape == (-1, -1, 6)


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
    assert nodes["aten::max"].outputs[0].shape == ()


def transposed_in_place(x):
    t = x * 2
    t.add_(1).t_()
    return t + 1


def written_through_out(x):
    t = x * 2
    torch.cat([x, x], out=t)
    return t + 1


def reshaped_in_place(x):
    x.unsqueeze_(0)
    return x + 1


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: torch.cat([x, x], axis=1), (4, 12)),
        (lambda x: torch.cat([x, x], x.dim() - 1), (4, 12)),
        (lambda x: torch.cat([x, x], x.t().dim() - 1), (4, 12)),
        (lambda x: torch.cat(x.chunk(2), 1), (2, 12)),
        (lambda x: slice_v2(x, [0], [x.size(dim=1) // 2], [1]), (4, 3)),
        (lambda x: slice_v2(x, [0], [x.numel() // 8], [x.ndim - 1]), (4, 3)),
        (lambda x: torch.ops.cann.slice_v2(x, [1], x.t().shape[:1], [0], [1]), (3, 6)),
        (lambda x: torch.detach(input=x), (4, 6)),
        (reshaped_in_place, (1, 4, 6)),
        (transposed_in_place, (6, 4)),
        (written_through_out, (8, 6)),
        (lambda x: slice_v2(x, [1, 2], x.shape), (3, 4)),
        (lambda x: sliced(x)[None, ..., ::-2].flip(0, 1), (1, 4, 3)),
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


def last_node(function, shape, dtype=torch.float32):
    module = torch.fx.symbolic_trace(function)
    next(iter(module.graph.nodes)).meta["val"] = torch.empty(0, dtype=dtype)
    return propagate(module, [shape])[-1]


@pytest.mark.parametrize(
    ("function", "shape", "dtype", "kernel", "engine"),
    [
        (lambda x: sliced(x)[::-1, 1:], (-1, -1), torch.uint8, "depends on the size", "AI Core"),
        (lambda x: sliced(x)[:1024], (-1, 8), torch.float32, "depends on the size", "AI Core"),
        (lambda x: sliced(x)[:, :4], (-1, 8), torch.float32, "aclnnSliceV2", "AI Core"),
        (lambda x: flip(x, -1), (*[-1] * 7, 2), torch.float32, "aclnnFlip", "AI Core"),
        (lambda x: torch.flip(x, [1]), (-1, 8), torch.bfloat16, "aclnnFlip", "AI CPU"),
        (
            lambda x: torch.ops.aten.slice(x, 1, 2),
            (4, 8),
            torch.float64,
            "aclnnInplaceCopy",
            "AI CPU",
        ),
    ],
)
def test_a_kernel_holds_for_every_size(function, shape, dtype, kernel, engine):
    node = last_node(function, shape, dtype)
    assert (node.kernel_name, node.kernel_type) == (kernel, engine)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x[:4], (-1, 6)),
        (lambda x: x[9000:], (-1, 6)),
        (lambda x: torch.ops.aten.slice(x, 0, 0, 4).sum(1), (-1,)),
        (lambda x: x.view(x.shape[0], 2, -1), (-1, 2, 3)),
        (lambda x: (x + x.new_ones(224, 1), x.t())[1], (6, -1)),
        (lambda x: x.nonzero(), (-1, 2)),
        (lambda x: torch.max_pool1d(x.t(), 2), (6, -1)),
        (lambda x: x.split(4)[1], (-1, 6)),
        (lambda x: x.squeeze(), (-2,)),
        (lambda x: x.max(0).values.to("cuda"), (6,)),
    ],
)
def test_torch_fixes_no_size_that_is_unknown(function, expected):
    assert last_node(function, (-1, 6)).outputs[0].shape == expected


def test_a_module_is_left_as_it_was():
    layers = torch.nn.Embedding(9, 4), torch.nn.BatchNorm1d(3), torch.nn.Linear(4, 2, device="meta")
    calls = []
    layers[0].register_forward_hook(lambda *_: calls.append(1))
    model = torch.nn.Sequential(*layers, torch.nn.LazyLinear(5))
    assert propagate(torch.fx.symbolic_trace(model), [(-1, 3)])[-2].outputs[0].shape == (-1, 3, 2)
    assert (calls, model[1].num_batches_tracked, model[3].has_uninitialized_params()) == (
        [],
        0,
        True,
    )


@beyond_torch_2_7
def test_a_program_exported_on_meta():
    with torch.device("meta"):
        shapes = [{0: torch.export.Dim.AUTO}]
        program = torch.export.export(
            LanguageModel(), (torch.zeros(2, 5).long(),), dynamic_shapes=shapes
        )
    assert [propagate(program, [(n, 5)])[-1].outputs[0].shape for n in (-1, 3)] == [(-1, 8), (3, 8)]


def test_an_unknown_rank_stays_unknown():
    assert last_node(lambda x: x.sum(x.dim() - 1) + x.shape[0], (-2,)).outputs[0].shape == (-2,)


class LanguageModel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(50, 16)
        self.block = Block(16, 2, rotary=True)
        self.layer = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)

    def forward(self, tokens):
        with torch.no_grad():
            shift = torch.arange(tokens.shape[1]).float()[:, None]
        return self.layer(self.block(self.embed(tokens) + shift))[:, -1].chunk(2, -1)[0]


def convolutions():
    layers = torch.nn.Conv2d(3, 8, 3, 2), torch.nn.BatchNorm2d(8), torch.nn.ReLU(inplace=True)
    pools = torch.nn.MaxPool2d(2), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()
    return torch.nn.Sequential(*layers, *pools, torch.nn.Linear(8, 8))


@pytest.mark.parametrize(
    ("make", "example", "unknown"),
    [
        (convolutions, torch.zeros(2, 3, 16, 16), (-1, 3, -1, -1)),
        (LanguageModel, torch.zeros(2, 5).long(), (-1, -1)),
    ],
)
@pytest.mark.parametrize("decomposed", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
@pytest.mark.slow
def test_whole_networks(make, example, unknown, decomposed):
    shapes = [[torch.export.Dim.AUTO if size == -1 else None for size in unknown]]
    program = torch.export.export(make().eval(), (example,), dynamic_shapes=shapes)
    program = program.run_decompositions() if decomposed else program
    traced = {node.name: node.meta.get("val") for node in program.graph.nodes}
    for given in (unknown, example.shape):
        nodes = propagate(program, [given])
        assert not any(is_unknown_rank(output.shape) for node in nodes for output in node.outputs)
        assert nodes[-1].outputs[0].shape == (given[0], 8)
    for node in nodes:
        if torch.is_tensor(value := traced[node.name]):
            assert node.outputs[0].shape == tuple(
                n if isinstance(n, int) else n.node.hint for n in value.shape
            )
    assert copy.deepcopy(nodes) == pickle.loads(pickle.dumps(nodes)) == nodes


@pytest.mark.parametrize("module", ["math_utils", "torchvision.ops", "builtins2", "_operators"])
def test_a_users_function_is_not_run_whatever_its_module_is_called(module):
    calls = []

    def flatten(x):
        calls.append(x)
        return x

    flatten.__module__ = module
    graph = torch.fx.Graph()
    graph.output(graph.call_function(flatten, (graph.placeholder("x"),)))
    node = by_type(propagate(graph, [(2, 3)]))["flatten"]
    assert (calls, node.outputs[0].shape) == ([], (-2,))
