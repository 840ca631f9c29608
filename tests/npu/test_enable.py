"""What enable() cures on the NPU, and that CANN otherwise sees the calls that it saw before."""

import io
import zlib

import numpy as np
import pytest
import torch
import torch_npu

from tests import fake_cann
from tests.helpers.host_arithmetic import host_arithmetic
from tests.helpers.launches import apis, attempt, verdicts
from tests.helpers.movements import Movements, fresh
from tests.helpers.rearrangements import Rearrangements
from tests.helpers.support import bytes_of, random_bits, reaching_aclnn, to_device
from torch_cann_ops import calls_taken, enable, sliced
from torch_cann_ops._chip.routes import ENGINES
from torch_cann_ops._cli.cases import DTYPES
from torch_cann_ops._cli.cures import CURES, inputs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

IS_310P = "310P" in torch.npu.get_device_name()
FIRST_SEED = zlib.crc32(torch.npu.get_device_name().encode())  # each chip gets other programs
# The kinds whose cures would need a call that the vendor's pages do not list for the chip.
UNLISTED = {
    "Ascend910B": ("scatter", "masked_scatter", "interleave"),
    "Ascend310P3": ("scatter", "masked_scatter", "interleave", "put", "index_copy"),
}.get(torch.npu.get_device_name(), ())
READS, WRITES = ("flip", "cat", "index", "gather", "select"), ("copy", "assign", "fill")


def on_the_ai_cpu(calls):
    return sum(verdict.ai_cpu_kernels for verdict in verdicts(calls))


@pytest.mark.parametrize("cure", [c for c in CURES if "npu" in c.devices], ids=lambda c: c.name)
def test_a_cure(cure):
    def call():
        return cure.on(*inputs(cure.dtype, "npu", rows=8))

    assert attempt(call(), [])[0] in ("refused", "AI CPU")
    first, second = call(), call()
    with enable():
        calls_taken(reset=True)
        engine, _, result = attempt(first, [])
        assert (engine, calls_taken()) == ("AI Core", {cure.op: 1})
        with reaching_aclnn("npu"):
            second()
    expected = cure.on(*inputs(cure.dtype, "cpu", rows=8))()
    np.testing.assert_array_equal(bytes_of(result), bytes_of(expected), strict=True)


def on_the_cpu(function, inputs, kind):
    """torch's CPU ops lack some dtypes, but not the integers of their widths."""
    dtype = inputs[0].dtype
    integer = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}.get(
        dtype.itemsize, dtype
    )
    has_a_mask = dtype == torch.bool and kind in ("masked_scatter", "where")
    moves_only = kind not in ("fill", "pad", "masked_fill") and not has_a_mask
    inputs = [
        x.view(integer) if x.dtype == dtype and moves_only else x for x in fresh(inputs, "cpu")
    ]
    return function(*inputs), inputs


def has_masked_fill(dtype):
    """On the CPU."""
    return dtype not in (torch.uint16, torch.uint32, torch.uint64) and "float8" not in str(dtype)


def attempt_counting_waits(function, inputs):
    def counted(*inputs):
        before = fake_cann.counter("host_copies") + fake_cann.counter("syncs")
        try:
            return function(*inputs)
        finally:
            waits.append(fake_cann.counter("host_copies") + fake_cann.counter("syncs") - before)

    waits = []
    return *attempt(counted, inputs), waits[0]


