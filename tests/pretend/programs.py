"""Checks that each run in a process of their own, since pretending cannot be undone."""

import contextlib
import copy
import importlib.metadata
import io
import itertools
import math
import os
import re
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

import torch_cann_ops
from torch_cann_ops import audit, enable, pretend_npu, sliced


def assert_same(on_npu, on_cpu, **tolerance):
    assert all(x.is_npu for x in tree_leaves(on_npu))
    torch.testing.assert_close(on_npu, on_cpu, check_device=False, equal_nan=True, **tolerance)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(3, 8, 3), nn.BatchNorm1d(8), nn.Dropout(0.2))
        self.attention = nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True)
        self.lstm, self.gru = nn.LSTM(8, 8), nn.GRU(8, 8)

    def forward(self, x):
        x = checkpoint(self.stem, x, use_reentrant=False).mT
        return self.gru(self.lstm(self.attention(x))[0])[0].square().mean()


def training_gives_the_cpus_values():
    x, net = torch.rand(4, 3, 9), Net()
    net(x).backward()  # as a notebook may have, before it pretends
    pretend_npu()

    def train(device):
        model = copy.deepcopy(net).to(device)
        optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        torch.manual_seed(1)
        for _ in range(3):
            optimizer.zero_grad()
            model(x.to(device)).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        return model.state_dict()

    assert_same(train("npu"), train("cpu"))


def torchs_own_samples_give_the_cpus_values():
    from torch.testing._internal.common_methods_invocations import op_db

    def run(op, device, arguments):
        torch.manual_seed(0)
        x, rest, named = moved = tree_map_only(
            torch.Tensor, lambda x: x.detach().to(device).requires_grad_(x.requires_grad), arguments
        )
        named = {**named, "device": device} if "device" in named else named
        results = [y for y in tree_leaves(op.op(x, *rest, **named)) if torch.is_tensor(y)]
        if losses := [y.abs().sum() for y in results if y.requires_grad]:
            sum(losses).backward()
        leaves = [y for y in tree_leaves(moved) if torch.is_tensor(y) and y.grad is not None]
        return results, [y.grad for y in leaves]

    pretend_npu()
    warnings.simplefilter("ignore")
    # These give float64, take an argument on the host, read unset bytes, or need sparsity or CUDA.
    unlike = "to", "double", "float_power", "tensor_split"
    compared = 0
    for op in op_db:
        is_left_out = op.name in unlike or re.search("empty|sparse|as_strided|jiterator", op.name)
        if is_left_out or torch.float32 not in op.supported_dtypes("cpu"):
            continue
        samples = op.sample_inputs_func(op, "cpu", torch.float32, op.supports_autograd)
        for sample in itertools.islice(samples, 2):
            arguments = sample.input, sample.args, sample.kwargs
            assert_same(run(op, "npu", arguments), run(op, "cpu", arguments), msg=op.name)
            compared += 1
    assert compared > 1000


def memory_is_shared_resized_and_counted():
    pretend_npu()
    x = torch.zeros(1000, device="npu")
    view = x[10:20]
    view.add_(1)
    assert (x.sum().item(), torch.npu.memory_allocated()) == (10, 4096)
    out = torch.empty(0, device="npu")
    assert torch.add(view, 1, out=out) is out
    assert (out.tolist(), torch.npu.memory_allocated()) == ([2] * 10, 4608)
    with pytest.raises(RuntimeError, match="refer to a single memory location"):
        x[1:].copy_(x[:-1])
    x.untyped_storage().resize_(8000)
    assert view.tolist() == [1] * 10
    del x, view, out
    torch.npu.empty_cache()
    assert (torch.npu.memory_allocated(), torch.npu.max_memory_allocated("npu:0")) == (0, 12800)
    torch.npu.reset_peak_memory_stats()
    assert torch.npu.max_memory_allocated() == 0


