"""The one table of calls. It drives the value, error, opcheck and gradient tests on each device."""

from collections.abc import Callable
from typing import NamedTuple

import pytest
import torch

from tests.helpers.support import MAX, MIN, SS, F, S


class Case(NamedTuple):
    op: object
    make: Callable
    lists: tuple
    expected: object = None  # the values as a list, or for a refusal the message


def ar(*shape):
    return lambda: torch.arange(torch.Size(shape).numel(), dtype=torch.float32).view(shape)


def view(shape, change):
    return lambda: change(ar(*shape)())


def conjugated():
    return torch.tensor([1 + 2j, 3 + 4j]).conj()


def channels_last(x):
    return x.contiguous(memory_format=torch.channels_last)


def table(**cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases.keys())


VALID = dict(  # noqa: C408
    vendor_example=Case(S, ar(4, 2), ([1, 1], [3, 2], [0, 1], [1, 1]), [[3], [5]]),
    last_element=Case(S, ar(5), ([-1], [MAX], [0], [1]), [4]),
    end_before_the_front=Case(S, ar(5), ([0], [-7], [0], [1]), []),
    largest_step=Case(S, ar(5), ([1], [MAX], [0], [MAX]), [1]),
    limits_as_bounds=Case(S, ar(5), ([MIN], [MAX], [0], [2]), [0, 2, 4]),
    near_the_limits=Case(S, ar(5), ([MIN + 1], [MAX - 1], [0], [3]), [0, 3]),
    start_past_end=Case(S, ar(2, 5), ([4], [2], [1], [1])),
    axes_out_of_order=Case(S, ar(3, 4, 5), ([1, -2], [9, 3], [-1, 0], [3, 1])),
    slice_nothing=Case(S, ar(2, 3), ([], [], [], [])),
    slice_everything=Case(S, ar(2, 3), ([0], [MAX], [1], [1])),
    slice_nothing_of_empty=Case(S, ar(3, 2, 0, 2), ([], [], [], [])),
    slice_empty=Case(S, ar(3, 0, 2), ([1, 0], [3, 1], [0, 1], [1, 1])),
    slice_scalar=Case(S, ar(), ([], [], [], []), 0),
    slice_rank_8=Case(S, ar(*[2] * 8), ([1, 0], [2, 1], [0, 7], [1, 1])),
    slice_transposed=Case(S, view((4, 6), torch.t), ([1, 0], [6, 3], [0, 1], [2, 1])),
    slice_channels_last=Case(S, view((2, 3, 4, 4), channels_last), ([1], [4], [3], [2])),
    slice_expanded=Case(S, view((1, 4), lambda x: x.expand(5, 4)), ([1], [4], [0], [1])),
    slice_offset=Case(S, view((5, 4), lambda x: x[2:]), ([1], [4], [1], [2])),
    slice_complex=Case(S, view((8, 4), lambda x: x * (1 + 2j)), ([0], [8], [0], [2])),
    slice_negated=Case(S, view((5,), torch._neg_view), ([1], [5], [0], [2]), [-1, -3]),
    flip_columns=Case(F, ar(2, 3), ([1],), [[2, 1, 0], [5, 4, 3]]),
    flip_several=Case(F, ar(2, 3, 4), ([-1, 0],)),
    flip_nothing=Case(F, ar(2, 3), ([],)),
    flip_nothing_of_empty=Case(F, ar(3, 2, 0, 2), ([],)),
    flip_empty=Case(F, ar(3, 0), ([0, 1],)),
    flip_scalar=Case(F, ar(), ([-1],), 0),
    flip_rank_8=Case(F, ar(*[2] * 8), ([1, 3, 5, 7],)),
    flip_transposed=Case(F, view((4, 6), torch.t), ([0],)),
    flip_channels_last=Case(F, view((2, 3, 4, 4), channels_last), ([3],)),
    flip_expanded=Case(F, view((3, 1), lambda x: x.expand(3, 4)), ([0, 1],)),
    flip_conjugated=Case(F, conjugated, ([0],), [3 - 4j, 1 - 2j]),
    backwards_through_front=Case(SS, ar(5), ([-1], [MIN], [0], [-2]), [4, 2, 0]),
    backwards_from_beyond=Case(SS, ar(5), ([9], [0], [0], [-1]), [4, 3, 2, 1]),
    backwards_to_beyond=Case(SS, ar(5), ([-1], [MAX], [0], [-1]), []),
    backwards_from_before=Case(SS, ar(5), ([-9], [MIN], [0], [-1]), []),
    backwards_from_the_front=Case(SS, ar(5), ([-5], [MIN], [0], [-1]), [0]),
    smallest_step=Case(SS, ar(5), ([3], [MIN], [0], [MIN]), [3]),
    both_directions=Case(SS, ar(4, 5, 3), ([1, 3], [4, 0], [0, 1], [2, -2])),
    backwards_empty=Case(SS, ar(2, 0), ([-1], [MIN], [1], [-1])),
    backwards_transposed=Case(SS, view((4, 6), torch.t), ([4], [0], [0], [-3])),
)
valid_cases = table(**VALID)

_LENGTHS = "starts, ends, axes and steps must have the same length, but got lengths"
_RANK = "the input must have rank at most 8, but got rank 9"

refused_cases = table(
    extra_step=Case(S, ar(5), ([0], [1], [0], [1, 1]), f"{_LENGTHS} 1, 1, 1 and 2"),
    missing_end=Case(SS, ar(5), ([0], [], [0], [1]), f"{_LENGTHS} 1, 0, 1 and 1"),
    zero_step=Case(S, ar(5), ([0], [1], [0], [0]), "steps must be positive, but got steps[0] = 0"),
    negative_step=Case(
        S,
        ar(5, 2),
        ([0, 0], [1, 1], [0, 1], [1, -1]),
        "steps must be positive, but got steps[1] = -1; cann::strided_slice takes negative steps",
    ),
    strided_zero_step=Case(
        SS, ar(5), ([0], [1], [0], [0]), "steps must not be zero, but got steps[0] = 0"
    ),
    repeated_axis=Case(
        S,
        ar(2, 3),
        ([0, 0], [1, 1], [0, -2], [1, 1]),
        "axes must not repeat an axis, but got [0, -2], which names axis 0 twice",
    ),
    axis_too_high=Case(
        S, ar(2, 3), ([0], [1], [2], [1]), "axes must be in the range [-2, 1], but got 2 in [2]"
    ),
    axis_of_scalar=Case(
        S, ar(), ([0], [1], [0], [1]), "axes must be empty for an input of rank 0, but got [0]"
    ),
    slice_rank_9=Case(S, ar(*[1] * 9), ([], [], [], []), _RANK),
    flip_rank_9=Case(F, ar(*[1] * 9), ([0],), _RANK),
    dim_too_low=Case(F, ar(2, 3), ([-3],), "dims must be in the range [-2, 1], but got -3 in [-3]"),
    repeated_dim=Case(
        F,
        ar(2, 3),
        ([1, 1],),
        "dims must not repeat an axis, but got [1, 1], which names axis 1 twice",
    ),
)
