"""One call of each of our ops, as tests of the runtime make them."""

import torch

from tests import fake_cann
from tests.helpers.support import MAX, MIN, SS, F, S


def mixed_calls(x):
    return F(x, [0]), S(x, [1], [MAX], [1], [2]), SS(x, [-1], [MIN], [1], [-2])


def expected_of(x):
    return [x.flip(0).tolist(), x[:, 1::2].tolist(), x.flip(1)[:, ::2].tolist()]


def values_of(results):
    return [result.cpu().tolist() for result in results]


def check_compiled(backend):
    compiled = torch.compile(mixed_calls, backend=backend, fullgraph=True, dynamic=False)
    with fake_cann.launches() as seen:
        for _ in range(3):
            x = torch.rand(3, 5)
            assert values_of(compiled(x.npu())) == expected_of(x)
    return {launch["api"] for launch in seen}