def autocast_and_scaling():
    pretend_npu()
    from torch_npu.npu import amp

    model, x = nn.Linear(4, 2).npu(), torch.rand(3, 4).npu()
    optimizer, scaler = torch.optim.AdamW(model.parameters()), amp.GradScaler(init_scale=4.0)
    before = model.weight.clone()
    with amp.autocast():
        y = model(x)
        loss = functional.mse_loss(y, x[:, :2])
    assert (y.dtype, loss.dtype) == (torch.float16, torch.float32)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    assert not torch.equal(model.weight, before)
    with torch.autocast("npu", torch.bfloat16):
        assert model(x).dtype == torch.bfloat16


def the_device_has_its_own_random_numbers():
    pretend_npu()
    torch.manual_seed(3)
    state = torch.npu.get_rng_state()
    drawn = torch.randn(5, device="npu")
    assert_same(drawn, torch.randn(5))
    torch.npu.set_rng_state(state)
    assert torch.equal(torch.randn(5, device="npu"), drawn)
    own = torch.Generator("npu").manual_seed(3)
    assert torch.equal(torch.randn(5, device="npu", generator=own), drawn)
    assert not torch.equal(torch.randn(5, device="npu"), drawn)


def saving_printing_and_loading_data():
    pretend_npu()
    warnings.filterwarnings("error", ".*float64")
    x, file = torch.arange(6.0).npu(), io.BytesIO()
    torch.save([x, x[2:]], file)
    whole, part = torch.load(io.BytesIO(file.getvalue()))
    part.zero_()
    assert repr(whole) == "tensor([0., 1., 0., 0., 0., 0.], device='npu:0')"
    for workers in (0, 1):
        batches = list(DataLoader(range(4), 2, pin_memory=True, num_workers=workers))
        assert [batch.is_pinned() for batch in batches] == [True, True]
        assert batches[1].npu(non_blocking=True).tolist() == [2, 3]
    assert not torch.ones(2).is_pinned()


def streams_and_events_do_nothing_and_give_no_time():
    pretend_npu()
    stream, start, end = torch.npu.Stream(), torch.npu.Event(True), torch.npu.Event(True)
    start.record()
    stream.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(stream):
        assert torch.npu.current_stream().stream_id == stream.stream_id
        torch.ones(2, device="npu").record_stream(stream)
    assert torch.npu.current_stream() == torch.npu.default_stream()
    end.record()
    torch.npu.synchronize()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert end.query()
        assert math.isnan(start.elapsed_time(end))


def devices_are_those_that_are_visible():
    os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "4,5"
    pretend_npu("310P")
    assert (torch.npu.device_count(), torch.npu.is_bf16_supported()) == (2, False)
    with torch.npu.device(1):
        x = torch.ones(2).npu()
    assert (x.device.index, (x + 1).device.index, torch.npu.current_device()) == (1, 1, 0)
    with pytest.raises(RuntimeError, match="two devices, npu:1 and npu:0"):
        x + x.to("npu:0")
    with pytest.raises(RuntimeError, match=r"npu:2 does not exist.*ASCEND_RT_VISIBLE_DEVICES"):
        torch.npu.set_device(2)
    with audit() as report:
        pass
    assert report.soc == torch.npu.get_device_name() == "Ascend310P3"


def our_ops_and_the_switch():
    pretend_npu()
    warnings.simplefilter("error")
    x = torch.rand(4, 600)
    moved = x.npu().requires_grad_()
    with enable():
        y = torch_cann_ops.flip(sliced(moved)[:, ::-2], 0).flip(1)
        y.sum().backward()
    assert_same(y, x.flip(0)[:, 1::2])
    assert moved.grad.sum().item() == 1200


