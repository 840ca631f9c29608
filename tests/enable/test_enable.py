"""enable() changes nothing but speed. tests/npu/test_enable.py has what it cures on an NPU."""

import random
import threading

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import torch_cann_ops
from benchmarks.blocks import BLOCKS
from tests.helpers.movements import Movements, fresh, model
from tests.helpers.outcomes import assert_unchanged
from tests.helpers.support import ROOT, run_python
from torch_cann_ops import calls_taken, enable
from torch_cann_ops._cli.cases import DTYPES
from torch_cann_ops._enable.switch import forced
from torch_cann_ops._enable.table import ROWS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def as_integers(function):
    """torch's flip lacks some dtypes, but not the integers of their widths."""

    def run(x):
        integer = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
        return function(x.view(integer.get(x.itemsize, x.dtype))).view(x.dtype)

    return run


def steps_in(function, x):
    with torch.profiler.profile() as profile:
        function(x)
    return "torch_cann_ops" in [event.name for event in profile.events()]


@pytest.mark.parametrize(
    "name",
    ["focus-stem-f16", "shift-windows", "subsample-gradient", "crop-and-mirror", "halve-frame"],
)
def test_our_kernels_run(name):
    function, make_input = BLOCKS[name]
    with enable():
        assert steps_in(function, make_input())
    assert not steps_in(function, make_input())


@pytest.mark.parametrize("kind", ["flip", "copy", "assign", "cat", "stack", "roll", "gradient"])
@pytest.mark.parametrize("threads", [1, 3])
def test_large_random_views(kind, threads):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        taken = 0
        for seed in range(120):
            function, inputs = getattr(Movements(seed + 1000 * threads, DTYPES, 200_000), kind)()
            native = (
                as_integers(function) if kind == "flip" and inputs[0].dtype != torch.bool else None
            )
            taken += assert_unchanged(function, lambda inputs=inputs: fresh(inputs, "cpu"), native)
        assert taken > 80
    finally:
        torch.set_num_threads(before)


