"""Keeps a dry run from harming a checkpoint, and from leaving one.

Saved weights become a short note, which points to their shapes in the run's private folder and is
removed at the end. Weights that were there before, and the older files beside them, are spared.
"""

from __future__ import annotations

import atexit
import builtins
import contextlib
import io
import json
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from torch_cann_ops import _dry_run
from torch_cann_ops._pretend.patches import wrap

_WEIGHTS = {".bin", ".ckpt", ".distcp", ".onnx", ".pt", ".pt2", ".pth", ".safetensors", ".tar"}
_SAVED_BY_TORCH = re.compile(rb"PK\x03\x04.*/data\.pkl|\x80.\x8a\x0a\x6c\xfc\x9c\x46", re.DOTALL)
# These would make a loader look for weights that are gone.
_POINTERS = re.compile(
    r".*\.index\.json|adapter_config\.json|\.metadata(\.tmp)?|last_checkpoint|latest(_check.*)?"
)
_OF_ONE_STEP = re.compile(r".*(checkpoint|ckpt|step|epoch|iter)[-_]?\d+", re.IGNORECASE)
_NOTE = b"This is no checkpoint. A dry run of torch_cann_ops wrote it in place of one: "
_open, _unlink, _rmtree = builtins.open, os.unlink, shutil.rmtree
_folder = Path()
_made: set[Path] = set()  # the files and folders that this process made
_left: set[Path] = set()  # those that it spared


def path_of(name: Any) -> Path | None:
    """None for what is no name, such as an open file."""
    is_a_name = isinstance(name, (str, bytes, os.PathLike))
    return Path(os.path.abspath(os.fsdecode(name))) if is_a_name else None


def claim(path: Path) -> bool:
    """Whether the run may write there: it has made the file, or there is nothing to lose."""
    is_empty = os.path.isfile(path) and not os.path.getsize(path)  # as mkstemp makes one
    if path not in _made and (not os.path.lexists(path) or is_empty or _is_a_note(path)):
        _remember(path)
    return path in _made


def _log(name: str, path: Path) -> None:
    with contextlib.suppress(OSError), _open(_folder / name, "a") as log:  # the run may have ended
        log.write(json.dumps(str(path)) + "\n")


def _logged(log: Path) -> set[Path]:
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return {Path(json.loads(line)) for line in lines}


def _remember(path: Path) -> None:
    _made.add(path)
    _log("made", path)


