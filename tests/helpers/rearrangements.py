"""Seeded random calls of the ops that index, update and repeat."""

import torch
from torch.nn import functional

from tests.helpers.movements import Movements
from tests.helpers.support import random_bits


class Rearrangements(Movements):
    """No two values go to one place, since torch leaves the winner open."""

    KINDS = (
        *("stack", "roll", "indices", "put", "index_copy", "masked_fill", "masked_scatter"),
        *("scatter", "where", "repeat", "interleave", "embedding", "triangle", "edges", "into_out"),
        "many_axes",
    )

    def distinct(self, dim):
        return torch.randperm(self.shape[dim])[: self.random.randint(1, self.shape[dim])]

    def mask(self):
        shape = [self.random.choice([size, size, 1]) for size in self.shape]
        return random_bits(shape[self.random.randint(0, 1) :], torch.bool)

    def crossed(self):
        """Indices for one or two axes, which broadcast, and the key that they make."""
        dims = sorted({self.axis() % len(self.shape) for _ in "ab"})
        indices = [self.distinct(dim).view(-1, *[1] * place) for place, dim in enumerate(dims)]

        def key(*given):
            return tuple(dict(zip(dims, given)).get(d, slice(None)) for d in range(dims[-1] + 1))

        return indices, key

    def indices(self):
        indices, key = self.crossed()
        return lambda x, *given: x[key(*given)], [self.view(), *indices]

    def put(self):
        indices, key = self.crossed()
        values = self.view(
            torch.empty(self.shape)[key(*indices)].shape[self.random.randint(0, 1) :]
        )
        return lambda x, values, *given: x.__setitem__(key(*given), values) or x, [
            self.view(may_expand=False),
            values,
            *indices,
        ]

    def index_copy(self):
        dim, shape = self.axis(), list(self.shape)
        index = self.distinct(dim)
        shape[dim] = len(index)
        op = self.random.choice([torch.Tensor.index_copy_, torch.index_copy])
        inputs = [self.view(may_expand=False), index, self.view(shape)]
        return lambda x, index, values: op(x, dim, index, values), inputs

    def masked_fill(self):
        op, value = (
            self.random.choice([torch.Tensor.masked_fill_, torch.masked_fill]),
            self.number(),
        )
        return lambda x, mask: op(x, mask, value), [self.view(may_expand=False), self.mask()]

    def masked_scatter(self):
        return torch.Tensor.masked_scatter_, [self.view(may_expand=False), self.mask(), self.view()]

    def scatter(self):
        dim = self.axis()
        shape = [self.random.choice([size, size, (size + 1) // 2]) for size in self.shape]
        index = torch.rand(shape).argsort(dim)
        op = self.random.choice([torch.Tensor.scatter_, torch.scatter])
        inputs = [self.view(may_expand=False), index, self.view()]
        return lambda x, index, values: op(x, dim, index, values), inputs

    def where(self):
        return lambda x, y, mask: x.where(mask, y), [self.view(), self.view(), self.mask()]

    def repeat(self):
        repeats = [self.random.choice([1, 1, 2, 3]) for _ in range(len(self.shape) + 1)]
        repeats = repeats[self.random.randint(0, 1) :]
        return lambda x: x.repeat(repeats), [self.view()]

    def interleave(self):
        dim = self.random.choice([self.axis(), self.axis(), None])
        if dim is None or self.random.random() < 0.5:
            return lambda x: x.repeat_interleave(3, dim), [self.view()]
        counts = torch.randint(1, 3, [self.shape[dim]])
        total = int(counts.sum())
        return lambda x, counts: x.repeat_interleave(counts, dim, output_size=total), [
            self.view(),
            counts,
        ]

    def embedding(self):
        return torch.embedding, [self.view([self.shape[0], 6]), self.places(0, (2, 3))]

    def triangle(self):
        op = getattr(torch.Tensor, self.random.choice(["tril", "triu", "tril_", "triu_"]))
        diagonal = self.random.randint(-2, 2)
        return lambda x: op(x, diagonal), [self.view([*self.shape, 5], may_expand=False)]

    def edges(self):
        mode, axes = self.random.choice(
            [("reflect", 1), ("reflect", 2), *[("replicate", n) for n in (1, 2, 3)]]
        )
        pads = [self.random.randint(0, 2) for _ in range(2 * axes)]
        return lambda x: functional.pad(x, pads, mode), [self.view([2, *[4, 3, 5][:axes]])]

    def into_out(self):
        dim = self.axis()
        op = self.random.choice(
            [
                lambda x, index, **out: torch.cat([x, x], dim, **out),
                lambda x, index, **out: torch.stack([x, x], dim, **out),
                lambda x, index, **out: torch.index_select(x, dim, index, **out),
            ]
        )
        index = self.places(dim, (3,))
        out = random_bits(op(torch.empty(self.shape), index).shape, self.dtype)
        return lambda out, x, index: op(x, index, out=out), [out, self.view(), index]

    def many_axes(self):
        shape = [self.random.choice([1, 2, 2, 3]) for _ in range(self.random.randint(9, 10))]
        return torch.Tensor.clone, [self.view(shape)]
