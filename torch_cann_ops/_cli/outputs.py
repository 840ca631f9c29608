"""The files that a report is written to, and read from."""

from __future__ import annotations

import argparse
import ast
import contextlib
import json
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

from torch_cann_ops._report.report import Report

_FORMS: dict[str, Callable[[Report], str]] = {
    "json": lambda report: json.dumps(report.as_dict(), indent=1),
    "sarif": lambda report: json.dumps(report.as_sarif(), indent=1),
    "html": Report.as_html,
}
_CODE = ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Call


def _is_python(path: Path) -> bool:
    text = path.read_bytes()
    with contextlib.suppress(ValueError, TypeError, LookupError):
        json.loads(text)["findings"]
        return False
    if {path.suffix, path.resolve().suffix} & {".py", ".pyw", ".pyi", ".ipynb"}:
        return True
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError, RecursionError):
        warnings.simplefilter("ignore")
        return any(isinstance(node, _CODE) for node in ast.walk(ast.parse(text)))
    return False


def _is_our_output(path: Path) -> bool:
    return path.exists() and any(os.path.samestat(path.stat(), os.fstat(fd)) for fd in (1, 2))


def _check(flag: str, path: Path, program: str) -> None:
    """Raises ValueError for a file that cannot take a report, or must not."""
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"{flag} must name a file in a folder that exists, but got {str(path)!r}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"{flag} must name a file that can be written, but got {str(path)!r}")
    if not path.is_file() or _is_our_output(path):
        return
    if (os.path.isfile(program) and path.samefile(program)) or _is_python(path):
        raise ValueError(
            f"{flag} must not overwrite a Python source, but got {str(path)!r}. Its value is the "
            "file to write, and the script comes after it"
        )


def checked(options: argparse.Namespace) -> dict[str, Path]:
    """By flag, as absolute paths, since the working folder may be gone by the end."""
    paths = {flag: path.absolute() for flag in _FORMS if (path := getattr(options, flag))}
    taken = {options.baseline.resolve(): "baseline"} if options.baseline else {}
    for flag, path in paths.items():
        _check(flag, path, "".join(options.program[:1]))
        other = taken.setdefault(path.resolve(), flag)
        is_shared = path.is_file() or not path.exists()
        if other != flag and (other, flag) != ("baseline", "json") and is_shared:
            raise ValueError(f"{flag} must not name the file of --{other}, but got {str(path)!r}")
    return paths


def write(paths: dict[str, Path], report: Report) -> bool:
    """Tells whether all were written. /dev/stdout may hold the program's output already."""
    failures = 0
    for flag, path in paths.items():
        try:
            with open(path, "a" if _is_our_output(path) else "w", encoding="utf-8") as file:
                file.write(_FORMS[flag](report) + "\n")
        except OSError as error:
            print(f"--{flag} could not be written: {error}", file=sys.stderr)
            failures += 1
    return not failures


def read_baseline(path: Path) -> Report:
    """JSON tells its own encoding."""
    try:
        return Report.from_dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, RecursionError) as error:
        why = getattr(error, "strerror", None) or repr(error.__cause__ or error)[:200]
        raise ValueError(
            f"baseline must be a report that --json wrote, but got {str(path)!r}: {why}"
        ) from None


def show(text: str) -> None:
    """Prints, whatever the encoding is and whether or not anybody still reads."""
    with (
        contextlib.suppress(OSError),
        open(
            1, "w", encoding=sys.getfilesystemencoding(), errors="backslashreplace", closefd=False
        ) as output,
    ):
        print(text, file=output)
