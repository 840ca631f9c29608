"""Runs the CPU tests on the oldest and newest torch, and builds for several torch_npu releases.

Each release of torch gets an environment under build/versions. Arguments go to pytest.
"""

from __future__ import annotations

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTED = ["2.7.1", "2.14.1"]
# torch_npu's release -> the torch that it is compiled with
COMPILED = {"2.7.1": "2.7.1", "2.10.0": "2.10.0", "2.14.0": "2.14.1"}


def _run(*command: str | Path, **variables: str) -> bool:
    environment = {**os.environ, "TORCH_DEVICE_BACKEND_AUTOLOAD": "0", **variables}
    return subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode == 0


def _python_with(torch: str, *packages: str) -> Path:
    folder = ROOT / "build/versions" / f"torch-{torch}"
    if not folder.exists():
        venv.create(folder, with_pip=True, symlinks=True)
    python = folder / "bin/python"
    # The checkout is used in place, so nothing else installs its dependencies.
    needed = [f"torch=={torch}", "ninja", *packages]
    subprocess.run([python, "-m", "pip", "install", "-q", *needed], check=True)
    return python


def _tests_pass(torch: str) -> bool:
    python = _python_with(torch, "-r", str(ROOT / "requirements-dev.txt"))
    return _run(python, "-m", "pytest", "-q", *sys.argv[1:])


def _compiles(torch_npu: str, torch: str) -> bool:
    python = _python_with(torch)
    # Apart from the environment, and without the torch that it pins: it is never imported.
    target = ROOT / "build/versions" / f"torch_npu-{torch_npu}"
    install = ["-m", "pip", "install", "-q", "--no-deps", "--target", str(target)]
    if not target.exists() and not _run(python, *install, f"torch_npu=={torch_npu}"):
        return False
    return _run(python, "-m", "torch_cann_ops", "build", PYTHONPATH=str(target))


def main() -> int:
    """Returns the exit status."""
    outcomes = {f"CPU tests on torch {torch}": _tests_pass(torch) for torch in TESTED}
    for torch_npu, torch in COMPILED.items():
        outcomes[f"NPU library for torch_npu {torch_npu}"] = _compiles(torch_npu, torch)
    for name, passed in outcomes.items():
        print(f"{name}: {'ok' if passed else 'FAILED'}")
    return 0 if all(outcomes.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
