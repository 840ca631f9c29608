import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

from tests.helpers.support import CLAMPS_GUARD, beyond_torch_2_7
from torch_cann_ops import audit, sliced


class Subclass(torch.Tensor):
    pass


@settings(max_examples=200)
@given(shape=array_shapes(min_dims=0, max_dims=4, min_side=0), data=st.data())
def test_any_basic_index_matches_numpy(shape, data, device):
    index = data.draw(basic_indices(shape, allow_newaxis=True))
    x = torch.arange(int(np.prod(shape))).view(shape)
    result = sliced(x.to(device))[index]
    assert result.is_contiguous()
    np.testing.assert_array_equal(result.cpu().numpy(), x.numpy()[index], strict=True)
    # A subclass takes the way through Python.
    assert torch.equal(sliced(x.as_subclass(Subclass))[index], result.cpu())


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


@settings(max_examples=150)
@given(shape=array_shapes(min_dims=0, max_dims=4, min_side=0), data=st.data())
def test_any_assignment_matches_numpy(shape, data, device):
    index = data.draw(basic_indices(shape, allow_newaxis=True))
    expected = np.arange(int(np.prod(shape))).reshape(shape)
    x = torch.tensor(expected).to(device)
    sizes = [size if data.draw(st.booleans()) else 1 for size in np.shape(expected[index])]
    sizes = sizes[data.draw(st.integers(0, len(sizes))) :]
    value = -np.arange(int(np.prod(sizes))).reshape(sizes)
    expected[index] = value
    for target in (x, x.clone().as_subclass(Subclass)):
        sliced(target)[index] = torch.tensor(value).to(device)
        np.testing.assert_array_equal(target.cpu().numpy(), expected, strict=True)


@pytest.mark.parametrize(
    "value", [7, 2.5, True, np.float64(3), [1, 2, 3], np.arange(3)[::-1]], ids=repr
)
def test_assigning_numbers_and_arrays(value, device):
    expected = np.zeros((2, 5), np.float32)
    x = torch.tensor(expected).to(device)
    expected[:, ::-2] = sliced(x)[:, ::-2] = value
    assert x.cpu().tolist() == expected.tolist()


LARGE = 300, 400  # for which the shortcut flips and copies in one pass


@pytest.mark.parametrize(
    "index",
    [np.s_[:, ::-2], np.s_[::-1], np.s_[..., -2:3:-1], np.s_[::-1, ::-3], np.s_[None, ::-1]],
)
@pytest.mark.parametrize("overlaps", [False, True])
def test_a_large_reversed_assignment(index, overlaps):
    x = torch.rand(LARGE[::-1]).t()
    expected = x.numpy().copy()
    rows, columns = expected[index].shape[-2:]
    value = (x if overlaps else torch.rand(LARGE))[:rows, :columns]
    expected[index] = value.numpy()
    sliced(x)[index] = value
    np.testing.assert_array_equal(x.numpy(), expected)
    assert x._version == 1


def test_a_large_reversed_assignment_is_seen_by_autograd_and_an_audit():
    x, value = torch.zeros(LARGE), torch.rand(LARGE, requires_grad=True)
    sliced(x)[::-1] = value
    assert torch.equal(torch.autograd.grad(x, value, value)[0], value.flip(0))
    with forward_ad.dual_level():
        x, value = torch.zeros(LARGE), value.detach()
        sliced(x)[::-1] = forward_ad.make_dual(value, 2 * value)
        assert torch.equal(forward_ad.unpack_dual(x).tangent, 2 * value.flip(0))
    with audit() as report:
        sliced(x)[::-1] = value
    assert report.judged > 0
    with pytest.raises(RuntimeError, match="refers to a single memory location"):
        sliced(x[:1].expand(LARGE))[::-1] = value
    with torch.inference_mode():
        frozen = torch.zeros(LARGE)
    with pytest.raises(RuntimeError, match="Inplace update to inference tensor"):
        sliced(frozen)[::-1] = value


@pytest.mark.parametrize("shape", [(3, 4), LARGE])
@pytest.mark.parametrize("step", [1, -1])
def test_an_assignment_is_torchs_for_odd_bools_and_under_grad(shape, step):
    x, value = torch.zeros(shape, dtype=torch.bool), torch.full(shape, 3, dtype=torch.uint8)
    sliced(x)[::step] = value.view(torch.bool)
    native = torch.empty_like(x).copy_(value.view(torch.bool))
    assert torch.equal(x.view(torch.uint8), native.view(torch.uint8))

    captured, half = torch.zeros_like(value), value[:, ::2]

    def assigns(weight):
        sliced(captured)[:, :: 2 * step] = half
        return weight.sum()

    with pytest.raises(RuntimeError, match="would mutate a captured Tensor"):
        torch.func.grad(assigns)(torch.ones(1))


