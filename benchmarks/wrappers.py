"""`sliced`, `memory_format`, `audit` and the pretend NPU, each beside plain code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.blocks import Maker, channels_last, floats
from benchmarks.programs import Block
from benchmarks.timing import interleaved
from torch_cann_ops import audit, flip, pretend_npu, sliced

Function = Callable[[Tensor], Tensor]


def _assign(x: Tensor) -> Tensor:
    target = torch.zeros(len(x), 2 * x.shape[1])
    sliced(target)[:, ::-2] = x
    return target


def _assign_natively(x: Tensor) -> Tensor:
    target = torch.zeros(len(x), 2 * x.shape[1])
    target[:, 1::2] = x.flip(1)
    return target


def _training_step(width: int, device: str = "cpu") -> Function:
    torch.manual_seed(0)
    network = torch.nn.Sequential(*(Block(width, 4, rotary=True) for _ in range(4))).to(device)

    def step(x: Tensor) -> Tensor:
        loss = network(x.to(device)).sum()
        return torch.autograd.grad(loss, list(network.parameters()))[0].cpu()

    return step


def _pretended(width: int, tokens: int) -> tuple[Function, Function, Maker]:
    pretend_npu()
    return _training_step(width, "npu"), _training_step(width), floats(2, tokens, width)


def _audited(width: int, tokens: int) -> tuple[Function, Function, Maker]:
    step = _training_step(width)

    def audited(x: Tensor) -> Tensor:
        with audit(soc="A2"):
            return step(x)

    return audited, step, floats(2, tokens, width)


# Each makes ours, native's, and the maker of their input.
PAIRS: dict[str, Callable[[], tuple[Function, Function, Maker]]] = {
    "small-slice": lambda: (
        lambda x: sliced(x)[1:, ::2],
        lambda x: x[1:, ::2].contiguous(),
        floats(8, 16),
    ),
    "small-reversal": lambda: (lambda x: sliced(x)[::-1], lambda x: x.flip(0), floats(8, 16)),
    "small-row": lambda: (lambda x: sliced(x)[1], lambda x: x[1].clone(), floats(8, 16)),
    "small-assignment": lambda: (_assign, _assign_natively, floats(8, 16)),
    "large-assignment": lambda: (_assign, _assign_natively, floats(512, 512)),
    "flip-then-pool-channels-last": lambda: (
        lambda x: functional.max_pool2d(flip(x, -1, memory_format=torch.preserve_format), 2),
        lambda x: functional.max_pool2d(x.flip(-1), 2),
        channels_last(floats(4, 64, 56, 56)),
    ),
    "audited-step-tiny": lambda: _audited(64, 16),
    "audited-step-small": lambda: _audited(256, 128),
    # These come last, since pretending cannot be undone.
    "pretended-step-tiny": lambda: _pretended(64, 16),
    "pretended-step-small": lambda: _pretended(256, 128),
}


def measure(name: str, rounds: int) -> dict[str, Any]:
    """Times one pair, after checking that they agree."""
    ours, native, make_input = PAIRS[name]()
    x = make_input()
    torch.testing.assert_close(ours(x), native(x))
    return dict(interleaved({"ours": lambda: ours(x), "native": lambda: native(x)}, rounds))
