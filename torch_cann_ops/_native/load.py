"""Finds, or else builds, the libraries that match this torch, and loads them."""

from __future__ import annotations

import functools
import importlib.util
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from torch_cann_ops._native import libraries, store
from torch_cann_ops._native.errors import BuildError


def load_library(library: libraries.Library, retry: bool = True) -> Path:
    """Gives its path. `retry` is as for `store.find_or_build`."""
    path = store.find_or_build(library, retry=retry)
    try:
        torch.ops.load_library(str(path))
    except OSError as error:
        reason = str(error.__cause__ or error)
        remedy = "It is damaged, or was built for another torch or system. Delete it"
        if "libstdc++" in reason:
            remedy = (
                "Its compiler is newer than the C++ runtime that this process has loaded. Set CXX "
                "to the system's compiler. Delete it"
            )
        raise BuildError(
            f"torch_cann_ops cannot load {path}: {reason}. {remedy}, and the next import builds "
            "it again."
        ) from error
    return path


def _import_shortcut() -> tuple[ModuleType | None, str]:
    """The module and its path, or None and the reason."""
    library = libraries.shortcut()
    try:
        path = load_library(library, retry=False)
        spec: Any = importlib.util.spec_from_file_location(library.name, path)
        return importlib.util.module_from_spec(spec), str(path)
    except (BuildError, ImportError) as error:
        return None, f"none, so small calls take a few microseconds longer: {error}"


CORE_PATH = load_library(libraries.core())
SHORTCUT, SHORTCUT_STATUS = _import_shortcut()


def internal(name: str) -> Callable[..., Any]:
    """A function of the core library. It is called past the dispatcher, so no tracer records it."""
    call = getattr(torch.ops.cann_internal, name).default._op_dk

    def unseen(*arguments: Any, **named: Any) -> Any:
        with torch._C.DisableTorchFunction():
            return call(torch._C.DispatchKey.CompositeImplicitAutograd, *arguments, **named)

    return unseen


def shortcut_to(name: str) -> Callable[..., torch.Tensor | None]:
    """A function of the shortcut library. It gives None for a call that it leaves to Python."""
    return getattr(SHORTCUT, name, lambda *_arguments: None)


@functools.cache
def load_npu_library() -> Path | Exception:
    """Loads the NPU library, once torch_npu is imported. Returns its path, or why it failed."""
    try:
        library = libraries.npu(CORE_PATH)
        if library is None:
            return ModuleNotFoundError("torch_npu is not installed")
        return load_library(library)
    except (BuildError, ImportError) as error:
        return error


def _require_npu(op: str) -> None:
    outcome = load_npu_library()
    if isinstance(outcome, Exception):
        raise RuntimeError(f"{op} cannot run on the NPU: {outcome}") from outcome


def _load_npu_or_warn() -> None:
    is_pretended = hasattr(torch.ops.cann_pretend, "start")
    if not is_pretended and isinstance(outcome := load_npu_library(), Exception):
        warnings.warn(f"torch_cann_ops.enable() has no effect on the NPU: {outcome}", stacklevel=1)


def _calls_aclnn() -> bool:
    torch_npu = sys.modules["torch_npu"]
    # is_jit_compile_false overlooks a user who turns it on, on a chip that starts with it off.
    chosen = torch_npu._C._npu_getOption("jitCompile")
    return bool(chosen == b"disable" if chosen else torch_npu.npu.is_jit_compile_false())


# Loading the NPU library loads torch_npu's, so it waits for the user to import torch_npu. If that
# happens later, the first call on an NPU tensor comes here.
_library = torch.library.Library("cann_internal", "FRAGMENT")
_library.define("require_npu(str op) -> ()")
_library.impl("require_npu", _require_npu, "CompositeImplicitAutograd")
_library.define("load_npu_or_warn() -> ()")
_library.impl("load_npu_or_warn", _load_npu_or_warn, "CompositeImplicitAutograd")
_library.define("calls_aclnn() -> bool")
_library.impl("calls_aclnn", _calls_aclnn, "CompositeImplicitAutograd")
if "torch_npu" in sys.modules:
    load_npu_library()
