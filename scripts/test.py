"""Runs pytest twice with the same arguments: without torch_npu, then on the stand-in for CANN."""

from __future__ import annotations

import os
import subprocess
import sys

import pytest


def main(arguments: list[str]) -> int:
    """Returns the exit status. A selection may lie wholly in one of the two runs."""
    environment = {**os.environ, "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    build = [sys.executable, "-m", "torch_cann_ops", "build"]
    if status := subprocess.call(build, stdout=subprocess.DEVNULL):
        return status
    # Starting workers takes longer than a few tests do.
    if set(arguments) <= {"--quick", "--all", "-q", "-v", "-x"}:
        arguments = [*arguments, "--numprocesses=logical", "--maxprocesses=4", "--dist=worksteal"]
    run = [sys.executable, "-m", "pytest", *arguments]
    statuses = [
        subprocess.call(command, env=environment)
        for command in (run, [sys.executable, "-m", "tests.fake_cann", *run])
    ]
    ran = [status for status in statuses if status != pytest.ExitCode.NO_TESTS_COLLECTED]
    return max(map(abs, ran), default=pytest.ExitCode.NO_TESTS_COLLECTED)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