@pytest.mark.parametrize("kind", Movements.KINDS + Rearrangements.KINDS)
def test_random_calls_get_right_bytes_and_never_a_worse_engine(kind):
    cured = 0
    is_basic = kind in Movements.KINDS
    for seed in range(FIRST_SEED, FIRST_SEED + (60 if is_basic else 40)):
        function, inputs = getattr(Rearrangements(seed, DTYPES, 2000), kind)()
        before, native_calls, native, waits = attempt_counting_waits(function, fresh(inputs, "npu"))
        moved = fresh(inputs, "npu")
        calls_taken(reset=True)
        with enable():
            after, calls, result, our_waits = attempt_counting_waits(function, moved)
        assert our_waits <= waits, seed
        if not calls_taken():
            assert [(s["api"], s["args"]) for s in calls] == [
                (s["api"], s["args"]) for s in native_calls
            ]
        elif before == after:
            assert on_the_ai_cpu(calls) < on_the_ai_cpu(native_calls), seed
        assert not (IS_310P and before == "AI CPU" and kind in WRITES and calls_taken()), seed
        assert ENGINES.index(after) <= ENGINES.index(before), seed
        if is_basic:
            is_left_alone = IS_310P and before == "AI CPU" and kind not in READS
            assert on_the_ai_cpu(calls) <= 1 or IS_310P, seed
            assert after == "AI Core" or kind in WRITES or is_left_alone, seed
            assert after != "refused", seed
        cured += after != before
        if after == "refused" or (kind == "masked_fill" and not has_masked_fill(inputs[0].dtype)):
            continue
        expected, changed = on_the_cpu(function, inputs, kind)
        np.testing.assert_array_equal(bytes_of(result), bytes_of(expected), strict=True)
        assert result.dtype == inputs[0].dtype
        assert native is None or result.stride() == native.stride()
        whole = [
            x.as_strided([changed[0].untyped_storage().nbytes() // x.itemsize], [1], 0)
            for x in (moved[0], changed[0])
        ]
        np.testing.assert_array_equal(*map(bytes_of, whole))
    assert cured == 0 if kind in UNLISTED else cured > (0 if IS_310P or not is_basic else 3)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex64], ids=str)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_an_op_that_torch_npu_serves_whole_is_reached(dtype, mode):
    x = torch.randn(4, 3, dtype=dtype)
    moved = x.npu()
    with mode():
        assert attempt(lambda: moved.repeat_interleave(2, 1), [])[0] == "refused"
        with enable():
            engine, _, result = attempt(lambda: moved.repeat_interleave(2, 1), [])
    assert (engine, result.cpu().tolist()) == ("AI Core", x.repeat_interleave(2, 1).tolist())


def test_that_op_is_reached_under_autograd_and_has_its_gradient():
    x, weights = torch.randn(4, 3, dtype=torch.float64), torch.randn(4, 6, dtype=torch.float64)
    moved = x.npu().requires_grad_()
    calls_taken(reset=True)
    with enable(), host_arithmetic():
        moved.repeat_interleave(2, 1).backward(weights.npu())
    assert calls_taken()["repeat_interleave"] == 1
    assert torch.equal(moved.grad.cpu(), weights.view(4, 3, 2).sum(2))


@pytest.mark.parametrize(
    ("tokens", "columns", "engine"),
    [(1024, 64, "AI Core"), (1023, 20, "AI CPU"), (1024, 65, "AI CPU")],
)
def test_columns_are_written_one_by_one_where_they_repay_the_launches(tokens, columns, engine):
    x, y = torch.rand(tokens, 3 * columns + 4), torch.rand(tokens, columns)
    moved = [x.npu(), y.npu()]
    with enable():
        found, calls, _ = attempt(lambda x, y: x[:, 1:-4:3].copy_(y), moved)
    x[:, 1:-4:3] = y
    launches = columns if engine == "AI Core" else 1
    assert (found, len(calls), torch.equal(moved[0].cpu(), x)) == (engine, launches, True)


def test_a_copy_of_nine_axes_loops_over_a_short_one():
    x = torch.rand(*[2] * 8, 50).half().permute(*range(8, -1, -1))
    with enable():
        engine, calls, result = attempt(torch.Tensor.contiguous, [to_device(x, "npu")])
    assert (engine, len(calls), result.cpu().tolist()) == ("AI Core", 2, x.tolist())


def test_a_scatter_of_pairs_is_left_alone_since_repeated_indices_could_mix_their_halves():
    x, index = torch.zeros(4, dtype=torch.complex128).npu(), torch.tensor([1, 1]).npu()
    calls_taken(reset=True)
    with enable():
        assert attempt(lambda: x.scatter(0, index, x), [])[0] != "AI Core"
    assert "scatter_" not in calls_taken()


