"""Seeded random calls of the CPU's ops that index, resample and cast."""

import torch
from torch.nn import functional

from tests.helpers.movements import Movements
from tests.helpers.support import random_bits

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
NUMBERS = [*FLOATS, torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]


class Resamplings(Movements):
    KINDS = ("pick", "select", "interleave", "shuffle", "unshuffle", "unfold", "upsample", "cast")

    def pick(self):
        dim = self.axis() % len(self.shape)
        shape = self.random.choice([[1], [2], [3], [4], [40], [2, 3], [5, 1], [1, 4]])
        dtype = self.random.choice([torch.int64, torch.int32])
        index = torch.randint(-self.shape[dim], self.shape[dim], shape, dtype=dtype)
        if index.dim() == 2 and self.random.random() < 0.7:  # as nonzero() lays out its result
            index = index.view(index.shape[::-1]).t() if 1 in shape else index
        return lambda x, index: x[(*[slice(None)] * dim, index)], [self.view(), index]

    def interleave(self):
        copies, dim = (
            self.random.choice([2, 3, 4, 7, 16, 17]),
            self.random.choice([-1, self.axis()]),
        )
        return lambda x: x.repeat_interleave(copies, dim), [self.view()]

    def images(self, rank, factors=()):
        shape = [self.random.choice([1, 2, 3, 5]) for _ in range(rank - 1)]
        shape.append(self.random.choice([1, 3, 8, 21]))
        for place, factor in enumerate(factors, rank - len(factors)):
            shape[place] *= factor
        return self.view(shape)

    def shuffle(self):
        side = self.random.randint(2, 4)
        x = self.images(self.random.choice([3, 4, 4, 6]), (side * side, 1, 1))
        return lambda x: torch.pixel_shuffle(x, side), [x]

    def unshuffle(self):
        side = self.random.randint(2, 4)
        x = self.images(self.random.choice([3, 4, 4, 6]), (side, side))
        return lambda x: torch.pixel_unshuffle(x, side), [x]

    def unfold(self):
        self.dtype = self.random.choice([*FLOATS, torch.complex64, torch.bool])
        pairs = [
            [self.random.randint(*ends) for _ in "hw"] for ends in [(1, 4), (1, 2), (0, 2), (1, 3)]
        ]
        return lambda x: functional.unfold(x, *pairs), [
            self.images(self.random.randint(3, 4), (6, 6))
        ]

    def upsample(self):
        self.dtype = self.random.choice([*FLOATS, torch.uint8])
        x = self.images(self.random.randint(3, 5))
        if self.dtype.itemsize == 2 and self.random.random() < 0.8:  # which then holds no NaN
            x.new_empty(0).set_(x.untyped_storage()).nan_to_num_()
        factors = [self.random.choice([1, 2, 2, 3, 4, 7, 41]) for _ in x.shape[2:]]
        sizes = [size * factor for size, factor in zip(x.shape[2:], factors)]
        asked = self.random.choice([{"size": sizes}, {"scale_factor": factors}])
        mode = self.random.choice(["nearest", "nearest-exact"])
        return lambda x: functional.interpolate(x, mode=mode, **asked), [x]

    def cast(self):
        self.shape[self.axis()] = 70
        self.dtype = self.random.choice(NUMBERS)
        source = self.view()
        if self.dtype.is_floating_point and self.random.random() < 0.9:
            whole = source.as_strided(
                [source.untyped_storage().nbytes() // source.itemsize], [1], 0
            )
            whole.copy_(
                torch.randn(len(whole)) * 2.0 ** (random_bits([len(whole)], torch.int8) % 40 - 28)
            )
        self.dtype = self.random.choice(NUMBERS)
        return torch.Tensor.copy_, [self.view(may_expand=False), source]
