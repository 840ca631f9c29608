"""Memory and dry runs. Each function runs in a process of its own."""

import copy
import dataclasses
import gc
import io
import json
import os
import pickle
import resource
import shutil
import tempfile
from pathlib import Path

import pytest
import safetensors
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from benchmarks.decoder import Decoder, Sizes
from torch_cann_ops import Report, audit, pretend_npu
from torch_cann_ops._dry_run import FOLDER, files

MIB, GIB = 1 << 20, 1 << 30


def _take(size, device="npu"):
    return torch.empty(size, dtype=torch.uint8, device=device)


def _resident():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def torchs_accelerator_gives_the_figures_too():
    pretend_npu()
    _take(481)
    assert torch.accelerator.memory_reserved() == 2 * MIB
    torch.accelerator.empty_cache()
    assert torch.accelerator.memory_reserved() == 0
    assert torch.accelerator.max_memory_reserved() == 2 * MIB


def the_chips_figures_are_given():
    os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "0,1"
    pretend_npu("Ascend910B4")
    total, kept = int(29.5 * GIB), [_take(481), _take(19 * MIB, "npu:1")]
    assert [torch.npu.memory_allocated(x.device) for x in kept] == [1024, 20 * MIB]
    assert torch.npu.mem_get_info() == (total - 2 * MIB, total)
    assert torch.npu.get_device_properties(1).total_memory == total
    with audit() as report:
        kept[0].neg()
    assert [(m.device, m.capacity, m.peak_allocated) for m in report.memory] == [
        ("npu:0", total, 2048),
        ("npu:1", total, 20 * MIB),
    ]
    assert Report.from_dict(json.loads(json.dumps(report.as_dict()))) == report
    pretend_npu("310B", dry_run=True)
    with audit() as report:
        _take(200 * GIB)
    assert (report.findings, report.memory[0].capacity) == ([], None)
    assert "memory is not known, but the peak on npu:0 of rank 0 is 200.0 GiB" in str(report)
    for wrong in (0, "8", float("nan")):
        with pytest.raises(ValueError, match="pretend_npu: memory must be a number of GiB above"):
            pretend_npu(memory=wrong)


def an_overflow_is_a_finding_or_an_error():
    pretend_npu(memory=0.1)
    with pytest.raises(torch.OutOfMemoryError, match=r"^NPU out of memory. Tried to allocate 200"):
        _take(199 * MIB)
    assert torch.npu.memory_allocated() == 0
    with audit() as report:
        [_take(59 * MIB) for _ in range(3)]
    (finding,) = report.findings
    assert (finding.verdict, finding.cause, finding.file) == ("refused", "memory", __file__)
    assert "It does not fit: the peak is 180 MiB of 102 MiB" in str(report)
    torch.npu.empty_cache()
    with audit() as report:
        _take(95 * MIB)
    assert (report.findings, "It is tight" in str(report)) == ([], True)
    torch.npu.empty_cache()
    torch.npu.set_per_process_memory_fraction(0.5)
    with audit() as caught, pytest.raises(torch.OutOfMemoryError, match="51 MiB allowed"):
        _take(60 * MIB)
    assert (caught.findings, [f.cause for f in caught.cautions]) == ([], ["memory"])
    with pytest.raises(torch.OutOfMemoryError), audit() as uncaught:
        _take(60 * MIB)
    assert ([f.cause for f in uncaught.findings], uncaught.cautions) == (["memory"], [])
    assert "It does not fit" in str(uncaught)


def what_is_held_at_the_peak_is_told_by_kind():
    pretend_npu(dry_run=True)
    with audit() as report:
        model = nn.Linear(1 << 14, 1 << 14, bias=False).npu()
        optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
        x = torch.ones(1 << 13, 1 << 14, device="npu")
        model(x).sum().backward()
        optimizer.step()
    (memory,) = report.memory
    held = {kind: round(size / GIB, 1) for kind, size in memory.held.items()}
    assert held == {"activations": 0.5, "weights": 1, "gradients": 1, "optimizer state": 1}
    assert sum(memory.held.values()) == sum(line["bytes"] for line in memory.lines)
    assert max(allocated for allocated, _ in memory.timeline) == memory.peak_allocated
    assert {line["file"] for line in memory.lines} == {__file__}