def shifted(x):
    sliced(x)[1:] = x[:-1]
    sliced(x)[:, ::-1] = x
    sliced(x)[-1, 10**30 :: -2] = x[0, :3]
    return x * 2


@pytest.mark.parametrize("backend", [None, "aot_eager", "inductor"])
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.slow
def test_a_value_may_overlap_its_target_also_with_autograd_and_compile(backend, dynamic):
    def by_copies(x):
        x = torch.cat([x[:1], x[:-1]]).flip(1)
        return x.index_put((torch.tensor(3), torch.tensor([4, 2, 0])), x[0, :3]) * 2

    function = (
        shifted
        if backend is None
        else torch.compile(shifted, backend=backend, fullgraph=True, dynamic=dynamic)
    )
    leaf, grad = torch.rand(4, 5, requires_grad=True), torch.rand(4, 5)
    x = leaf.clone()
    result, expected = function(x), by_copies(leaf)
    torch.testing.assert_close((result, x * 2), (expected, expected))
    torch.testing.assert_close(*(torch.autograd.grad(y, leaf, grad) for y in (result, expected)))


@pytest.mark.parametrize(
    ("index", "value", "error", "message"),
    [
        (np.s_[::-1], torch.ones(2), RuntimeError, r"broadcast to .* \[3\], but got shape \[2\]"),
        (np.s_[::0], 1, RuntimeError, "steps must not be zero"),
        (0, "1", TypeError, "the value must be a tensor, an array or a number, but got str"),
        (3, 1, IndexError, "index 3 is out of range"),
    ],
)
def test_a_refused_assignment_changes_nothing(index, value, error, message):
    x = torch.zeros(3)
    with pytest.raises(error, match=f"sliced: .*{message}"):
        sliced(x)[index] = value
    assert x.tolist() == [0, 0, 0]


@pytest.mark.parametrize("rows", [2, 50_000])
@beyond_torch_2_7
def test_assigned_numbers_convert_as_in_torch(rows):
    x = torch.zeros(rows, 2, dtype=torch.float16)
    sliced(x)[:, 1:] = -1e9
    sliced(x)[0, ::-1] = [leaf := torch.ones((), requires_grad=True), leaf * 2]
    assert x[:2].tolist() == [[2, 1], [0, -np.inf]]
    assert torch.autograd.grad(x[0].sum(), leaf)[0] == 3


@pytest.mark.parametrize("step", [1, -1])
def test_an_assignment_with_a_freed_storage_raises(step):
    freed = torch.ones(4)
    freed.untyped_storage().resize_(0)
    for target, value in [(freed, 1), (freed, torch.ones(4)), (torch.ones(4), freed)]:
        with pytest.raises(
            RuntimeError, match=r"must lie in its storage|out of bounds for storage"
        ):
            sliced(target)[::step] = value


@beyond_torch_2_7
def test_indices_that_depend_on_data_export():
    class Model(torch.nn.Module):
        def forward(self, x, n):
            y = x.clone()
            sliced(y)[: n.item()] = x[: n.item()] * 2
            return y, sliced(x)[n.item()]

    module = torch.export.export(Model(), (torch.rand(5), torch.tensor(3))).module()
    inputs = torch.rand(5), torch.tensor(1)
    torch.testing.assert_close(module(*inputs), Model()(*inputs))
    with pytest.raises(RuntimeError, match="assertion failed"):
        module(torch.rand(5), torch.tensor(-6))


def test_a_list_of_tensors_and_numbers_is_rounded_once_and_keeps_gradients():
    x = torch.zeros(2, 2, dtype=torch.float64)
    item = torch.tensor(3.0, requires_grad=True)
    sliced(x)[:] = [[item, 0.1], (2**53 - 1, item)]
    assert x.tolist() == [[3, 0.1], [2**53 - 1, 3]]
    assert torch.autograd.grad(x.sum(), item)[0] == 2
    whole = torch.zeros(2, dtype=torch.int64)
    sliced(whole)[:] = [torch.tensor(1.0), 2**60 + 1]
    assert whole.tolist() == [1, 2**60 + 1]