def test_backward_is_cured_too():
    x = torch.zeros(4, 7).npu().requires_grad_()
    y = x[:, ::3]

    def backward():
        return torch.autograd.grad(y, x, y.detach(), retain_graph=True)

    assert attempt(backward, [])[0] == "AI CPU"
    with enable():
        assert attempt(backward, [])[0] == "AI Core"


@pytest.mark.parametrize(
    "function",
    [
        lambda z: z[:, :3].copy_(z[:, 3:]),
        lambda z: z[:, ::2].copy_(z[:, 1::2]),
        lambda z: torch.cat([torch.empty(0, device=z.device), z, z], -1),
    ],
    ids=["halves", "columns", "a cache that starts empty"],
)
def test_more_cures(function):
    z = torch.randn(4, 6, dtype=torch.complex128)
    assert attempt(function, [z.npu()])[0] in ("refused", "AI CPU")
    with enable():
        engine, _, result = attempt(function, [z.npu()])
    assert engine == "AI Core"
    np.testing.assert_array_equal(bytes_of(result), bytes_of(function(z)), strict=True)


def test_a_value_from_the_host_is_cured_too():
    x, value = torch.zeros(6, 4, 20).npu(), torch.rand(3, 2, 8)

    def assign():
        return x[::2, ::3, 2:10].copy_(value)

    assert attempt(assign, [])[0] == "AI CPU"
    with enable():
        engine, _, result = attempt(assign, [])
    assert (engine, result.cpu().tolist()) == ("AI Core", value.tolist())


def test_an_assignment_to_sliced_takes_our_routes_without_the_switch():
    x, value = (
        torch.zeros(4, 6, dtype=torch.complex64).npu(),
        torch.ones(3, dtype=torch.complex64).npu(),
    )
    assert attempt(lambda: x[:, ::2].copy_(value), [])[0] == "AI CPU"
    assert attempt(lambda: sliced(x).__setitem__(np.s_[:, ::-2], value) or x, [])[0] == "AI Core"
    assert attempt(lambda: x[:, ::2].copy_(value), [])[0] == "AI CPU"


@pytest.mark.parametrize("shape", [(4, 3), (4, 3, 2), (4, 3, 2, 2), (4, 3, 2, 2, 2)])
def test_a_relabelled_result_is_an_ordinary_tensor(shape):
    x = torch.randn(shape, dtype=torch.complex128)
    with enable():
        result = x.npu()[torch.tensor([2, 0])]
    assert (result._base, result._version) == (None, 0)
    assert torch_npu.get_npu_format(result) == torch_npu.get_npu_format(torch.empty_like(result))
    file = io.BytesIO()
    torch.save(result, file)
    assert torch.equal(torch.load(io.BytesIO(file.getvalue()), map_location="cpu"), x[[2, 0]])


@pytest.mark.parametrize(
    "function",
    [lambda x: x[1:, ::2].copy_(x[:-1, ::2]), lambda x: x[:, ::2].copy_(torch.zeros(3).npu())],
    ids=["overlap", "cast"],
)
def test_an_unusual_call_is_torchs(function):
    x = to_device(random_bits((4, 6), torch.float64), "npu")
    native = attempt(function, [x])
    with enable():
        assert attempt(function, [x])[:2] == native[:2]
    assert (native[0], apis(native[1])) == ("AI CPU", ["InplaceCopy"])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.flip(0, 0),
        lambda x: x.flip(2),
        lambda x: torch.cat([x, x.t()]),
        lambda x: torch.nn.functional.pad(x, (-9, 0)),
        lambda x: x.gather(0, torch.zeros(3).long().npu()),
    ],
)
def test_bad_arguments_raise_as_before(function):
    x = torch.zeros(4, 6, dtype=torch.complex128).npu()
    with pytest.raises(RuntimeError), enable():
        function(x)