def _beginning(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        if path.is_file():
            with _open(path, "rb") as file:
                return bytes(file.read(512))
    return b""


def _is_a_note(path: Path) -> bool:
    return _beginning(path).startswith(_NOTE)


def leave_a_note(target: Any, shapes: bytes) -> None:
    """`target` is a name or an open file."""
    if (path := path_of(target)) and not claim(path):
        _tell_of(path)
        return
    name = uuid.uuid4().hex
    with _open(_folder / name, "wb") as file:
        file.write(shapes)
    with _open(path, "wb") if path else contextlib.nullcontext(target) as file:
        file.write(_NOTE + name.encode() + b"\n")


def behind_the_note(file: IO[bytes]) -> Path | None:
    """What `leave_a_note` was given. Any other file is left at its position."""
    start = file.tell()
    if file.read(len(_NOTE)) != _NOTE:
        file.seek(start)
        return None
    shapes = _folder / re.sub("[^0-9a-f]", "", file.read(33).decode("latin-1"))
    if not shapes.is_file():
        name = getattr(file, "name", "this file")
        raise RuntimeError(f"{name} holds no weights, since an earlier dry run wrote it")
    return shapes


def _is_real(path: Path) -> bool:
    return path.is_file() and path not in _made and not _is_a_note(path)


def _holds_weights(paths: Any) -> bool:
    return any(path.suffix in _WEIGHTS and _is_real(path) for path in paths)


def _is_torchs(path: Path) -> bool:
    return path not in _made and bool(_SAVED_BY_TORCH.match(_beginning(path)))


def _tell_of(path: Path) -> None:
    if path not in _left:
        _left.add(path)
        _log("left", path)
        print(f"torch_cann_ops: the dry run leaves {path} as it is", file=sys.stderr)


def _is_spared(name: Any) -> bool:
    if (path := path_of(name)) is None or path in _made:
        return False
    if path.is_dir():
        is_spared = _holds_weights(path.rglob("*")) or any(map(_is_torchs, path.rglob("*")))
    else:
        near = ["*", "*/*", "*/*/*"] if _POINTERS.fullmatch(path.name) else ["*"]
        is_spared = _is_real(path) and (
            _is_torchs(path) or any(_holds_weights(path.parent.glob(each)) for each in near)
        )
    if is_spared:
        _tell_of(path)
    return is_spared


def _opened(usual: Callable[..., Any], file: Any, mode: str = "r", *rest: Any, **named: Any) -> Any:
    if {"w", "x", "a"} & {*mode} and (path := path_of(file)) and not claim(path):
        file = _folder / "spared" if "w" in mode and _is_spared(path) else file
    return usual(file, mode, *rest, **named)


def _make_folder(usual: Callable[..., None], path: Any, *arguments: Any, **named: Any) -> None:
    made = path_of(path) if named.get("dir_fd") is None else None
    if not (made and made.is_dir() and _left & {made, *made.parents}):  # it thinks that one gone
        usual(path, *arguments, **named)
        if made:
            _remember(made)


def _removed(usual: Callable[..., None], path: Any, *arguments: Any, **named: Any) -> None:
    if named.get("dir_fd") is not None or not _is_spared(path):
        usual(path, *arguments, **named)


def _moved(usual: Callable[..., Any], src: Any, dst: Any, **named: Any) -> Any:
    source, target = (Path(os.path.abspath(os.fsdecode(name))) for name in (src, dst))
    if _is_spared(source):  # the script may go on to use the new name
        if claim(target):
            target.mkdir(exist_ok=True) if source.is_dir() else leave_a_note(target, b"")
        return target
    if _is_spared(target) or (_is_a_note(source) and _is_real(target)):
        _tell_of(target)
        return target
    moved = usual(src, dst, **named)
    for path in [path for path in _made if path.is_relative_to(source)]:
        _remember(target / path.relative_to(source))
    return moved


def _copied(usual: Callable[..., Any], src: Any, dst: Any, **named: Any) -> Any:
    """The script takes what was spared for what it has saved."""
    if (source := path_of(src)) in _left and source and _holds_weights([source]):
        leave_a_note(dst, b"")
        return dst
    return usual(src, dst, **named)


def _linked(usual: Callable[..., None], src: Any, dst: Any, *arguments: Any, **named: Any) -> None:
    if (target := path_of(dst)) is None or claim(target) or not _is_spared(target):
        usual(src, dst, *arguments, **named)


def clear_up(folder: Path) -> None:
    """Removes the notes. A trainer would resume from a folder such as checkpoint-500, too."""
    made = _logged(folder / "made")
    notes = {path for path in made if _is_a_note(path)}
    places = {place for path in notes | _logged(folder / "left") for place in path.parents[:2]}
    for path in notes | {p for p in made if p.parent in places and _POINTERS.fullmatch(p.name)}:
        with contextlib.suppress(OSError):
            _unlink(path)
    for place in places & made:
        others = (path for path in place.rglob("*") if path not in made)
        if _OF_ONE_STEP.fullmatch(place.name) and not _holds_weights(others):
            _rmtree(place, ignore_errors=True)


def private_folder() -> str:
    """For a dry run that no command has started."""
    folder = os.environ[_dry_run.FOLDER] = tempfile.mkdtemp(prefix="torch_cann_ops-")
    owner = os.getpid()

    @atexit.register
    def _() -> None:
        if os.getpid() == owner:
            clear_up(Path(folder))
            _rmtree(folder, ignore_errors=True)

    print(_dry_run.NOTICE, file=sys.stderr)
    return folder


def protect(folder: Path) -> None:
    """Once, as the dry run begins."""
    global _folder
    _folder = folder
    guards: list[tuple[Any, str, Callable[..., Any]]] = [
        (builtins, "open", _opened),
        (io, "open", _opened),
        (os, "mkdir", _make_folder),
        (os, "remove unlink", _removed),
        (shutil, "rmtree", _removed),
        (os, "rename replace", _moved),
        (shutil, "copyfile", _copied),
        (os, "link symlink", _linked),
        # Python 3.10's pathlib has bound the functions above already.
        (Path, "open", _opened),
        (Path, "unlink", _removed),
        (Path, "rename replace", _moved),
    ]
    for owner, names, around in guards:
        for name in names.split():
            wrap(owner, name, around)
