"""What is installed and loaded on this machine."""

from __future__ import annotations

import functools
import importlib.metadata
import importlib.util
import platform
import sys

import torch

from torch_cann_ops import __version__
from torch_cann_ops._native import load


@functools.cache
def why_no_npu() -> str | None:
    """Imports torch_npu and loads our NPU library, and says what failed, if anything did."""
    if importlib.util.find_spec("torch_npu") is None:
        return "torch_npu is not installed. Install the release made for this torch."
    try:
        importlib.import_module("torch_npu")
    except Exception as error:  # noqa: BLE001  (torch_npu raises plain Exception too)
        return f"torch_npu does not import; is CANN installed and its set_env.sh sourced? {error}"
    outcome = load.load_npu_library()
    if isinstance(outcome, Exception):
        return str(outcome)
    if not sys.modules["torch_npu"].npu.is_available():
        return "torch_npu finds no device. Check `npu-smi info` and ASCEND_RT_VISIBLE_DEVICES."
    return None


def npu_count() -> int:
    """How many NPUs torch_npu sees, whether or not our kernels for them load."""
    why_no_npu()
    return int(torch.npu.device_count()) if hasattr(torch, "npu") else 0


def npu_status() -> str:
    """The chip, or why our ops cannot run on one."""
    if reason := why_no_npu():
        return f"unavailable: {reason}"
    soc = sys.modules["torch_npu"].npu.get_device_name()
    return f"{npu_count()} x {soc} ({torch.ops.cann_internal.chip_family(soc)})"


def report() -> str:
    """The text of ``python -m torch_cann_ops info``."""
    status = npu_status()
    has_torch_npu = importlib.util.find_spec("torch_npu") is not None
    torch_npu = sys.modules.get("torch_npu")
    rows = {
        "torch_cann_ops": __version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "torch": torch.__version__,
        "torch_npu": importlib.metadata.version("torch_npu") if has_torch_npu else "not installed",
        "CANN": torch_npu.utils.get_cann_version() if torch_npu else "not loaded",
        "core library": load.CORE_PATH,
        "call shortcut": load.SHORTCUT_STATUS,
        "NPU library": "not loaded",
        "CPU kernels": torch.ops.cann_internal.instruction_set(),
        "CPU threads": torch.get_num_threads(),
        "NPU": status,
    }
    if torch_npu and not isinstance(path := load.load_npu_library(), Exception):
        rows["NPU library"] = path
    return "\n".join(f"{name:<16}{value}" for name, value in rows.items())
