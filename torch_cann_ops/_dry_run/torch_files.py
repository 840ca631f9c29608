"""torch.save and torch.load in a dry run: shapes are kept for the run, and no weights are read."""

from __future__ import annotations

import contextlib
import inspect
import io
import pickle
import traceback
import zipfile
from collections.abc import Callable
from typing import Any

import torch

from torch_cann_ops import _dry_run
from torch_cann_ops._dry_run import files
from torch_cann_ops._pretend.patches import wrap, wrap_everywhere

_room = 64 << 20  # bytes, for the small floats that this process may still save
_usual_save, _usual_load = torch.save, torch.load


def _elements(storage: Any) -> torch.Tensor:
    untyped = getattr(storage, "_untyped_storage", storage)
    dtype = getattr(storage, "dtype", torch.uint8)
    return torch.empty(0, dtype=dtype, device=untyped.device).set_(untyped)


def _taken_apart(obj: Any, pickle_module: Any) -> tuple[bytes, list[torch.Tensor]]:
    """Its pickle, and the storages that this refers to by their places."""
    storages: dict[int, tuple[int, torch.Tensor]] = {}

    class Pickler(pickle_module.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: Any) -> int | None:
            if not torch.is_storage(part):
                return None
            return storages.setdefault(part._cdata, (len(storages), _elements(part)))[0]

    Pickler(buffer := io.BytesIO()).dump(obj)
    return buffer.getvalue(), [x for _, x in storages.values()]


def _as_kept(x: torch.Tensor) -> tuple[torch.Tensor, int]:
    global _room
    if x.is_floating_point() and (_dry_run.is_large(x) or x.nbytes > _room):
        return x.new_empty(0), len(x)
    _room -= x.nbytes
    return x, len(x)


def _save(save: Callable[..., None], *arguments: Any, **named: Any) -> None:
    given = inspect.signature(save).bind(*arguments, **named).arguments
    pickled, storages = _taken_apart(given["obj"], given.get("pickle_module", pickle))
    # pickle itself saves each storage so, as for a message to another rank.
    is_a_message = torch.is_storage(given["obj"]) and not any(map(_dry_run.is_large, storages))
    has_weights = any(x.is_floating_point() or x.is_complex() for x in storages)
    path = files.path_of(given["f"])
    if (is_a_message or not has_weights) and (path is None or files.claim(path)):
        save(*arguments, **named)
    else:
        _usual_save((pickled, [*map(_as_kept, storages)]), shapes := io.BytesIO())
        files.leave_a_note(given["f"], shapes.getvalue())


def _put_together(pickled: bytes, kept: list[tuple[torch.Tensor, int]]) -> Any:
    whole = [x if len(x) == count else x.new_zeros(count) for x, count in kept]

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return whole[place]._typed_storage()

    return Unpickler(io.BytesIO(pickled)).load()


def _load(
    load: Callable[..., Any], f: Any, map_location: Any = None, *rest: Any, **named: Any
) -> Any:
    path = files.path_of(f)
    with open(path, "rb") if path else contextlib.nullcontext(f) as file:
        shapes = files.behind_the_note(file)
    if shapes:  # which this run wrote, and so can trust
        return _put_together(*_usual_load(shapes, map_location, weights_only=False))
    is_mapped = path and zipfile.is_zipfile(path)
    return load(f, map_location, *rest, **named | {"mmap": True} if is_mapped else named)


def _to_the_device(move: Callable[..., Any], storage: Any, *arguments: Any, **named: Any) -> Any:
    """torch.load copies a storage as bytes, and only its own frame knows their dtype."""
    loads = (f for f, _ in traceback.walk_stack(None) if f.f_code.co_name == "load_tensor")
    dtype = next((frame.f_locals.get("dtype") for frame in loads), None)
    is_large = storage.nbytes() >= _dry_run.least_hollow and "device" in named
    if is_large and getattr(dtype, "is_floating_point", False):
        return torch.UntypedStorage(storage.nbytes(), device=named["device"])
    return move(storage, *arguments, **named)


def _save_a_program(
    _usual: Any, _program: Any = None, f: Any = None, *_rest: Any, **named: Any
) -> None:
    """C++ would write its weights as zeros."""
    files.leave_a_note(named.get("filename", f), b"")


def take_over() -> None:
    """Once, as the dry run begins."""
    wrap_everywhere(torch, "save", _save)
    wrap_everywhere(torch, "load", _load)
    for owner in (torch.jit, torch.export):
        wrap_everywhere(owner, "save", _save_a_program)
    for name in ("save", "_save_for_mobile"):
        wrap(torch._C.ScriptModule, name, _save_a_program)
    wrap(torch.UntypedStorage, "to", _to_the_device)
