"""Compiles ahead of time, so that no import has to."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path

from torch_cann_ops._native import libraries, sources, store
from torch_cann_ops._native.errors import BuildError
from torch_cann_ops._native.libraries import Library


def _ship(built: Path) -> Path:
    shipped = store.SHIPPED / built.name
    if built != shipped:
        partial = shipped.with_suffix(f".{os.getpid()}.part")
        shutil.copy(built, partial)
        partial.replace(shipped)
    return shipped


def _make(library: Library, folder: Path, ship: bool) -> Path:
    path = store.find_or_build(library, folder)
    path = _ship(path) if ship else path
    print(path, flush=True)
    return path


def _make_all(folder: Path, ship: bool, npu_optional: bool) -> None:
    core_path = _make(libraries.core(), folder, ship)
    for library, optional in [
        (libraries.shortcut(), True),
        (libraries.npu(core_path), npu_optional),
    ]:
        try:
            if library:
                _make(library, folder, ship)
        except BuildError as error:
            if not optional:
                raise
            print(f"Going on without the optional part: {error}", file=sys.stderr)


def run(to_cache: bool, npu_optional: bool) -> int:
    """Builds into the package, where every user finds the libraries, or else into the cache."""
    ship = not (to_cache or sources.IS_CHECKOUT)
    try:
        if ship:
            store.SHIPPED.mkdir(exist_ok=True)
        # An image should not carry the objects, unless its author has named a cache.
        with tempfile.TemporaryDirectory() as scratch:
            keeps_objects = not ship or os.environ.get("TORCH_CANN_OPS_CACHE")
            _make_all(store.cache_folder() if keeps_objects else Path(scratch), ship, npu_optional)
    except BuildError as error:
        print(error, file=sys.stderr)
        return 1
    except OSError as error:
        print(f"build: {error}. With --cache the libraries go to the cache.", file=sys.stderr)
        return 1
    return 0
