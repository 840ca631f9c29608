"""Where built libraries are kept, and building one that is not there yet."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

from torch_cann_ops._native import compiler, libraries, sources
from torch_cann_ops._native.errors import BuildError, CompileError
from torch_cann_ops._native.libraries import Library

SHIPPED = sources.PACKAGE / "lib"


def cache_folder() -> Path:
    """Where libraries go that the install did not build."""
    if chosen := os.environ.get("TORCH_CANN_OPS_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "torch_cann_ops")


def _build_once(library: Library, folder: Path, retry: bool) -> None:
    # An import that finds its libraries needs neither of these.
    from filelock import FileLock

    from torch_cann_ops._native import build

    folder.mkdir(parents=True, exist_ok=True)
    # torchrun starts many ranks at once. The system releases the lock of a killed process.
    with FileLock(folder / "build.lock"):
        path = folder / library.file_name
        if path.exists():
            return
        found = compiler.find(library)
        if sources.IS_CHECKOUT:
            with contextlib.suppress(OSError):  # the checkout may be read-only
                build.write_compile_commands()
        failure = folder / f"{library.name}-{libraries.short_hash(path.name, found)}.failed"
        if failure.exists() and not retry:
            raise CompileError(
                f"`python -m torch_cann_ops build` tries again. {failure.read_text()}"
            )
        print(f"torch_cann_ops: compiling {path} (once; up to a few minutes)", file=sys.stderr)
        try:
            build.build(library, found, folder)
        except CompileError as error:
            if not retry:
                failure.write_text(str(error))
            raise


def find_or_build(library: Library, folder: Path | None = None, retry: bool = True) -> Path:
    """The shipped library, else the one in `folder` or the cache, which is built if need be.

    Without `retry` a failure to compile is remembered, so that it does not delay every import.
    """
    if (SHIPPED / library.file_name).exists():
        return SHIPPED / library.file_name
    path = (folder or cache_folder()) / library.file_name
    if os.path.exists(path):
        return path
    if library.is_python_module and not (libraries.python_headers() / "Python.h").exists():
        raise BuildError("Python's headers are not installed (`apt install python3-dev`).")
    try:
        _build_once(library, path.parent, retry)
    except OSError as error:
        raise BuildError(
            f"torch_cann_ops cannot build in {path.parent}: {error}. Set TORCH_CANN_OPS_CACHE to a "
            "folder that you can write to, or run `python -m torch_cann_ops build` when you "
            "build the image."
        ) from error
    return path
