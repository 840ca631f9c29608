"""Loads images and trains a small network, in plain PyTorch, and shows what this package adds.

The network learns to tell horizontal stripes from vertical ones. It trains on an NPU where there
is one.
"""

from __future__ import annotations

import copy
import timeit
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

import torch_cann_ops

STEPS = 20


def load(frames: Tensor) -> Tensor:
    """Decoded BGR frames, at half their size, mirrored, as RGB."""
    return frames[:, ::2, ::2].flip(2, 3)


def load_with_sliced(frames: Tensor) -> Tensor:
    """The same in one call, since `sliced` takes negative steps."""
    return torch_cann_ops.sliced(frames)[:, ::2, -2::-2, ::-1]


class TinyNet(nn.Module):
    """Takes images of shape (batch, height, width, 3), and gives two scores for each."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Linear(4 * 3, 16)
        self.head = nn.Linear(2 * 16, 2)

    def forward(self, images: Tensor) -> Tensor:
        """Stacks each 2 x 2 patch, scans the patches both ways, and pools."""
        corners = [images[:, row::2, column::2] for row in (0, 1) for column in (0, 1)]
        tokens = torch.tanh(self.stem(torch.cat(corners, -1))).flatten(1, 2)
        scanned = torch.cat([tokens.cumsum(1), tokens.flip(1).cumsum(1).flip(1)], -1)
        scores: Tensor = self.head(torch.tanh(scanned / tokens.shape[1]).mean(1))
        return scores


def stripes(count: int, side: int) -> tuple[Tensor, Tensor]:
    """Noisy striped frames of bytes, and their one-hot labels."""
    labels = torch.arange(count) % 2
    horizontal = (torch.arange(side) // 2 % 2).view(side, 1, 1).expand(side, side, 3)
    patterns = torch.stack([horizontal, horizontal.transpose(0, 1)])
    frames = 128 * patterns[labels] + torch.randint(128, (count, side, side, 3))
    return frames.byte(), functional.one_hot(labels).float()


def train(model: nn.Module, frames: Tensor, labels: Tensor, steps: int) -> list[float]:
    """Returns the loss at each step."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3, foreach=False)
    images = (load(frames) / 128 - 1).to(labels.device)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = functional.mse_loss(model(images), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def milliseconds(loader: Callable[[Tensor], Tensor], frames: Tensor) -> float:
    """The quickest of a few runs."""
    return 1000 * min(timeit.repeat(lambda: loader(frames), number=1, repeat=20))


def main() -> None:
    """Times the loading, and trains with the switch off and on."""
    torch.manual_seed(0)
    frames, _ = stripes(4, 640)
    assert torch.equal(load(frames), load_with_sliced(frames))
    print("1. Loading four frames on this CPU")
    print(f"   plain PyTorch      {milliseconds(load, frames):6.2f} ms")
    with torch_cann_ops.enable():
        print(f"   with enable()      {milliseconds(load, frames):6.2f} ms")
    print(f"   written as sliced  {milliseconds(load_with_sliced, frames):6.2f} ms")

    device = "npu" if hasattr(torch, "npu") and torch.npu.is_available() else "cpu"
    frames, labels = stripes(32, 32)
    model = TinyNet()
    plain = train(copy.deepcopy(model).to(device), frames, labels.to(device), STEPS)
    with torch_cann_ops.enable():
        enabled = train(copy.deepcopy(model).to(device), frames, labels.to(device), STEPS)
    assert enabled == plain
    print(f"\n2. Training on {device}: loss {plain[0]:.4f} -> {plain[-1]:.4f}")
    print("   With enable(), the loss is the same at every step.")


if __name__ == "__main__":
    main()
