"""Indexing, resampling and casts on the CPU give torch's own bytes, strides and errors."""

import itertools

import pytest
import torch
from torch.nn import functional

from tests.helpers.movements import fresh
from tests.helpers.outcomes import assert_unchanged
from tests.helpers.resamplings import NUMBERS, Resamplings
from tests.helpers.support import random_bits


@pytest.mark.parametrize("kind", Resamplings.KINDS)
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.slow
def test_random_calls(kind, threads):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        taken = 0
        for seed in range(150):
            calls = Resamplings(seed + 1000 * threads, [*NUMBERS, torch.complex128], 60_000)
            function, inputs = getattr(calls, kind)()
            taken += assert_unchanged(function, lambda inputs=inputs: fresh(inputs, "cpu"))
        assert taken > 70
    finally:
        torch.set_num_threads(before)


def transposed_cast(dtype):
    return lambda x: x.t().to(dtype, memory_format=torch.contiguous_format)


@pytest.mark.parametrize("source", [torch.float16, torch.bfloat16, torch.int16], ids=str)
@pytest.mark.parametrize("target", NUMBERS, ids=str)
def test_a_cast_of_every_pattern_of_two_bytes(source, target):
    x = torch.arange(1 << 16).to(torch.int16).view(source).view(256, 256)
    assert_unchanged(transposed_cast(target), lambda: [x])
    is_plain = x.double().abs() < 2**31 if target in NUMBERS[5:] else x == x
    taken = assert_unchanged(transposed_cast(target), lambda: [x.where(is_plain, 0)])
    assert taken == (source != target)


@pytest.mark.parametrize("target", [torch.float16, torch.bfloat16], ids=str)
def test_a_float_rounds_as_in_torch_on_each_side_of_every_tie(target):
    held = torch.arange(1 << 16).to(torch.int16).view(target).float().nan_to_num(0).sort().values
    ties = (held[1:] / 2 + held[:-1] / 2).view(torch.int32)
    edges = torch.tensor([65519.99, 65520, 3.4e38, torch.inf, -torch.inf, 1e-45, -1e-30])
    near = torch.stack([ties - 1, ties, ties + 1]).view(torch.float32).nan_to_num(0)
    x = torch.cat([near, edges.expand(3, -1)], 1)
    assert assert_unchanged(transposed_cast(target), lambda: [x])


@pytest.mark.parametrize(
    ("source", "target"), [*itertools.product([torch.int32, torch.int64], NUMBERS[:5])], ids=str
)
def test_a_wide_integer_rounds_as_in_torch(source, target):
    x = (
        random_bits((64, 200), source)
        >> torch.arange(64).clamp(max=8 * source.itemsize - 1)[:, None]
    )
    assert assert_unchanged(transposed_cast(target), lambda: [x.to(source)])


def test_the_strides_of_an_index_from_nonzero_count_as_in_torch():
    index = torch.arange(8).remainder(2).nonzero()
    assert assert_unchanged(lambda x: x[index], lambda: [torch.ones(8, 300, 1)])


ODD_BOOLS = random_bits((64, 80), torch.uint8).view(torch.bool)
LEFT_TO_TORCH = {
    "an index past the end": lambda x: x[:, torch.tensor([0, 80])],
    "an index before the start": lambda x: x[torch.tensor([-65])],
    "a negative index to select": lambda x: x.index_select(1, torch.tensor([1, -1])),
    "an index of floats": lambda x: x.index_select(1, torch.ones(3)),
    "a mask": lambda x: x[:, torch.ones(80, dtype=torch.bool)],
    "channels that do not divide": lambda x: torch.pixel_shuffle(x.view(8, 8, 80), 3),
    "rows that do not divide": lambda x: torch.pixel_unshuffle(x.view(8, 8, 80), 3),
    "a dtype that torch lacks": lambda x: torch.pixel_shuffle(x.view(torch.uint16)[:, None], 2),
    "a window that is too large": lambda x: functional.unfold(x[None], 70),
    "a factor that is not whole": lambda x: functional.interpolate(x[None], scale_factor=2.01),
    "a NaN": lambda x: transposed_cast(torch.bfloat16)(x * torch.nan),
    "a float beyond an int": lambda x: transposed_cast(torch.int16)(x * 1e12),
    "a bool above 1, copied": lambda _: ODD_BOOLS.t().contiguous(),
    "a bool above 1, cast": lambda _: transposed_cast(torch.float32)(ODD_BOOLS),
    "a bool above 1, indexed": lambda _: ODD_BOOLS[:, torch.tensor([2, 1])],
}


@pytest.mark.parametrize("function", LEFT_TO_TORCH.values(), ids=LEFT_TO_TORCH.keys())
def test_what_is_left_to_torch(function):
    x = torch.rand(64, 80)
    assert not assert_unchanged(function, lambda: [x.clone()])