class _Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.images = nn.Sequential(
            nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.GELU(), nn.MaxPool2d(2), nn.Flatten(2)
        )
        self.layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
        self.router, self.experts = nn.Linear(64, 4), nn.Parameter(torch.rand(4, 64, 64))

    def forward(self, tokens):
        x = self.images(tokens.repeat(1, 3, 18, 1)[..., :18].float())
        x = checkpoint(self.layer, x, torch.zeros(16, 16).npu(), use_reentrant=False)
        x = torch.ops.npu.npu_rms_norm(x, self.layer.norm1.weight)[0][0]
        weights, chosen = self.router(x).softmax(1).topk(2)
        x = (self.experts[chosen.flatten().sort()[0]] @ x.repeat(2, 1)[..., None])[:, ::3]
        picked = x[tokens[0, :32] % 2 == 0]
        return functional.interpolate(picked, 5).flip(0).mean() + weights.sum()


def a_dry_run_gives_the_findings_and_the_peak_of_a_real_one():
    def outcome(make, dtype):
        gc.collect()
        torch.npu.empty_cache()
        with audit() as report:
            model, tokens = make().npu(), torch.arange(48)[None].npu()
            optimizer = torch.optim.AdamW(model.parameters())
            for _ in range(2):
                with torch.autocast("npu", dtype, enabled=dtype != torch.float32):
                    model(tokens).backward()
                nn.utils.clip_grad_norm_(model.parameters(), 1)
                optimizer.step()
                optimizer.zero_grad()
        cautions = [f for f in report.cautions if f.cause != "invented"]
        memory = [dataclasses.replace(each, timeline=[]) for each in report.memory]
        return vars(dataclasses.replace(report, dry_run=False, cautions=cautions, memory=memory))

    os.environ["TORCH_CANN_OPS_DRY_RUN_BYTES"] = "1024"
    jobs = [(_Mixed, torch.float32), (_Mixed, torch.bfloat16)]
    jobs += [(lambda: Decoder(Sizes(2, 256, 64, 1, 100)), torch.bfloat16)]
    found = []
    for is_dry in (False, True):
        pretend_npu(dry_run=is_dry)
        found.append([outcome(*job) for job in jobs])
    for real, dry in zip(*found):
        assert real["findings"] or real["syncs"]
        assert real == dry, [(real[key], dry[key]) for key in real if real[key] != dry[key]]


def nothing_large_is_computed():
    pretend_npu(dry_run=True, memory=1000)
    before = _resident()
    on_the_host = copy.deepcopy(nn.Linear(1 << 15, 1 << 15)).bfloat16()
    with pytest.raises(RuntimeError, match="same device"):
        on_the_host(torch.ones(1 << 15).bfloat16().npu())
    with pytest.raises(RuntimeError, match=r"cannot be multiplied|reduction dim"):
        on_the_host(torch.ones(2, 3).bfloat16())
    model, column = on_the_host.npu(), torch.ones(1 << 15, 1).npu()
    x = functional.dropout((column * column.T).bfloat16())
    heads = model(x).view(8, 32, -1, 128)[:, :, :8192]
    y = functional.scaled_dot_product_attention(*[heads] * 3, torch.ones(1, 8192).bool().npu())
    y[torch.arange(8).npu() > 0].sum().backward()
    assert not x.isnan().any() | x.isinf().any()
    for named in ({"fused": True}, {"foreach": True}, {"foreach": False}):
        scaler = torch.amp.GradScaler("npu")
        scaler.scale(model.float().weight.sum()).backward()
        scaler.step(torch.optim.AdamW(model.parameters(), **named))
    assert torch.npu.max_memory_allocated() > 20 * GIB
    assert _resident() - before < 300 * MIB


