"""Runs ruff, mypy, clang-format and clang-tidy. Exits non-zero if any of them objects."""

from __future__ import annotations

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torch_cann_ops._native import libraries, sources


def _as_one_file(unit: libraries.Unit) -> str:
    """clang's analyzer looks into an included .cpp file only from a file with such a name."""
    path = Path("build/lint", f"UnifiedSource-{unit.name.replace('/', '.')}.cpp")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f'#include "{sources.SOURCES / name}"\n' for name in unit.sources))
    return str(path)


def _tidy_commands() -> list[list[str]]:
    npu = libraries.npu(Path())
    if npu is None:
        sys.exit("clang-tidy needs torch_npu's headers")
    commands = [
        [_as_one_file(unit), "--", *library.flags_for(unit)]
        for library in libraries.every()
        for unit in library.units
    ]
    common = npu.flags_for(npu.units[0])
    commands += [[str(source), "--", *common] for source in sorted(Path("tests").rglob("*.cpp"))]
    return [["clang-tidy", "--quiet", *command] for command in commands]


def _passes(command: list[str]) -> bool:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    failure = f"FAILED\n{done.stdout}{done.stderr}"
    print(" ".join(command[:3]), "ok" if done.returncode == 0 else failure, flush=True)
    return done.returncode == 0


def main() -> int:
    """Returns the exit status."""
    patterns = [
        f"{folder}/**/*.{suffix}" for folder in ("csrc", "tests") for suffix in ("h", "cpp")
    ]
    cpp_files = [str(path) for pattern in patterns for path in Path().glob(pattern)]
    commands = [
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy"],
        ["clang-format", "--dry-run", "--Werror", *cpp_files],
        *_tidy_commands(),
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(_passes, commands))) else 1


if __name__ == "__main__":
    sys.exit(main())