def torch_npus_functions():
    pretend_npu()
    import torch_npu
    from torch_npu import npu_ffn

    assert importlib.metadata.version("torch_npu").endswith("+pretend")
    x = torch.rand(2, 6).npu()
    with audit() as report:
        torch_npu.npu_rms_norm(input=x, gamma=x[0])
        torch.npu.synchronize(), torch.npu.Stream().synchronize()
    assert (report.judged, [(f.op, f.calls) for f in report.syncs]) == (
        1,
        [("npu::synchronize", 2)],
    )
    assert torch.tensor([0, 2, 2]).npu().histc(3, 0, 2).tolist() == [1, 0, 2]
    with pytest.raises(NotImplementedError, match=r"torch_npu\.npu_ffn is not part"):
        npu_ffn(x, x, x, "gelu")
    with pytest.raises(NotImplementedError, match="graph capture is not pretended"):
        torch.npu.NPUGraph()


def what_the_chip_accepts_and_the_cpu_refuses_runs():
    pretend_npu()
    x, weight = torch.rand(2, 2, 4).half(), torch.rand(4, 3)
    moved = weight.npu().requires_grad_()
    assert_same(product := x.npu() @ moved, (x.float() @ weight).half())
    product.sum().backward()
    assert_same(moved.grad, x.float().sum((0, 1))[:, None].expand(4, 3), rtol=1e-2, atol=0)
    assert torch.arange(4).npu().mul_(0.5).tolist() == [0, 0, 1, 1]
    q, k = torch.rand(1, 4, 3, 8), torch.rand(1, 2, 3, 8)
    grouped = functional.scaled_dot_product_attention(q, k, k, enable_gqa=True)
    assert_same(
        functional.scaled_dot_product_attention(q.npu(), k.npu(), k.npu()), grouped, rtol=0, atol=0
    )


def memory_that_the_host_keeps_is_never_taken():
    pretend_npu()
    table = torch.arange(1e5)
    library = torch.library.Library("kept", "DEF")
    library.impl(
        library.define("rows(Tensor x) -> (Tensor, Tensor)"), lambda _: (table[:3], table), "CPU"
    )
    for result in torch.ops.kept.rows(torch.ones(1).npu()):
        result.zero_()
    assert table[:3].tolist() == [0, 1, 2]
    with pytest.raises(RuntimeError, match="two devices"):
        torch.zeros(()).npu().set_(torch.ones(()))


def backward_runs_in_any_thread_after_one_on_the_cpu():
    torch.ones(1, requires_grad=True).backward()
    pretend_npu()
    x = torch.ones(1).npu().requires_grad_()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: (2 * x).backward()).result()
    assert x.grad.item() == 2


def a_fork_has_the_device_only_while_it_is_untouched():
    pretend_npu()
    if os.fork() == 0:
        os._exit(int(torch.full([1], 7).npu().item()))
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
    loader = DataLoader(range(2), num_workers=1, collate_fn=lambda _: torch.ones(1).npu())
    with pytest.raises(RuntimeError, match="Cannot re-initialize NPU in forked subprocess"):
        list(loader)


def a_310p_starts_with_jit_compile():
    pretend_npu("310P")
    x = torch.ones(8, 2, dtype=torch.float64).npu()

    def audited():
        with audit() as report, enable():
            for rows in (2, 2, 3):
                x[:rows].flip(0), x[:rows].cpu()
        return report

    report = audited()
    assert [(f.cause, f.calls) for f in report.cautions] == [("jit_compile", 2)]
    assert audited().cautions == report.cautions
    assert str(report).splitlines()[2].startswith("jit_compile is on, so 2 distinct calls")
    assert [f.fixed_by_enable for f in report.findings] == [False]
    torch.npu.set_compile_mode(jit_compile=False)
    assert (torch.npu.is_jit_compile_false(), audited().cautions, audited().findings) == (
        True,
        [],
        [],
    )