def small_values_are_true_or_invented_and_told():
    pretend_npu(dry_run=True)
    ids, table = torch.arange(1 << 20).npu(), torch.empty(1 << 20, 8).npu()
    with audit() as report:
        assert ids.flip(0).cumsum(0)[1].item() == 2 * (1 << 20) - 3
        assert (torch.ones(3).npu() * 2).tolist() == [2, 2, 2]
    assert (report.cautions, "This was a dry run" in str(report)) == ([], True)
    with audit() as report:
        loss = table.mean() + 1
        assert loss.isfinite().item()
        assert table.softmax(1).topk(2)[1].flatten().bincount().min() > 1 << 16
        assert torch.multinomial(table[:2].softmax(1), 1).max() < 8
        assert torch.empty(1 << 20).sum() > 0
        assert table.cpu().numpy().shape == table.shape
    assert [f.cause for f in report.cautions] == ["invented"] * 5
    assert table[table > 0].max() > 0
    assert [table.isfinite().all(), table.bool().all(), table.isnan().any()] == [True, True, False]
    assert 0.4 < (table > 0.5).count_nonzero() / table.numel() < 0.6
    assert [(table > 0.5).any(), (table > 0.5).all(), (ids >= 0).all()] == [True, False, True]
    assert not (ids != 12345).all()
    assert torch.linalg.inv(table[:1024, :1].expand(-1, 1024)).shape == (1024, 1024)
    assert torch.empty(1 << 20).to_sparse().is_sparse


def _contents(folder):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def checkpoints_are_neither_harmed_nor_left():
    os.chdir(folder := tempfile.mkdtemp())
    weights = {"large": torch.ones(1 << 19), "small": torch.full([2], 7.0), "ids": torch.arange(3)}
    os.makedirs("out/checkpoint-1")
    torch.save(weights, "out/checkpoint-1/optimizer.pt")
    save_file(weights, "out/checkpoint-1/model.safetensors")
    Path("out/checkpoint-1/config.json").write_text("{}")
    Path("broken.safetensors").write_bytes(
        Path("out/checkpoint-1/model.safetensors").read_bytes()[:999]
    )
    Path("out/latest").write_text("checkpoint-1")
    torch.save(weights, "model.pkl")
    before = _contents(".")
    pretend_npu(dry_run=True, memory=200)
    with pytest.raises(safetensors.SafetensorError):
        load_file("broken.safetensors")
    huge = {**weights, "large": torch.empty(10 * GIB, device="npu")}
    for step in (1, 2):
        os.makedirs(place := Path(f"out/checkpoint-{step}"), exist_ok=True)
        torch.save(huge, place / "optimizer.pt")
        save_file(huge, place / "model.safetensors")
        (place / "config.json").write_text("new")
        (place / "model.safetensors.index.json").write_text("new")
        for loaded in (
            torch.load(place / "optimizer.pt", "npu"),
            load_file(place / "model.safetensors", 0),
        ):
            assert (len(loaded["large"]), loaded["small"].device.type) == (
                [1 << 19, 10 * GIB][step - 1],
                "npu",
            )
            assert step == 2 or (loaded["small"].tolist(), loaded["ids"].tolist()) == (
                [7, 7],
                [0, 1, 2],
            )
            del loaded
    torch.save(huge, buffer := io.BytesIO())
    Path("last.tmp").write_bytes(buffer.getvalue())
    assert torch.load("last.tmp", "cpu")["ids"].tolist() == [0, 1, 2]
    os.replace("last.tmp", "out/checkpoint-1/optimizer.pt")
    with open("out/checkpoint-1/optimizer.pt", "wb") as file:
        torch.save(huge, file)
    with open("model.pkl", "wb") as file:
        torch.save(huge, file)
    with open(temporary := tempfile.mkstemp(dir=".")[1], "wb") as file:
        torch.save(huge, file)
    shutil.move(temporary, "last.ckpt")
    shutil.copyfile("out/checkpoint-1/optimizer.pt", "best.pt")
    Path("out/latest").write_text("checkpoint-2")
    layer = nn.Linear(512, 512)
    for name in ("out/checkpoint-1/optimizer.pt", "program.pt"):
        torch.jit.save(scripted := torch.jit.script(layer), name)
        scripted.save(name)
        torch.export.save(None, name)
    Path("out/checkpoint-1/model.safetensors").unlink()
    shutil.move("out/checkpoint-1", "out/older")
    shutil.rmtree("out/older")
    shutil.rmtree("out/checkpoint-1")
    os.makedirs("out/checkpoint-1")
    Path("log.txt").write_text("real")
    assert pickle.loads(pickle.dumps(weights["small"])).tolist() == [7, 7]
    assert sum(map(len, _contents(".").values())) < 7 * MIB
    files.clear_up(Path(os.environ[FOLDER]))
    assert _contents(".") == before | {"log.txt": b"real"}
    assert sorted(os.listdir("out")) == ["checkpoint-1", "latest"]
    files._rmtree(folder)
