"""What is particular to inductor: mutation, its private names, its cache, and its partitioner."""

import random
import uuid

import pytest
import torch
from torch._dynamo.testing import EagerAndRecordGraphs

from tests.helpers.support import COMPILER, beyond_torch_2_7, run_python
from torch_cann_ops import flip, sliced

pytestmark = pytest.mark.slow


def scattered_then_added(x):
    x[torch.arange(4)] = x * 3
    x.add_(flip(x, 0))


def added_by_foreach(x):
    torch._foreach_add_([x], [flip(x, 0)])


@pytest.mark.parametrize(("function", "value"), [(scattered_then_added, 9), (added_by_foreach, 3)])
def test_our_result_is_a_copy_when_the_graph_writes_to_its_input(function, value):
    x = torch.arange(4.0)
    torch.compile(function, fullgraph=True)(x)
    assert x.tolist() == [value] * 4


READS = [
    lambda x: flip(x, 0),
    lambda x: flip(x * 2, [0, 1]) + 1,
    lambda x: sliced(x)[::-1, ::-1],
    lambda x: sliced(x.t())[:, ::-1].t(),
    lambda x: sliced(x)[-1:, :],
    lambda x: flip(x, []).t(),
]
WRITES = [
    lambda x, y: x.add_(y),
    lambda x, y: x.copy_(y),
    lambda x, y: x[1:].sub_(y[-1]),
    lambda x, y: x.index_put_((torch.arange(4),), y * 3),
    lambda x, y: x.index_add_(0, torch.tensor([1, 0, 3, 2]), y.expand(4, 4)),
    lambda x, y: torch._foreach_add_([x], [y.expand(4, 4)]),
    lambda x, y: sliced(x).__setitem__(slice(None, None, -1), y),
]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.exhaustive
def test_small_programs_with_mutation(seed):
    choose = random.Random(seed).choice
    steps = [(choose(READS), choose(WRITES), choose([0, 1]), choose([0, 0, 1])) for _ in range(4)]

    def program(x):
        tensors = [x, x * 2]
        for read, write, target, other in steps:
            write(tensors[target], read(tensors[target ^ other]))
        return tensors[0] + 1, tensors[1]

    def outcome(function):
        leaf = torch.arange(16.0).view(4, 4).requires_grad_(seed % 2 == 1)
        x = leaf.clone()
        results = function(x)
        weights = [torch.arange(16.0).view(4, 4) % 5] * 2
        return x, results, torch.autograd.grad(results, leaf, weights) if seed % 2 else None

    torch.testing.assert_close(outcome(torch.compile(program, fullgraph=True)), outcome(program))


@beyond_torch_2_7
@pytest.mark.parametrize("index", [lambda pad: slice(pad, -pad), lambda pad: slice(-pad, pad, -1)])
@pytest.mark.exhaustive
def test_lengths_stay_short_along_a_chain_of_slices(index):
    def chain(x, pad):
        for _ in range(8):
            x = sliced(x)[index(pad)] * 2
        return x

    backend = EagerAndRecordGraphs()
    compiled = torch.compile(chain, backend=backend, dynamic=True, fullgraph=True)
    for length, pad in [(99, 2), (80, 3), (20, 2)]:
        x = torch.rand(length)
        assert torch.equal(compiled(x, pad), chain(x, pad))
    values = [node.meta.get("example_value") for node in backend.graphs[0].graph.nodes]
    assert max(len(str(value.shape)) for value in values if torch.is_tensor(value)) < 200


def test_a_result_may_turn_out_empty():
    def function(x, start):
        tail = sliced(x)[:, start:]
        return torch.stack([tail, tail + 1], 1)

    compiled = torch.compile(function, dynamic=True, fullgraph=True)
    x = torch.rand(13, 8)
    for start in (3, 8, 7, 11):
        assert torch.equal(compiled(x, start), function(x, start))


