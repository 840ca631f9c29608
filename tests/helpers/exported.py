"""A model of our ops, exported with dynamic sizes."""

import torch

from tests.helpers.support import CLAMPS_GUARD, MAX
from torch_cann_ops import flip, slice_v2, sliced


class Model(torch.nn.Module):
    def forward(self, x):
        copies = sliced(x)[:, None], flip(x, []), flip(x[0, 0], [])
        return (
            slice_v2(x, [-6], [MAX]),
            sliced(x)[::-1, ::2] + 1,
            flip(x, 1),
            sliced(x)[:-9:-1],
            *copies,
        )


ROW_COUNTS = (9, 20) if CLAMPS_GUARD else (2, 5, 6, 20)


def exported():
    rows, columns = (
        torch.export.Dim("rows", min=ROW_COUNTS[0], max=999),
        torch.export.Dim("columns", min=3, max=999),
    )
    return torch.export.export(Model(), (torch.rand(12, 7),), dynamic_shapes=[(rows, columns)])
