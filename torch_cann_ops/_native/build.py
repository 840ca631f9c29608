"""Compiles and links one library with ninja.

An object is named by a hash of all that goes into it, and only missing ones are compiled. Times of
modification are not trusted, because installs, image layers and checkouts reset them.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import ninja

from torch_cann_ops._native import libraries, sources
from torch_cann_ops._native.compiler import Compiler
from torch_cann_ops._native.errors import BuildError, CompileError
from torch_cann_ops._native.libraries import Library, Unit

_SCRATCH_PREFIX = "building-"
_PROGRESS = "torch_cann_ops: ["


def object_path(library: Library, unit: Unit, compiler: Compiler, folder: Path) -> Path:
    """Where the object of `unit` is kept, once it is compiled."""
    digest = libraries.short_hash(library.setting, unit, compiler.command[1:], compiler.macros)
    return folder / "objects" / f"{unit.name.replace('/', '.')}-{digest}.o"


def _step(label: str, output: str, inputs: Iterable[str], command: list[str]) -> str:
    # The rename keeps a compiler that dies from leaving half a file under the real name.
    line = f"{shlex.join(command)} -o {output}.part && mv {output}.part {output}"
    variables = f"  line = {ninja.escape(line)}\n  description = {label}\n"
    return f"build {output}: run {' '.join(inputs)}\n{variables}"


def _jobs() -> list[str]:
    jobs = os.environ.get("MAX_JOBS", "").strip()
    if jobs and not (jobs.isdecimal() and int(jobs) > 0):
        raise BuildError(f"torch_cann_ops: MAX_JOBS must be a positive integer, but got {jobs!r}")
    return ["-j", jobs] if jobs else []


def _run_ninja(steps: list[str], scratch: Path) -> str | None:
    """Prints a line as each step ends. If one fails, it gives what the compiler said."""
    (scratch / "build.ninja").write_text("rule run\n  command = $line\n" + "".join(steps), "utf-8")
    said = []
    with subprocess.Popen(
        [os.path.join(ninja.BIN_DIR, "ninja"), *_jobs()],
        cwd=scratch,
        env={**os.environ, "NINJA_STATUS": f"{_PROGRESS}%f/%t] "},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            if line.startswith(_PROGRESS):
                print(line, end="", file=sys.stderr, flush=True)
            else:
                said.append(line)
    return "".join(said) if process.returncode else None


def build(library: Library, compiler: Compiler, folder: Path) -> None:
    """Makes `library` appear in `folder`, whole or not at all. The caller holds the lock."""
    for left_by_a_killed_build in folder.glob(f"{_SCRATCH_PREFIX}*"):
        shutil.rmtree(left_by_a_killed_build, ignore_errors=True)
    (folder / "objects").mkdir(exist_ok=True)
    objects = {unit: object_path(library, unit, compiler, folder) for unit in library.units}
    missing = {unit: path for unit, path in objects.items() if not path.exists()}
    steps = [
        _step(
            f"csrc/{unit.name}",
            path.name,
            [],
            [*compiler.command, *library.compile_arguments(unit)],
        )
        for unit, path in missing.items()
    ]
    inputs = [path.name if unit in missing else str(path) for unit, path in objects.items()]
    link = [*compiler.command, *inputs, *library.link_arguments()]
    steps.append(_step("link", "linked.so", [path.name for path in missing.values()], link))

    with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=folder) as name:
        scratch = Path(name)
        try:
            failure = _run_ninja(steps, scratch)
        finally:  # Ctrl-C keeps what is compiled
            sources.read_again()
            edited = [unit for unit in missing if unit.digest != sources.digest(*unit.sources)]
            for unit, path in missing.items():
                if unit not in edited and (scratch / path.name).exists():
                    (scratch / path.name).replace(path)
        if edited:
            raise BuildError(f"torch_cann_ops: csrc/{edited[0].name} changed during the build.")
        if failure is not None:
            raise CompileError(
                "torch_cann_ops failed to compile. It needs torch 2.7 or later, a torch_npu (if "
                "any) made for that torch, and a compiler that torch supports; CXX selects the "
                f"compiler.\n{failure}"
            )
        (scratch / "linked.so").replace(folder / library.file_name)


def write_compile_commands() -> None:
    """Writes compile_commands.json in the checkout, for editors, which need no real compiler."""
    root = sources.SOURCES.parent
    entries = [
        {
            "directory": str(root),
            "file": path,
            "arguments": ["c++", *library.flags_for(unit), "-c", path],
        }
        for library in libraries.every()
        for unit in library.units
        for path in (str(sources.SOURCES / source) for source in unit.sources)
    ]
    (root / "compile_commands.json").write_text(json.dumps(entries, indent=1) + "\n")