@pytest.mark.skipif(torch.__version__ < "2.9", reason="recomputing is not known to be safe there")
def test_overlapping_slices_are_recomputed_and_not_saved():
    def saved_bytes(index):
        def function(x, weight):
            return sum(index(x)[:, shift : shift + 58] * weight for shift in range(6))

        sizes = {}

        def note(tensor):
            sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        inputs = torch.rand(32, 64, requires_grad=True), torch.rand(32, 58, requires_grad=True)
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            torch.compile(function, fullgraph=True)(*inputs)
        return sum(sizes.values())

    assert 0 < saved_bytes(sliced) <= saved_bytes(lambda x: x)


@pytest.mark.parametrize("dynamic", [False, True])
def test_memory_format_and_bounds_beyond_int64(dynamic):
    def function(x):
        kept = flip(x, -1, memory_format=torch.preserve_format)
        return kept, flip(x.mT, 1, memory_format=torch.channels_last) + 1, sliced(x)[: 2**64]

    x = torch.rand(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    compiled = torch.compile(function, dynamic=dynamic, fullgraph=True)
    torch.testing.assert_close(compiled(x), function(x), check_stride=True)


COMPILE_A_FLIP = """
    import torch, torch_cann_ops
    from torch._dynamo.utils import counters
    for shift in (1, 2):
        print(torch.compile(lambda x: torch_cann_ops.flip(x, 0) + shift)(torch.arange(2)).tolist())
"""


@pytest.mark.parametrize(
    "move",
    [
        "import sys; sys.modules['torch_cann_ops._tracing.lowering'] = None",
        "import torch_cann_ops._tracing.lowering as ours; ours.ir = object()",
    ],
    ids=["on import", "on use"],
)
def test_a_private_name_that_moves_costs_one_warning(move):
    done = run_python(f"\n    {move}{COMPILE_A_FLIP}", after=COMPILER)
    assert done.stdout == "[2, 1]\n[3, 2]\n"
    assert done.stderr.count("its ops are not fused") == 1


@pytest.mark.exhaustive
def test_the_disk_cache_serves_no_code_from_another_release(monkeypatch):
    monkeypatch.setenv("TORCH_COMPILE_CACHE_KEY_TAG", uuid.uuid4().hex)  # an empty cache of graphs

    def misses(release):
        upgrade = f"from torch_cann_ops._native import load; load.CORE_PATH /= '{release}'"
        code = (
            f"\n    {upgrade}{COMPILE_A_FLIP}    print(counters['inductor']['fxgraph_cache_miss'])"
        )
        return int(run_python(code, after=COMPILER).stdout.split()[-1])

    assert [misses("old"), misses("old"), misses("new")] == [2, 0, 2]


@pytest.mark.parametrize("needs_grad", [False, True])
@pytest.mark.parametrize(
    "read", [lambda b: flip(b, 0)[1:], lambda b: sliced(b)[1:] * sliced(b)[:-1] + sliced(b)[:0:-1]]
)
def test_backward_does_not_see_a_later_write_to_the_input(read, needs_grad):
    def function(weight, buffer):
        result = read(buffer) * weight
        buffer.add_(1)
        return result

    weight, start = torch.ones(7, requires_grad=True), torch.arange(8.0, requires_grad=needs_grad)
    torch.compile(function, fullgraph=True)(weight, start.clone()).sum().backward()
    assert torch.equal(weight.grad, read(start))


@pytest.mark.parametrize("read", [lambda b: flip(b, 0)[1:], lambda b: sliced(b)[1:]])
def test_the_input_of_a_lone_op_may_change_before_backward(read):
    weight, buffer = torch.ones(7, requires_grad=True), torch.arange(8.0)
    result = torch.compile(lambda weight, buffer: read(buffer) * weight)(weight, buffer)
    buffer.add_(1)
    result.sum().backward()
    assert torch.equal(weight.grad, read(torch.arange(8.0)))
