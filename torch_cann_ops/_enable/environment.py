"""The variables that act when the package is imported."""

from __future__ import annotations

import atexit
import os
import sys
import warnings

from torch_cann_ops._enable.counts import calls_taken
from torch_cann_ops._enable.switch import enable


def _is_set(variable: str) -> bool:
    value = os.environ.get(variable, "")
    if value not in ("", "0", "1"):
        warnings.warn(f"{variable} must be 0 or 1, but got {value!r}. It is off.", stacklevel=1)
    return value == "1"


def _print_summary() -> None:
    counts = ", ".join(f"{op} {count:,}" for op, count in calls_taken().most_common())
    print(f"torch_cann_ops took these calls: {counts or 'none'}", file=sys.stderr)


def follow() -> None:
    """A bad value must not stop `import torch`, so it costs a warning."""
    if _is_set("TORCH_CANN_OPS_SUMMARY"):
        atexit.register(_print_summary)
    if _is_set("TORCH_CANN_OPS_ENABLE"):
        try:
            enable()
        except ValueError as error:
            warnings.warn(f"{error}. torch_cann_ops stays off.", stacklevel=1)
