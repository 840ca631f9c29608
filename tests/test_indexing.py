import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx

from tests.support import CLAMPS_GUARD
from torch_cann_ops import sliced


@settings(max_examples=400)
@given(shape=array_shapes(min_dims=0, max_dims=4, min_side=0), data=st.data())
def test_any_basic_index_matches_numpy(shape, data, device):
    index = data.draw(basic_indices(shape, allow_newaxis=True))
    x = torch.arange(int(np.prod(shape))).view(shape)
    result = sliced(x.to(device))[index]
    assert result.is_contiguous()
    np.testing.assert_array_equal(result.cpu().numpy(), x.numpy()[index], strict=True)


@pytest.mark.parametrize(
    "index",
    [np.int8(-1), torch.tensor(2), np.s_[np.int64(1) : 10**30], np.s_[10**30 :: -(10**30)], ()],
)
def test_unusual_ints(index):
    expected = np.arange(5)[index.item() if torch.is_tensor(index) else index]
    assert sliced(torch.arange(5))[index].tolist() == expected.tolist()


def test_it_is_one_op_call():
    graph = make_fx(lambda x: sliced(x)[1, ..., None, ::-2, 1:])(torch.rand(2, 3, 4, 5)).graph
    targets = [str(node.target) for node in graph.nodes if node.op == "call_function"]
    assert targets == ["cann.strided_slice.default", "aten.select.int", "aten.unsqueeze.default"]


def test_it_traces_whole_with_symbolic_sizes_and_indices():
    def function(x, row, start):
        return sliced(x)[row, ..., None, ::-2, start : x.shape[0]]

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(function, backend=counter, fullgraph=True, dynamic=True)
    for rows, row, start in [(8, 2, 3), (9, 5, 2), (21, 4, 4)]:
        x = torch.rand(rows, 6, 7, 15)
        assert torch.equal(compiled(x, row, start), function(x, row, start))
    assert counter.frame_count == 1 or CLAMPS_GUARD


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ([0, 1], r"but got list \[0, 1\]. For advanced indexing"),
        (torch.tensor([0]), "but got Tensor .* For advanced indexing"),
        (np.array([0, 1]), "but got ndarray .* For advanced indexing"),
        (True, "but got bool True. For advanced indexing"),
        (torch.tensor(True), "For advanced indexing"),
        (torch.tensor(1.0), "an index must be an int"),
        (1.0, "an index must be an int, a slice, ... or None, but got float 1.0"),
        (np.s_[0.5:], "a slice must hold ints or None, but got float 0.5"),
        (np.s_[:, -4], "index -4 is out of range for axis 1 of size 3"),
        (2, "index 2 is out of range for axis 0 of size 2"),
        (np.s_[0, 0, 0], "rank 2 takes 2 indices, but got 3"),
        (np.s_[..., ...], r"may hold one \.\.\., but got 2"),
    ],
)
def test_refusals(index, message):
    with pytest.raises(IndexError, match=f"sliced: .*{message}"):
        sliced(torch.zeros(2, 3))[index]


def test_a_zero_step_is_refused():
    with pytest.raises(RuntimeError, match="steps must not be zero"):
        sliced(torch.zeros(2))[::0]
