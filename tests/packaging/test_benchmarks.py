"""The benchmarks run and report. Their timings are never asserted."""

import json

import pytest
import torch

from benchmarks import report, workloads
from tests.helpers.support import COMPILER, run_python


def bench(*arguments, **options):
    return run_python(
        None, "-m", "benchmarks", "--rounds", "2", *arguments, after=COMPILER, **options
    )


@pytest.mark.exhaustive
def test_json_and_chart(tmp_path):
    bench("--filter", "tiny", "--json", tmp_path / "out.json", "--chart", tmp_path / "out.png")
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    assert list(results) == ["tiny-flip", "tiny-slice"]
    contenders = {"ours", "native", "copy", "numpy", "onnxruntime", "inductor", "floor"}
    assert set(results["tiny-slice"]) == contenders
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "arguments",
    [
        ("--backward", "--filter", "tiny", "--scale", "3"),
        ("--sweep", "32"),
        pytest.param(("--suite", "compiled", "--filter", "flip"), marks=pytest.mark.exhaustive),
        *(
            pytest.param(("--suite", name), marks=pytest.mark.exhaustive)
            for name in ("blocks", "more-blocks", "other-blocks", "programs", "wrappers")
        ),
    ],
)
@pytest.mark.slow
def test_other_modes(arguments):
    assert "Geometric mean: native" in bench(*arguments).stdout


def test_engines_are_counted_for_ours_and_native():
    output = bench("--engines", "A2", "--filter", "reverse-scan").stdout
    assert "forward  ours     1 calls,  0 refused,  0 on the AI CPU" in output
    assert "backward native   1 calls,  0 refused,  1 on the AI CPU" in output


def test_a_filter_that_matches_nothing_lists_the_names():
    assert "matches none of: bgr-to-rgb" in bench("--filter", "nothing", check=False).stderr


def test_the_geometric_mean():
    def row(ours, native):
        return {"ours": {"median_us": ours}, "native": {"median_us": native}}

    assert report.geometric_means({"a": row(1, 8), "b": row(4, 2)}) == {"native": pytest.approx(2)}


@pytest.mark.parametrize("name", ["tiny-flip", "tiny-slice"])
def test_scaling_multiplies_the_output(name):
    (small,) = [workload for workload in workloads.load("models") if workload.name == name]
    large = small.scaled(10)
    x = large.make_input()
    assert large.ours()(x).numel() == 10 * small.ours()(small.make_input()).numel()
    assert torch.equal(large.ours()(x), large.native()(x))