# For each of torch's OpInfos, the op of ours that its samples must reach.
OUR_KERNELS = {
    **dict.fromkeys(["flip", "fliplr", "flipud", "rot90"], "flip"),
    **dict.fromkeys(["cat", "stack", "hstack", "dstack"], "cat"),
    **dict.fromkeys(["clone", "contiguous", "ravel", "constant_pad_nd", "slice_scatter"], "copy_"),
    **dict.fromkeys(["slice", "narrow", "__getitem__"], "slice_backward"),
    **{name: name for name in ("roll", "index_select")},
    **{f"nn.functional.{name}": name for name in ("pixel_shuffle", "pixel_unshuffle")},
    "nn.functional.unfold": "im2col",
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", OUR_KERNELS)
def test_torchs_own_samples_and_errors(name):
    from torch.testing._internal.common_methods_invocations import op_db

    (info,) = [found for found in op_db if found.name == name and not found.variant_test_name]

    supported = info.supported_dtypes("cpu")

    def results():
        torch.manual_seed(0)
        found = []
        for dtype in filter(supported.__contains__, (torch.uint8, torch.bfloat16, torch.cdouble)):
            for sample in info.reference_inputs(
                "cpu", dtype, requires_grad=dtype == torch.bfloat16
            ):
                result = info(sample.input, *sample.args, **sample.kwargs)
                leaves = [
                    x for x in torch.utils._pytree.tree_leaves(sample.input) if x.requires_grad
                ]
                grads = (
                    torch.autograd.grad(result, leaves, result.detach(), allow_unused=True)
                    if result.grad_fn
                    else []
                )
                found.append((result, grads))
        return found

    calls_taken(reset=True)
    with forced():
        ours = results()
        assert calls_taken()[OUR_KERNELS[name]] > 0
        for bad in info.error_inputs("cpu") if info.error_inputs_func else []:
            sample = bad.sample_input
            with pytest.raises(bad.error_type, match=bad.error_regex or None):
                info(sample.input, *sample.args, **sample.kwargs)
    assert ours
    torch.testing.assert_close(ours, results(), rtol=0, atol=0, check_stride=True, equal_nan=True)


UNUSUAL = {
    "overlap": lambda x: x[1:, ::2].copy_(x[:-1, ::2]),
    "partial overlap": lambda x: x.copy_(x.t()),
    "expanded target": lambda x: x[:1].expand(80, 80).copy_(x.t() + 1),
    "target that overlaps itself": lambda x: x.as_strided((40, 40), (2, 3)).copy_(x[:40, :40] + 1),
    "cast": lambda x: x.t().to(torch.complex128, memory_format=torch.contiguous_format),
    "conjugate": lambda x: torch.cat([x.mH, x.mH.flip(0)]).roll((1, 2), (0, 1)),
    "conjugate target": lambda x: x.mH.copy_(x + 1),
    "negative": lambda x: x.conj().imag.t().contiguous(),
    "bool that is not 0 or 1": lambda x: x.view(torch.bool)[:, ::3].contiguous(),
    "rank 9": lambda x: x.view(2, 2, 2, 2, 5, 2, 2, 2, 10).flip(0, 8).mT.contiguous(),
    "mixed dtypes": lambda x: torch.cat([x.t(), x.real]),
    "legacy empty": lambda x: torch.cat([x.new_empty(0), x.t(), x.t()], 1),
    "repeated dim": lambda x: x.flip(0, -2),
    "bad dim": lambda x: x.roll((1, 1), (0, 2)),
    "bad shapes": lambda x: torch.cat([x.t(), x[:, 1:]]),
    "bad broadcast": lambda x: x.t().copy_(x[:, :3] + 1),
    "bad gradient": lambda x: torch.ops.aten.slice_backward(x, [80, 99], 1, 0, 99, 2),
    "sparse": lambda x: torch.cat([x.to_sparse()] * 2).to_dense(),
    "quantized": lambda x: (
        torch.quantize_per_tensor(x.real, 0.1, 0, torch.qint8).t().flip(0).dequantize()
    ),
    "copy on write": lambda x: (lambda y: y[:, ::2].copy_(y.clone()[:, 1::2]))(x._lazy_clone()),
    "memory shared through NumPy": lambda x: x.copy_(torch.from_numpy(x.numpy().T)),
}


@pytest.mark.parametrize("function", UNUSUAL.values(), ids=UNUSUAL.keys())
def test_unusual_calls_are_torchs(function):
    x = torch.randn(80, 80, dtype=torch.complex64)
    assert_unchanged(function, lambda: [x.clone()])


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_traced_graphs_are_torchs(mode):
    def graph():
        return make_fx(torch.func.grad(lambda x: model(x).sum()), tracing_mode=mode)(
            torch.rand(60, 80)
        ).code

    with enable():
        ours = graph()
    assert ours == graph()


def test_inference_mode_meta_and_vmap():
    x = torch.rand(3, 60, 80)
    expected = torch.vmap(model)(x)
    with enable():
        assert torch.equal(torch.vmap(model)(x), expected)
        assert model(x[0].to("meta")).shape == expected[0].shape
        with torch.inference_mode():
            assert model(x[0]).is_inference()


@pytest.mark.slow
def test_switching_while_other_threads_run():
    code = """
        import threading, torch, torch_cann_ops
        from tests.helpers.movements import model
        x = torch.rand(60, 80)
        expected, right = model(x), []
        def work():
            right.append(all(torch.equal(model(x), expected) for _ in range(1500)))
        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads):
            with torch_cann_ops.enable():
                threads[0].join(0.002)
            threads[0].join(0.002)
        print(right)
    """
    assert run_python(code).stdout == "[True, True, True]\n"


def test_copies_between_views_of_one_tensor():
    x = torch.rand(64, 96)
    stepped_in = 0
    for seed in range(300):
        pick = random.Random(seed).choice
        steps = pick([1, 2]), pick([1, 2, 3])
        source, target = (
            [
                slice(a := pick([0, 1, 2, 30]), a + 16 * n * step, step)
                for n, step in zip((1, 2), steps)
            ]
            for _ in "ab"
        )

        def function(x, source=tuple(source), target=tuple(target)):
            return x[target][:, :22].copy_(x[source][:, :22])

        stepped_in += assert_unchanged(function, lambda: [x.double()])
    assert 100 < stepped_in < 280


def test_it_holds_in_every_thread():
    seen = []
    with enable():
        thread = threading.Thread(target=lambda: seen.append(torch_cann_ops.is_enabled()))
        thread.start()
        thread.join()
    assert seen == [True]


def test_the_docs_list_the_table():
    lines = [
        f"| `{row.name}` | {'yes' * row.on_cpu} | {'yes' * row.on_npu} | {row.also_serves} |\n"
        for row in ROWS
    ]
    assert f"--- |\n{''.join(lines)}\n" in (ROOT / "docs/enable.md").read_text()
