import re

import pytest
import torch

from tests.helpers.cases import refused_cases
from tests.helpers.support import BACKWARD, F, S, on_other_device, reaching_aclnn


def refusal(case):
    return pytest.raises(RuntimeError, match=re.escape(f"{case.op.name()}: {case.expected}"))


@refused_cases
def test_eager(case, device):
    x = case.make().to(device)
    with reaching_aclnn(device, expected=False), refusal(case):
        case.op(x, *case.lists)


@refused_cases
def test_meta_vmap_and_other_devices(case):
    with refusal(case):
        case.op(case.make().to("meta"), *case.lists)
    with refusal(case):
        torch.vmap(lambda x: case.op(x, *case.lists))(case.make()[None])
    with refusal(case):
        on_other_device(case.op, case.make(), *case.lists)


@refused_cases
@pytest.mark.parametrize("dynamic", [False, True])
def test_while_tracing(case, dynamic):
    compiled = torch.compile(
        lambda x, lists: case.op(x, *lists), backend="aot_eager", fullgraph=True, dynamic=dynamic
    )
    with refusal(case):
        compiled(case.make(), case.lists)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (torch.Tensor.to_sparse, r"must be a dense \(strided\) tensor, but got layout Sparse"),
        (torch.Tensor.to_sparse_csr, "but got layout SparseCsr"),
        (lambda x: torch.quantize_per_tensor(x, 1.0, 0, torch.qint8), "quantized.*QInt8"),
        (lambda x: torch.nested.nested_tensor([x, x[:1]]), "but got a nested tensor"),
    ],
)
def test_unusual_tensors(convert, message):
    x = convert(torch.ones(2, 2))
    with pytest.raises(RuntimeError, match=f"cann::flip: the input .*{message}"):
        F(x, [0])
    with pytest.raises(RuntimeError, match=f"cann::slice_v2: the input .*{message}"):
        S(x, [0], [1], [0], [1])


@pytest.mark.parametrize("kept_bytes", [0, 12])
def test_a_window_outside_its_storage_is_refused(kept_bytes, device):
    x = torch.arange(4.0).to(device)
    x.untyped_storage().resize_(kept_bytes)
    calls = [(F, [[0]]), (S, [[1], [9], [0], [1]]), (BACKWARD, [[8], [0], [8], [0], [2]])]
    for op, lists in calls:
        message = f"{op.name()}: the input must lie in its storage.* needs 16 bytes"
        with reaching_aclnn(device, expected=False), pytest.raises(RuntimeError, match=message):
            op(x, *lists)
        if device == "cpu":
            with pytest.raises(RuntimeError, match=message):
                on_other_device(op, x, *lists)
    assert S(x, [0], [kept_bytes // 4], [0], [1]).cpu().tolist() == [0, 1, 2][:kept_bytes]


def test_a_result_whose_size_overflows_is_refused(device):
    one = torch.ones(1, 1).to(device)
    with pytest.raises(RuntimeError, match=r"cann::flip: the result must fit.*2147483648"):
        F(one.expand(2**31, 2**31), [0])
    with pytest.raises(RuntimeError, match="cann::slice_backward: the result must fit"):
        BACKWARD(one, [2**62, 4], [0, 0], [1, 1], [0, 1], [1, 1])


@pytest.mark.parametrize(
    ("axis_sizes", "message"),
    [
        ([9], "the input must have the slice's length, 5, on axis 0, but got 2"),
        ([-1], r"axis_sizes must not be negative, but got axis_sizes\[0\] = -1"),
        ([4, 4], "axis_sizes and axes must have the same length, but got lengths 2 and 1"),
    ],
)
def test_a_gradient_must_fit_its_slice(axis_sizes, message, device):
    with pytest.raises(RuntimeError, match=f"cann::slice_backward: {message}"):
        torch.ops.cann.slice_backward(torch.ones(2).to(device), axis_sizes, [0], [9], [0], [2])
