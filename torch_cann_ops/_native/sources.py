"""The C++ sources, and what each of them depends on."""

from __future__ import annotations

import functools
import hashlib
import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# An installed package carries its sources; a checkout has them beside it.
IS_CHECKOUT = not (PACKAGE / "csrc").is_dir()
SOURCES = (PACKAGE.parent if IS_CHECKOUT else PACKAGE) / "csrc"

_OWN_INCLUDE = re.compile(rb'^#include "([^"]+)"', re.MULTILINE)


def in_folder(folder: str) -> list[str]:
    """The .cpp files in this folder itself."""
    return [f"{folder}/{path.name}" for path in sorted((SOURCES / folder).glob("*.cpp"))]


@functools.cache
def _read(name: str) -> tuple[bytes, list[str]]:
    path = SOURCES / name
    # The compiler has the better message for a header that is missing.
    text = path.read_bytes() if path.exists() else b""
    return hashlib.sha256(text).digest(), [found.decode() for found in _OWN_INCLUDE.findall(text)]


def digest(*sources: str) -> str:
    """A hash of sources and of every header of ours that they reach, as first read."""
    reached = list(sources)
    for name in reached:
        reached += [header for header in _read(name)[1] if header not in reached]
    return hashlib.sha256(b"".join(_read(name)[0] for name in reached)).hexdigest()


def read_again() -> None:
    """Lets `digest` see edits that were made since it last read the files."""
    _read.cache_clear()
