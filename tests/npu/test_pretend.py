"""The same programs, through the real torch_npu and on the pretend NPU."""

import json
import os

import pytest
import torch

from tests.helpers import device_rules
from tests.helpers.support import run_python


@pytest.mark.slow
def test_the_pretend_npu_keeps_the_real_ones_rules():
    code = f"""
        import json, torch_cann_ops
        from tests.helpers import device_rules
        torch_cann_ops.pretend_npu({torch.npu.get_device_name()!r})
        print(json.dumps(device_rules.outcomes()))
    """
    env = {**os.environ, "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    assert json.loads(run_python(code, env=env).stdout) == device_rules.outcomes()


def test_it_cannot_share_a_process_with_torch_npu():
    from torch_cann_ops import pretend_npu

    with pytest.raises(RuntimeError, match=r"real torch_npu.*TORCH_DEVICE_BACKEND_AUTOLOAD=0"):
        pretend_npu()
    assert torch.ones(2).npu().cpu().tolist() == [1, 1]
