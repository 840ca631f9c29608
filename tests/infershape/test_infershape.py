"""The rules on their own."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from torch.fx.experimental.proxy_tensor import make_fx

from tests.helpers import strategies
from tests.helpers.cases import refused_cases
from tests.helpers.support import MAX
from torch_cann_ops import infershape


def hide_some(data, shape):
    if data.draw(st.integers(0, 9)) == 9:
        return infershape.unknown_rank()
    return tuple(data.draw(st.sampled_from([size, size, -1])) for size in shape)


def assert_never_wrong(inferred, actual):
    if not infershape.is_unknown_rank(inferred):
        assert len(inferred) == len(actual)
        assert all(size in (-1, real) for size, real in zip(inferred, actual))


def test_unknowns():
    assert (infershape.unknown_rank(), infershape.unknown_shape(2)) == ((-2,), (-1, -1))
    shapes = [(-2,), (-1,), (), [3, -1], torch.Size([3])]
    assert [*map(infershape.is_unknown_rank, shapes)] == [True, False, False, False, False]
    assert [*map(infershape.is_unknown_shape, shapes)] == [False, True, False, True, False]


@pytest.mark.parametrize(
    ("rule", "arguments", "expected"),
    [
        ("slice_v2", ((8, -1, 6), [1], [MAX], [0], [2]), (4, -1, 6)),
        ("slice_v2", ((8, -1, 6), [0], [0], [1], [1]), (8, -1, 6)),
        ("slice_v2", ((8, 5), None, [3], [-1], [1]), (8, -1)),
        ("slice_v2", ((8, 5), [0], [3], [0], None), (-1, 5)),
        ("slice_v2", ((8, 5), [0], [3], None, [1]), (-1, -1)),
        ("slice_v2", ((-2,), [0, 0], [1, 1], [4, -4], [1, 1]), (-2,)),
        ("strided_slice", ((8, 5), [-1], [0], [0], [-3]), (3, 5)),
        ("flip", ((3, -1), None), (3, -1)),
        ("flip", ((-2,), [5]), (-2,)),
        ("elementwise", ([3, -1],), (3, -1)),
        ("broadcast", ((-1, 1, -1, 4), (5, 1, -1)), (-1, 5, -1, 4)),
        ("broadcast", ((3,), (-2,)), (-2,)),
        ("broadcast", ((), (1, -1)), (1, -1)),
        ("cat", ([(2, -1), (3, 4), (0,)], 0), (5, 4)),
        ("cat", ([(2, -1), (-1, 4)], -1), (2, -1)),
    ],
)
def test_rules(rule, arguments, expected):
    assert getattr(infershape, rule)(*arguments) == expected


@pytest.mark.parametrize(
    ("rule", "arguments", "message"),
    [
        ("broadcast", ((2, 3), (4,)), "broadcast: sizes 3 and 4 must agree"),
        ("cat", ([(2, 3), (2,)],), "cat: the shapes must share a rank"),
        ("elementwise", ((-2, 3),), r"a shape must be .* but got \(-2, 3\)"),
        ("elementwise", ((1.5,),), r"a shape must be .* but got \(1.5,\)"),
        ("slice_v2", ((-2,), [0], [1], None, [0]), "steps must be positive"),
        ("flip", ((-2,), [1, 1]), "must not repeat an axis"),
        ("unknown_shape", (-1,), "rank must not be negative"),
    ],
)
def test_refusals(rule, arguments, message):
    with pytest.raises(infershape.ShapeError, match=message):
        getattr(infershape, rule)(*arguments)


@refused_cases
def test_the_ops_checks_apply_in_the_same_words(case):
    with pytest.raises(infershape.ShapeError) as refusal:
        getattr(infershape, case.op._opname)(case.make().shape, *case.lists)
    assert f"{case.op.name()}: {case.expected}" in str(refusal.value)


def test_the_shape_of_a_fake_tensor():
    seen = []
    trace = make_fx(
        lambda x: seen.append(infershape.shape_of(x[:, :2, None])), tracing_mode="symbolic"
    )
    trace(torch.zeros(5, 7))
    assert seen == [(-1, 2, 1)]
    assert infershape.shape_of(torch.zeros(5, 0)) == (5, 0)


@settings(max_examples=400)
@given(shape=strategies.shapes(), data=st.data())
def test_our_rules_agree_with_meta_and_real_results(shape, data):
    op, lists = data.draw(strategies.arguments(len(shape)))
    rule = getattr(infershape, op._opname)
    real, meta = (op(torch.empty(shape, device=device), *lists).shape for device in ("cpu", "meta"))
    assert rule(shape, *lists) == real == meta
    partly_known = [data.draw(st.sampled_from([values, values, None])) for values in lists]
    assert_never_wrong(rule(hide_some(data, shape), *partly_known), real)


@given(shapes=mutually_broadcastable_shapes(num_shapes=3, min_side=0), data=st.data())
def test_broadcast_is_never_wrong(shapes, data):
    assert infershape.broadcast(*shapes.input_shapes) == shapes.result_shape
    hidden = [hide_some(data, shape) for shape in shapes.input_shapes]
    assert_never_wrong(infershape.broadcast(*hidden), shapes.result_shape)


@given(lengths=st.lists(st.integers(0, 4), min_size=1, max_size=3), data=st.data())
def test_cat_is_never_wrong(lengths, data):
    hidden = [hide_some(data, (2, length, 3)) for length in lengths]
    assert_never_wrong(infershape.cat(hidden, -2), (2, sum(lengths), 3))
