"""pytest always loads this. It stands outside the package, to cost nothing until asked for."""

from __future__ import annotations

import os
from typing import Any


def pytest_addoption(parser: Any) -> None:
    add = parser.getgroup("torch_cann_ops", "auditing for Ascend NPUs").addoption
    add("--cann-audit", action="store_true", help="fail a test that makes a call that is refused")
    add("--cann-pretend-npu", action="store_true", help='the same, with "npu" pretended on the CPU')
    add("--cann-soc", metavar="CHIP", help="the same, for a chip such as A2 or Ascend310P3")


def pytest_load_initial_conftests(early_config: Any) -> None:
    """A conftest.py may import torch_npu."""
    options = early_config.known_args_namespace
    if options.cann_pretend_npu:
        os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"  # or torch would import the real one
    if options.cann_audit or options.cann_pretend_npu or options.cann_soc:
        from torch_cann_ops._cli.pytest_plugin import Auditor

        early_config.pluginmanager.register(Auditor(options.cann_soc, options.cann_pretend_npu))


def pytest_configure(config: Any) -> None:
    config.addinivalue_line(
        "markers",
        "cann_allow(*patterns): excuses refused calls, all or those of an op or file:line",
    )
