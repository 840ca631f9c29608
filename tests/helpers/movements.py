"""Seeded random calls of torch's own data movement, on views of any layout."""

import math
import random

import torch
from torch.nn import functional

from tests.helpers.support import bytes_of, random_bits, to_device


class Movements:
    """Each method gives a function and its inputs."""

    KINDS = (
        *("flip", "copy", "assign", "fill", "cat"),
        *("gradient", "pad", "index", "gather", "select"),
    )

    def __init__(self, seed, dtypes, most_elements):
        self.random = random.Random(seed)
        self.dtype = self.random.choice(dtypes)
        self.shape = []
        for _ in range(self.random.randint(1, 5)):
            size = self.random.choice([1, 2, 3, 4, 5, 8, 17, 32, 50, 130])
            self.shape.append(size if math.prod(self.shape) * size <= most_elements else 1)
        self.random.shuffle(self.shape)

    def view(self, shape=None, may_expand=True):
        shape, choose = self.shape if shape is None else shape, self.random.choice
        order = list(range(len(shape)))
        order = choose(
            [
                order,
                order,
                order[:1] + order[2:] + order[1:2],
                self.random.sample(order, len(order)),
            ]
        )
        spacings = choose([[1], [1, 1, 1, 2, 3, 0 if may_expand else 1]])
        strides, pitch = [0] * len(shape), 1
        for dim in reversed(order):
            strides[dim] = pitch * choose(spacings)
            pitch = max(pitch, strides[dim] * shape[dim])
        offset = choose([0, 0, 1, 3])
        return random_bits([pitch + offset], self.dtype).as_strided(shape, strides, offset)

    def axis(self):
        return self.random.randrange(-len(self.shape), len(self.shape))

    def axes(self):
        return self.random.sample(range(len(self.shape)), self.random.randint(0, len(self.shape)))

    def window(self):
        return tuple(
            slice(self.random.choice([0, 0, size // 3]), None, self.random.choice([1, 1, 2, 3]))
            for size in self.shape
        )

    def number(self):
        is_small = self.dtype == torch.bool or self.dtype.itemsize == 1 or not self.dtype.is_signed
        return self.random.choice([0, 1] if is_small else [0, 1, -1, -100, 7])

    def flip(self):
        dims = self.axes()
        return lambda x: x.flip(dims), [self.view()]

    def copy(self):
        shape = [self.random.choice([size, size, size, 1]) for size in self.shape]
        return torch.Tensor.copy_, [
            self.view(may_expand=False),
            self.view(shape[self.random.randint(0, 1) :]),
        ]

    def assign(self):
        index, x = self.window(), self.view(may_expand=False)
        return lambda x, y: x[index].copy_(y), [x, self.view(x[index].shape)]

    def fill(self):
        index, value = self.window(), self.number()
        ways = [
            lambda x: x[index].fill_(value),
            lambda x: x[index].zero_(),
            lambda x: x.__setitem__(index, value) or x,
        ]
        return self.random.choice(ways), [self.view(may_expand=False)]

    def cat(self):
        dim, pieces = self.axis(), []
        for _ in range(self.random.randint(1, 4)):
            shape = list(self.shape)
            shape[dim] = self.random.choice([shape[dim], shape[dim], 1, 0])
            pieces.append(self.view(shape))
        return lambda *pieces: torch.cat(pieces, dim), pieces

    def stack(self):
        dim = self.axis()
        return lambda *pieces: torch.stack(pieces, dim), [self.view(), self.view()]

    def roll(self):
        dims = [self.axis() for _ in range(self.random.randint(1, 3))]
        shifts = [self.random.randint(-5, 5) for _ in dims]
        return lambda x: x.roll(shifts, dims), [self.view()]

    def gradient(self):
        dim, shape = self.axis(), list(self.shape)
        item = self.window()[dim]
        shape[dim] = len(range(shape[dim])[item])
        arguments = self.shape, dim, item.start, 2**63 - 1, item.step
        return lambda grad: torch.ops.aten.slice_backward(grad, *arguments), [self.view(shape)]

    def pad(self):
        sizes = self.shape[::-1][: self.random.randint(1, len(self.shape))]
        pads = [self.random.choice([0, 1, 3, -(size // 3)]) for size in sizes for _ in "ab"]
        value = self.number()
        return lambda x: functional.pad(x, pads, value=value), [self.view()]

    def places(self, dim, shape):
        return torch.randint(self.shape[dim], shape)

    def index(self):
        dim = self.axis() % len(self.shape)
        return lambda x, index: x[(*[slice(None)] * dim, index)], [
            self.view(),
            self.places(dim, (2, 3)),
        ]

    def gather(self):
        dim = self.axis()
        return lambda x, index: x.gather(dim, index), [self.view(), self.places(dim, self.shape)]

    def select(self):
        dim = self.axis()
        return lambda x, index: x.index_select(dim, index), [self.view(), self.places(dim, (3,))]


def storage_bytes(x):
    return bytes_of(
        torch.empty(0, dtype=torch.uint8, device=x.device).set_(x.untyped_storage())
    ).tobytes()


def fresh(inputs, device):
    """Copies with the same strides, and the same bytes around them."""
    copies = [
        x.new_empty(0).set_(x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride())
        for x in inputs
    ]
    return [to_device(x, device) for x in copies]


def model(x):
    both = torch.cat([x[:, ::2], x.flip(0)[:, 1::2]], 1).roll((1, 2), (0, 1))
    return torch.nn.functional.pad(both.t().contiguous(), (1, 1))
