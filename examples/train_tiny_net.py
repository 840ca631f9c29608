"""Trains a small vision network on our ops, and checks it against native indexing.

The network has a Focus stem, patch merging and a bidirectional scan. It learns to tell horizontal
stripes from vertical ones. It runs on an NPU where there is one.
"""

from __future__ import annotations

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

import torch_cann_ops

CORNERS = ((0, 0), (1, 0), (0, 1), (1, 1))
STEPS = 20


class TinyNet(nn.Module):
    """Takes images of shape (batch, height, width, 3), and gives two scores for each."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Linear(4 * 3, 16)
        self.merge = nn.Linear(4 * 16, 32)
        self.head = nn.Linear(2 * 32, 2)

    def space_to_depth(self, x: Tensor) -> Tensor:
        """Stacks each 2 x 2 patch along the channels."""
        ends = x.shape[1:3]
        corners = [
            torch_cann_ops.slice_v2(x, at, ends, axes=[1, 2], steps=[2, 2]) for at in CORNERS
        ]
        return torch.cat(corners, dim=-1)

    def reverse(self, tokens: Tensor) -> Tensor:
        """Turns the sequence around."""
        return torch_cann_ops.flip(tokens, 1)

    def forward(self, images: Tensor) -> Tensor:
        """Stem, merge, scan both ways, pool."""
        x = torch.tanh(self.stem(self.space_to_depth(images)))
        tokens = torch.tanh(self.merge(self.space_to_depth(x))).flatten(1, 2)
        forwards = tokens.cumsum(1)
        backwards = self.reverse(self.reverse(tokens).cumsum(1))
        scanned = torch.cat([forwards, backwards], dim=-1) / tokens.shape[1]
        scores: Tensor = self.head(torch.tanh(scanned).mean(1))
        return scores


class NativeNet(TinyNet):
    """The same network with native indexing."""

    def space_to_depth(self, x: Tensor) -> Tensor:
        """Stacks each 2 x 2 patch along the channels."""
        return torch.cat([x[:, row::2, column::2] for row, column in CORNERS], dim=-1)

    def reverse(self, tokens: Tensor) -> Tensor:
        """Turns the sequence around."""
        return tokens.flip(1)


def stripes(count: int) -> tuple[Tensor, Tensor]:
    """Noisy striped images, and their one-hot labels."""
    labels = torch.arange(count) % 2
    horizontal = (torch.arange(16) % 2).float().view(16, 1, 1).expand(16, 16, 3)
    patterns = torch.stack([horizontal, horizontal.transpose(0, 1)])
    images = patterns[labels] + 0.5 * torch.randn(count, 16, 16, 3)
    return images, functional.one_hot(labels).float()


def train(model: nn.Module, run: Callable[..., Tensor], images: Tensor, labels: Tensor) -> Tensor:
    """Returns the loss at each step."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3, foreach=False)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = functional.mse_loss(run(images), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


def main() -> None:
    """Trains three times from the same weights, and compares the losses."""
    on_npu = hasattr(torch, "npu") and torch.npu.is_available()
    # Inductor on an NPU needs triton-ascend.
    device, backend = ("npu", "aot_eager") if on_npu else ("cpu", "inductor")
    print(f"Training on {device}, {STEPS} steps each")
    torch.manual_seed(0)
    images, labels = (tensor.to(device) for tensor in stripes(32))
    native = NativeNet()
    eager = TinyNet()
    eager.load_state_dict(native.state_dict())
    traced = copy.deepcopy(eager)
    runs: dict[str, tuple[nn.Module, Callable[..., Tensor]]] = {
        "native indexing": (native, native),
        "torch_cann_ops, eager": (eager, eager),
        f"torch_cann_ops, {backend}": (
            traced,
            torch.compile(traced, backend=backend, fullgraph=True),
        ),
    }
    curves = []
    for name, (model, run) in runs.items():
        curves.append(train(model.to(device), run, images, labels))
        print(f"{name:<28}loss {curves[-1][0]:.4f} -> {curves[-1][-1]:.4f}", flush=True)
        torch.testing.assert_close(curves[-1], curves[0], rtol=1e-3, atol=1e-5)
    print("All three agree at every step.")


if __name__ == "__main__":
    main()