def fused_optimizers_and_a_fixed_scale():
    pretend_npu()
    import torch_npu

    for name in ("SGD", "Adam", "AdamW"):
        model, x = nn.Linear(3, 2), torch.rand(4, 3)
        moved = copy.deepcopy(model).npu()
        plain = getattr(torch.optim, name)(model.parameters(), 0.1, weight_decay=0.1)
        fused = getattr(torch_npu.optim, f"NpuFused{name}")(
            moved.parameters(), 0.1, weight_decay=0.1
        )
        scaler = torch.npu.amp.GradScaler(8.0, growth_interval=1, dynamic=False)
        for _ in range(3):
            plain.zero_grad(), fused.zero_grad()
            model(x).square().sum().backward()
            scaler.scale(moved(x.npu()).square().sum()).backward()
            scaler.unscale_(fused)
            assert_same(
                fused.clip_grad_norm_fused_(1), nn.utils.clip_grad_norm_(model.parameters(), 1)
            )
            plain.step(), scaler.step(fused), scaler.update()
        assert_same(
            fused.get_combined_params()[0], nn.utils.parameters_to_vector(model.parameters())
        )
        assert scaler.get_scale() == 8
    scaler.scale(moved(x.npu()).sum() * math.inf).backward()
    scaler.step(fused)
    assert not moved.bias.isfinite().any()


def the_profiler_follows_its_schedule():
    pretend_npu()
    from torch_npu import profiler

    ready, said = [], io.StringIO()
    schedule = profiler.schedule(wait=1, warmup=1, active=2, repeat=2, skip_first=1)
    for _ in range(2):
        options = {"schedule": schedule, "on_trace_ready": lambda p: ready.append(p.step_num)}
        with contextlib.redirect_stderr(said), profiler.profile(**options) as running:
            for _ in range(12):
                running.step()
    assert (ready, said.getvalue().count("records nothing")) == ([5, 9] * 2, 1)


def an_encoder_takes_a_padding_mask_in_inference():
    pretend_npu()
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1).eval()
    x, mask = torch.rand(2, 3, 8), torch.tensor([[0, 0, 1], [0, 0, 0]]).bool()
    with torch.no_grad():
        expected = encoder(x, src_key_padding_mask=mask)[:, :2]
        assert_same(encoder.npu()(x.npu(), src_key_padding_mask=mask.npu())[:, :2], expected)


def code_for_cuda_is_transferred():
    pretend_npu()
    from torch_npu.contrib import transfer_to_npu  # noqa: F401

    device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
    model = nn.Linear(2, 2).to(device)
    with torch.autocast("cuda"):
        y = model(torch.ones(2, device="cuda") + torch.ones(2).cuda() + torch.ones(2).to("cuda"))
    torch.cuda.synchronize()
    assert (y.device.type, y.dtype, torch.cuda.device_count()) == ("npu", torch.float16, 1)
    assert nn.Linear(2, 2).cuda().weight.is_npu
    torch.optim.SGD(model.parameters()).step()  # which imports dynamo, and that reads torch.cuda


def an_audit_judges_the_device_in_every_thread():
    pretend_npu()
    z = torch.rand(3, 2, dtype=torch.complex64)
    results = []
    with audit() as report:
        z[[0]]
        moved = z.npu()
        z.npu(non_blocking=True)
        index = torch.arange(2, device="npu")
        thread = threading.Thread(target=lambda: results.append(moved[index].cpu()))
        thread.start()
        thread.join()
    assert [(f.op, f.verdict, f.calls) for f in report.findings] == [("aten::index", "refused", 1)]
    assert torch.equal(results[0], z[:2])
    assert sorted((f.reason, f.calls) for f in report.syncs) == [
        ("a blocking copy to the device", 1),
        ("a blocking copy to the host", 1),
    ]
    with audit() as report:
        torch.ones(2, 3, 4, 4).to("npu", memory_format=torch.channels_last)
    assert [f.cause for f in report.findings] == ["layout"]
    with audit() as report, enable():
        moved[index]
    assert (report.findings, report.judged) == ([], 1)
