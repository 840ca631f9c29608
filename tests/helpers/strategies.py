"""Random calls, for the property tests."""

import math

import torch
from hypothesis import strategies as st

from tests.helpers.support import MAX, MIN, SS, F, S, random_bits
from torch_cann_ops._cli.cases import DTYPES

bounds = st.one_of(st.integers(-12, 12), st.integers(-99, 99), st.sampled_from([MIN, MAX]))
strides = st.sampled_from([1, 1, 1, 2, 2, 3, 4, 7, MAX])


@st.composite
def shapes(draw, most_elements=6000):
    sizes = st.sampled_from([1, 2, 2, 3, 3, 4, 5, 8, 16, 17, 33, 70, 0])
    shape = []
    for size in draw(st.lists(sizes, max_size=8)):
        shape.append(size if math.prod(filter(None, shape)) * size <= most_elements else 1)
    return shape


@st.composite
def tensors(draw):
    """Any dtype, and any mix of permuted, spaced, offset and expanded axes."""
    shape, dtype = draw(shapes()), draw(st.sampled_from(DTYPES))
    plain = draw(st.booleans())
    order = range(len(shape)) if plain else draw(st.permutations(range(len(shape))))
    steps, pitch = [0] * len(shape), 1
    for dim in reversed(order):
        steps[dim] = pitch * (1 if plain else draw(st.sampled_from([1, 1, 1, 2, 0])))
        pitch = max(pitch, steps[dim] * shape[dim])
    offset = draw(st.integers(0, 3))
    torch.default_generator.manual_seed(0)
    return random_bits([pitch + offset], dtype).as_strided(shape, steps, offset)


@st.composite
def arguments(draw, rank):
    """An op and valid lists for it."""
    op = draw(st.sampled_from([F, S, SS]))
    axes = [dim - rank * draw(st.booleans()) for dim in range(rank) if draw(st.booleans())]
    axes = draw(st.permutations(axes))
    if op is F:
        return op, (axes,)
    steps = [draw(strides) * (draw(st.sampled_from([-1, 1])) if op is SS else 1) for _ in axes]
    # Bounds drawn freely would mostly give nothing, so half of them reach the edge.
    starts = [draw(st.one_of(st.just(0 if step > 0 else -1), bounds)) for step in steps]
    ends = [draw(st.one_of(st.just(MAX if step > 0 else MIN), bounds)) for step in steps]
    return op, (starts, ends, axes, steps)


@st.composite
def calls(draw):
    x = draw(tensors())
    op, lists = draw(arguments(x.dim()))
    return op, x, lists
