"""Finds, or else builds, the libraries that match this torch, and loads them."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from filelock import FileLock

from torch_cann_ops._native import build


def cache_folder() -> Path:
    """Where libraries go that the install did not build."""
    if chosen := os.environ.get("TORCH_CANN_OPS_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "torch_cann_ops")


def _find_or_build(library: build.Library) -> Path:
    installed = build.PACKAGE / "lib" / library.file_name
    if installed.exists():
        return installed
    cached = cache_folder() / library.file_name
    if cached.exists():
        return cached
    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        # torchrun starts many ranks at once. The system releases the lock of a killed process.
        with FileLock(f"{cached}.lock"):
            if not cached.exists():
                print(f"torch_cann_ops: compiling {cached} (once, about a minute)", file=sys.stderr)
                build.build(library, cached.parent)
    except OSError as error:
        raise build.BuildError(
            f"torch_cann_ops cannot build in {cached.parent}: {error}. "
            "Set TORCH_CANN_OPS_CACHE to a folder that you can write to."
        ) from error
    return cached


def _load(library: build.Library) -> Path:
    path = _find_or_build(library)
    try:
        torch.ops.load_library(str(path))
    except OSError as error:
        raise build.BuildError(
            f"torch_cann_ops cannot load {path}: {error.__cause__ or error}. It is damaged, or was "
            "built for another torch or system. Delete it, and the next import builds it again."
        ) from error
    return path


def _import(library: build.Library) -> ModuleType:
    spec: Any = importlib.util.spec_from_file_location(library.name, _load(library))
    return importlib.util.module_from_spec(spec)


CORE_PATH = _load(build.core_library())
_shortcut_library = build.shortcut_library()
SHORTCUT = _import(_shortcut_library) if _shortcut_library else None


@functools.cache
def load_npu_library() -> Path | Exception:
    """Loads the NPU kernels, once torch_npu is imported. Returns their path, or why it failed."""
    try:
        library = build.npu_library(CORE_PATH)
        if library is None:
            return ModuleNotFoundError("torch_npu is not installed")
        return _load(library)
    except (build.BuildError, ImportError) as error:
        return error


def _require_npu(op: str) -> None:
    outcome = load_npu_library()
    if isinstance(outcome, Exception):
        raise RuntimeError(f"{op} cannot run on the NPU: {outcome}") from outcome


# Loading the NPU library loads torch_npu's, so it waits for the user to import torch_npu. If that
# happens later, the first call on an NPU tensor comes here.
_library = torch.library.Library("cann_internal", "FRAGMENT")
_library.define("require_npu(str op) -> ()")
_library.impl("require_npu", _require_npu, "CompositeImplicitAutograd")
if "torch_npu" in sys.modules:
    load_npu_library()
