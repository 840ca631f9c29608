"""Our ops on the CPU, beside native torch, a plain copy and other libraries."""

from __future__ import annotations

import importlib.util
from collections.abc import Collection
from typing import Any

import torch

from benchmarks.timing import Call, interleaved
from benchmarks.workloads import Workload

RIVALS = ("numpy", "onnxruntime", "inductor", "floor")

_CACHE_LINE = 64


def _as_numpy(x: torch.Tensor) -> Any:
    return (x.view(torch.float16) if x.dtype == torch.bfloat16 else x).numpy()


def _onnxruntime(workload: Workload, x: torch.Tensor) -> Call | None:
    installed = all(importlib.util.find_spec(name) for name in ("onnx", "onnxruntime"))
    if not installed or x.is_complex():
        return None
    import onnxruntime
    from onnx import TensorProto, helper

    array = _as_numpy(x)
    cuts = {dim: item for dim, item in enumerate(workload.index()) if item != slice(None)}
    lists = {
        "starts": [-1 if item.start is None else item.start for item in cuts.values()],
        "ends": [-(2**63) if item.stop is None else item.stop for item in cuts.values()],
        "axes": list(cuts),
        "steps": [item.step for item in cuts.values()],
    }
    dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
    graph = helper.make_graph(
        [helper.make_node("Slice", ["x", *lists], ["y"])],
        workload.name,
        [helper.make_tensor_value_info("x", dtype, array.shape)],
        [helper.make_tensor_value_info("y", dtype, None)],
        [helper.make_tensor(name, TensorProto.INT64, [len(v)], v) for name, v in lists.items()],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Idle threads that spin would slow down whatever is timed next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, {"x": array})[0]


def _rival(name: str, workload: Workload, x: torch.Tensor) -> Call | None:
    if name == "numpy":
        array, index = _as_numpy(x), workload.index()
        return lambda: array[index].copy()
    if name == "onnxruntime":
        return _onnxruntime(workload, x)
    torch.compiler.reset()
    compiled = torch.compile(workload.native(), fullgraph=True, dynamic=False)
    return lambda: compiled(x)


def _same_traffic(workload: Workload, x: torch.Tensor, output_bytes: int) -> torch.Tensor:
    """A buffer whose copy moves as many cache lines as the workload must: its memory floor."""
    offsets = torch.arange(x.numel(), dtype=torch.int32).as_strided(x.shape, x.stride())
    read = torch.zeros(x.nbytes // _CACHE_LINE + 1, dtype=torch.bool)
    read[workload.native()(offsets) // (_CACHE_LINE // x.itemsize)] = True
    return torch.ones((int(read.sum()) * _CACHE_LINE + output_bytes) // 2, dtype=torch.uint8)


def forward(workload: Workload, rounds: int, rivals: Collection[str]) -> dict[str, Any]:
    """Times each contender, allocation included, after checking that they agree."""
    x = workload.make_input()
    ours, native = workload.ours(), workload.native()
    expected = native(x)
    calls: dict[str, Call] = {
        "ours": lambda: ours(x),
        "native": lambda: native(x),
        "copy": lambda: expected.clone(),
    }
    for name in rivals:
        if name != "floor" and (call := _rival(name, workload, x)):
            calls[name] = call
    for name, call in calls.items():
        if not torch.equal(torch.as_tensor(call()).view(expected.dtype), expected):
            raise AssertionError(f"{name} gives a wrong result on {workload.name}")
    if "floor" in rivals:
        calls["floor"] = _same_traffic(workload, x, expected.nbytes).clone
    return dict(interleaved(calls, rounds))


def training_calls(workload: Workload, device: str) -> dict[str, Call]:
    """Forward plus backward, ours and native; nothing for a dtype without gradients."""
    x = workload.make_input(device)
    if not x.is_floating_point():
        return {}
    x.requires_grad_()
    ours, native = workload.ours(), workload.native()
    grad = ours(x).detach()
    return {
        "ours": lambda: torch.autograd.grad(ours(x), x, grad),
        "native": lambda: torch.autograd.grad(native(x), x, grad),
    }
