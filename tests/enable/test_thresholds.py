"""Which calls our CPU kernels take, on each side of each row of csrc/aten/cpu/thresholds.h."""

import re

import pytest
import torch

from tests.helpers.support import ROOT
from torch_cann_ops import calls_taken, enable


def u8(*shape):
    return torch.zeros(shape, dtype=torch.uint8)


def runs(count, length, dtype=torch.uint8):
    return torch.zeros(count, length + 1, dtype=dtype)[:, :length]


def channels_last(x):
    return x.contiguous(memory_format=torch.channels_last)


# The threshold, a call for a number, the number that we take, and the next, which is torch's.
EDGES = [
    ("kSmallBytes", lambda n: u8(n, 2)[:, 0].contiguous(), 2049, 2048),
    ("kSmallBytes", lambda n: torch.cat([u8(n, 2)[:, :1]] * 3, 1), 2049, 2048),
    ("kLongRun", lambda n: runs(512, n).contiguous(), 511, 512),
    ("kLongRun", lambda n: u8(512, n).flip(0), 511, 512),
    ("kLongRun", lambda n: u8(8, n).index_select(0, torch.arange(8)), 511, 512),
    ("kVeryLongRun", lambda n: runs(2, n).contiguous(), 8191, 8192),
    ("kVeryLongRun", lambda n: torch.cat([runs(2, n)] * 2, 1), 8191, 8192),
    ("kLongBoolRun", lambda n: runs(512, n, torch.bool).contiguous(), 15, 16),
    ("kLargeCopy", lambda n: runs(n, 1024).contiguous(), 127, 128),
    ("kFewElements", lambda n: u8(n, 2)[:, 0].float(), 4096, 4095),
    ("kFewElements", lambda n: runs(n, 1, torch.int64).contiguous(), 4096, 4095),
    ("kLongCastRun", lambda n: runs(512, n).float(), 15, 16),
    ("kManyRepeats", lambda n: torch.zeros(4096, 1).long().expand(-1, n).contiguous(), 7, 8),
    ("kLargeFlip", lambda n: u8(n, 1024).flip(0), 31, 32),
    ("kLongMirroredRow", lambda n: torch.zeros(64, n).flip(1), 255, 256),
    ("kLongMirroredRow", lambda n: torch.zeros(64, n, 3).flip(1), 85, 86),
    ("kLongMirroredRow", lambda n: torch.zeros(64, 512)[:, ::n].flip(1), 2, 1),  # without gaps
    ("kLongByteRow", lambda n: u8(512, 32 * n).flip(1), 3, 4),
    ("kLongRaggedByteRow", lambda n: u8(64, 2 * n + 1).flip(1), 2047, 2048),
    ("kLongPiece", lambda n: torch.cat([u8(64, n)] * 2, 1), 63, 64),
    ("kManyPieces", lambda n: torch.cat([u8(128, 32)] * n, 1), 15, 16),
    ("kLongAmongMany", lambda n: torch.cat([u8(128, n)] * 16, 1), 31, 32),
    ("kSliver", lambda n: torch.cat([u8(128, n), u8(128, 1)], 1), 127, 128),
    ("kFewIndices", lambda n: runs(512, 40).index_select(1, torch.arange(n)), 32, 33),
    ("kFewChannels", lambda n: torch.pixel_shuffle(channels_last(u8(1, 4 * n, 9, 9)), 2), 8, 9),
]


@pytest.mark.parametrize(("name", "call", "ours", "torchs"), EDGES, ids=[row[0] for row in EDGES])
def test_an_edge(name, call, ours, torchs):
    def taken(number):
        calls_taken(reset=True)
        with enable():
            call(number)
        return calls_taken()

    assert abs(ours - torchs) == 1
    assert taken(ours) - taken(torchs)


def test_each_threshold_has_an_edge():
    table = (ROOT / "csrc/aten/cpu/thresholds.h").read_text()
    assert set(re.findall(r"constexpr \w+ (\w+)", table)) == {name for name, *_ in EDGES}
