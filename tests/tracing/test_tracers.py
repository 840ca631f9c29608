"""torch.jit.trace, torch.jit.script, torch.fx, and export without this package."""

import io

import pytest
import torch

from tests.helpers.cases import valid_cases
from tests.helpers.exported import ROW_COUNTS, Model, exported
from tests.helpers.support import COMPILER, MAX, MIN, SS, beyond_torch_2_7, run_python
from torch_cann_ops import decompositions, flip, slice_v2, sliced, strided_slice

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "error::torch.jit.TracerWarning"
)

FUNCTIONS = {
    "half": lambda x: sliced(x)[: x.shape[0] // 2],
    "reversed": lambda x: sliced(x)[::-1],
    "mixed": lambda x: sliced(x)[None, -1, ..., x.shape[0] - 3 :: -2, None],
    "index from a shape": lambda x: sliced(x)[x.shape[0] - 5, ..., 1],
    "step from a shape": lambda x: sliced(x)[:: x.shape[0] - 7],
    "last dim": lambda x: flip(x, x.dim() - 1),
    "shape as ends": lambda x: slice_v2(x, [0, 1], x.shape[:2]),
    "none": lambda x: strided_slice(x, [None], [x.size(0) // 3], [0], [-1]),
    "limits": lambda x: SS(x, [MAX], [MIN], [1], [-1]),
    "layout": lambda x: flip(x.mT, 0, memory_format=torch.preserve_format),
}


def saved_trace(function, x):
    file = io.BytesIO()
    torch.jit.save(torch.jit.trace(function, x), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS.keys())
@pytest.mark.parametrize(
    "trace", [saved_trace, lambda f, _: torch.fx.symbolic_trace(f)], ids=["jit", "fx"]
)
def test_a_trace_is_right_on_other_sizes(function, trace):
    traced = trace(function, torch.rand(4, 5, 6))
    for shape in [(4, 5, 6), (9, 3, 8)]:
        x = torch.rand(shape)
        torch.testing.assert_close(traced(x), function(x), check_stride=True)


@pytest.mark.parametrize("index", [4, -5])
def test_a_traced_index_that_is_out_of_range_raises(index):
    traced = torch.jit.trace(lambda x: sliced(x)[index], torch.rand(6))
    with pytest.raises(RuntimeError, match="out of range"):
        traced(torch.rand(4))


def test_a_traced_assignment():
    def function(x):
        y = x.clone()
        sliced(y)[: x.shape[0] // 2 : -2] = x[:1]
        return y

    for traced in (torch.jit.trace(function, torch.rand(4, 2)), torch.fx.symbolic_trace(function)):
        x = torch.rand(9, 3)
        assert torch.equal(traced(x), function(x))


def test_script():
    def function(x, end: int):
        head = slice_v2(x, [0, 1], x.shape[:2]), slice_v2(x, 1, end, axes=-1, steps=(2,))
        return head, flip(x, 0), flip(x, (0, -1)), strided_slice(x, [-1], [-end], [1], [-1])

    x = torch.rand(4, 7)
    torch.testing.assert_close(torch.jit.script(function)(x, 5), function(x, 5))
    assert torch.equal(torch.jit.script(flip)(x, [1]), x.flip(1))


@valid_cases
def test_decompositions(case):
    x = case.make()
    result = decompositions()[case.op](x, *case.lists)
    torch.testing.assert_close(result, case.op(x, *case.lists))
    assert result.is_contiguous()
    if len(case.lists) == 4:
        backward, sizes = torch.ops.cann.slice_backward.default, [x.shape[a] for a in case.lists[2]]
        torch.testing.assert_close(
            *(f(result, sizes, *case.lists) for f in (decompositions()[backward], backward))
        )


@pytest.mark.slow
def test_a_decomposed_program_runs_without_this_package(tmp_path):
    torch.export.save(exported().run_decompositions(decompositions()), tmp_path / "model.pt2")
    torch.save(
        [(x := torch.rand(rows, 5), Model()(x)) for rows in ROW_COUNTS], tmp_path / "calls.pt"
    )
    code = """
        import sys, torch
        module = torch.export.load("model.pt2").module()
        for x, expected in torch.load("calls.pt"):
            torch.testing.assert_close(module(x), expected)
        print("torch_cann_ops" in sys.modules)
    """
    assert run_python(code, cwd=tmp_path, after=COMPILER).stdout == "False\n"


@beyond_torch_2_7
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("index", "limit", "example", "taken", "refused"),
    [(slice(None, 4, 2), 1, 9, 3, 2), (slice(-6, None), 4, 9, 5, 4), (slice(None, 20), 7, 5, 7, 8)],
)
@pytest.mark.slow
def test_a_branch_on_a_length_survives_saving(index, limit, example, taken, refused, strict):
    class Branch(torch.nn.Module):
        def forward(self, x):
            y = sliced(x)[index]
            return y + 1 if y.shape[0] > limit else y - 1

    shapes = [[torch.export.Dim.AUTO]]
    file = io.BytesIO()
    torch.export.save(
        torch.export.export(Branch(), (torch.rand(example),), dynamic_shapes=shapes, strict=strict),
        file,
    )
    module = torch.export.load(io.BytesIO(file.getvalue())).run_decompositions().module()
    x = torch.rand(taken)
    assert torch.equal(module(x), Branch()(x))
    with pytest.raises((AssertionError, RuntimeError), match=r"Guard failed|Expected input"):
        module(torch.rand(refused))
