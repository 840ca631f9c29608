"""One line of code, and what an audit must say of it in every mode."""

import contextlib

import pytest
import torch
from torch._subclasses import FakeTensorMode

from torch_cann_ops import audit, enable

# The chip, the code, the worst verdict, and whether enable() cures it.
CASES = [
    ("A2", "x.fill_(double[0, 0])", "AI CPU", False),
    ("A2", "double.repeat_interleave(2, 1)", "refused", True),
    ("A2", "nine.permute(8, 7, 6, 5, 4, 3, 2, 1, 0).contiguous()", "refused", True),
    ("A2", "nine + nine", "refused", False),
    ("310P", "F.linear(brain, brain)", "refused", False),
    ("A2", "F.linear(brain, brain)", None, None),
    ("A2", "images.contiguous(memory_format=torch.channels_last)", "refused", False),
    ("A2", "z.diff(prepend=z[:, :1])", "refused", True),
    ("A2", "long.argsort()", "AI CPU", False),
    ("A2", "long.cumsum(0)", "AI CPU", False),
    ("A2", "long.int().cumsum(0)", "AI CPU", False),  # which is summed in int64
    ("A2", "F.max_pool2d(images, 2, dilation=2, return_indices=True)", "refused", False),
    ("A2", "F.max_pool2d(images, 2, return_indices=True)", None, None),
    ("A2", "z * z", "AI CPU", False),
    ("A2", "x * double", "AI CPU", False),
    ("A2", "x * 0.1", None, None),
    ("A2", "x > 0.5", None, None),
    ("A2", "double.expm1()", "refused", False),
    ("A2", "torch.arange(3, dtype=torch.int8, device=x.device)", "refused", False),
    ("A2", "eight.float()", "refused", False),
    ("A2", "x.geometric_(0.5)", "host", False),
    ("A2", "F.scaled_dot_product_attention(images, images, images)", None, None),
    ("A2", "torch._foreach_sqrt([x])", None, None),
]
MODES = {
    "cpu": (contextlib.nullcontext, "cpu"),
    "inference": (torch.inference_mode, "cpu"),
    "meta": (contextlib.nullcontext, "meta"),
    "fake": (FakeTensorMode, "cpu"),
}


def audited(code, soc="A2", device="cpu"):
    dtypes = {
        "x": torch.float32,
        "double": torch.float64,
        "brain": torch.bfloat16,
        "z": torch.complex128,
        "long": torch.int64,
        "mask": torch.bool,
        "eight": torch.float8_e4m3fn,
    }
    names = {name: torch.ones(4, 6, dtype=dtype, device=device) for name, dtype in dtypes.items()}
    names |= {"nine": torch.ones([2] * 9, device=device)}
    names |= {"images": torch.ones(2, 3, 4, 8, device=device)}
    with audit(soc) as report:
        exec(code, {"torch": torch, "F": torch.nn.functional, **names})
    return report


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("soc", "code", "verdict", "is_cured"), CASES)
def test_a_verdict(soc, code, verdict, is_cured, mode):
    context, device = MODES[mode]
    with context():
        report = audited(code, soc, device)
    worst = [(f.verdict, f.fixed_by_enable) for f in report.findings[:1]]
    assert worst == [(verdict, is_cured)] * bool(verdict)
    assert report.judged + report.not_judged > 0
    if is_cured:
        with context(), enable():
            assert verdict not in [f.verdict for f in audited(code, soc, device).findings]


def test_a_circular_pad_is_judged_in_inference_mode_too():
    def findings(mode):
        with mode():
            report = audited("F.pad(z[None], (1, 1), 'circular')")
        return [(f.op, f.verdict, f.calls) for f in report.findings]

    assert findings(torch.inference_mode) == findings(torch.no_grad) != []


def test_a_layer_norm_whose_weights_are_narrower_is_refused():
    (finding,) = audited("F.layer_norm(x, [6], brain[0], brain[0])", device="meta").findings
    assert (finding.verdict, finding.rests_on) == ("refused", "source")


def test_another_librarys_op_with_only_a_cpu_kernel_goes_to_the_host():
    with torch.library._scoped_library("vision", "DEF") as library:
        library.impl(library.define("nms(Tensor boxes) -> Tensor"), torch.neg, "CPU")
        (finding,) = audited("torch.ops.vision.nms(double)").findings
    assert (finding.op, finding.verdict) == ("vision::nms", "host")


def test_the_gradient_of_an_op_that_is_served_whole_is_not_taken_apart():
    report = audited(
        "double.requires_grad_().repeat_interleave(2, 1).backward(double.new_empty(4, 12))"
    )
    assert [f.op for f in report.findings] == ["aten::repeat_interleave"]


@pytest.mark.parametrize(
    ("code", "advice", "rests_on"),
    [
        (
            "images.new_ones(5, 8, 64).slice_scatter(x.new_ones(5, 8, 20), 2, 1, 60, 3)",
            "strides",
            "model",
        ),
        ("long.cumsum(0)", "float32", "table"),
        ("z * z", "view_as_real", "table"),
    ],
)
def test_advice_follows_the_reason(code, advice, rests_on):
    (finding,) = audited(code).findings
    assert advice in finding.rewrite
    assert finding.rests_on == rests_on


@pytest.mark.parametrize(
    ("code", "ops"),
    [
        ("if mask.all(): pass", {"_local_scalar_dense"}),
        ("x.nonzero()", {"nonzero"}),
        ("x[mask] = x[mask]", {"index", "index_put_"}),
        ("x[mask] = 1", set()),
        ("x.masked_fill(mask, 1)", set()),
        ("x.grad = x.clone(); torch.optim.Adam([x.requires_grad_()]).step()", set()),
    ],
)
def test_syncs(code, ops):
    report = audited(code)
    assert {f.op.removeprefix("aten::") for f in report.syncs} == ops
    assert report.findings == []
