"""Trains a tiny language model, as a script for an Ascend machine would. It knows nothing of us.

python -m torch_cann_ops audit --pretend-npu examples/for_an_npu.py
"""

import torch
import torch_npu
from torch import nn
from torch.nn import functional

torch.manual_seed(0)
torch_npu.npu.set_device(0)
words, places = nn.Embedding(50, 32), nn.Embedding(17, 32)
layer, head = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), nn.Linear(32, 50)
model = nn.ModuleList([words, places, layer, head]).to("npu")
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
batch = torch.randint(50, (8, 16))

for step in range(3):
    tokens = batch.to("npu")
    is_padding = tokens == 0
    positions = (~is_padding).cumsum(1)
    labels = tokens.masked_fill(is_padding, -100)
    labels = functional.pad(labels[:, 1:], (0, 1), value=-100)
    with torch.autocast("npu", torch.bfloat16):
        scores = head(layer(words(tokens) + places(positions)))
        loss = functional.cross_entropy(scores.flatten(0, 1), labels.flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: loss {loss.item():.2f}")
