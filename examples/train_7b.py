"""Trains a 7B decoder, as a script for CUDA would. Only two imports were added for Ascend.

python -m torch_cann_ops audit --soc Ascend910B3 --ranks 8 --steps 3 examples/train_7b.py
"""

import os

import torch
import torch_npu  # noqa: F401
from torch import Tensor, nn
from torch.nn import functional
from torch_npu.contrib import transfer_to_npu  # noqa: F401

LAYERS, WIDTH, HEADS, WORDS, TOKENS = 32, 4096, 32, 32000, 2048


def rotate(x: Tensor, turns: Tensor) -> Tensor:
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2).type_as(x)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        wide = nn.Linear(WIDTH, 4 * WIDTH), nn.SiLU(), nn.Linear(4 * WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.LayerNorm(WIDTH), *wide)

    def forward(self, x: Tensor, turns: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        q, k = rotate(q, turns), rotate(k, turns)
        mask = torch.full((TOKENS, TOKENS), -torch.inf, device=x.device).triu(1)
        y = functional.scaled_dot_product_attention(q, k, v, mask)
        x = x.add(self.out(y.transpose(1, 2).flatten(2)))
        return x.add(self.mlp(x))


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        angles = torch.arange(TOKENS)[:, None] * 1e4 ** -torch.arange(0, 1, 2 * HEADS / WIDTH)
        self.turns = nn.Buffer(torch.polar(torch.ones_like(angles), angles))

    def forward(self, tokens: Tensor) -> Tensor:
        x, turns = self.words(tokens), self.turns[torch.arange(TOKENS, device=tokens.device)]
        for layer in self.layers:
            x = layer(x, turns)
        return functional.cross_entropy(self.head(x)[0, :-1], tokens[0, 1:])


torch.distributed.init_process_group("nccl")
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
model = nn.parallel.DistributedDataParallel(Decoder().cuda())
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

for step in range(10_000):
    tokens = torch.randint(WORDS, (1, TOKENS)).cuda()
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(tokens)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"step {step}: loss {loss.item():.2f}")
