"""Finds the C++ compiler, and refuses one that is too old for torch's headers."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass

from torch_cann_ops._native.errors import BuildError
from torch_cann_ops._native.libraries import STANDARD, Library

# For each C++ standard: a compiler's name, the macro with its version, and the oldest that serves.
# clang comes first, because it defines GCC's macro too.
_OLDEST = {
    17: [("clang", "__clang_major__", 10), ("GCC", "__GNUC__", 9)],
    20: [("clang", "__clang_major__", 14), ("GCC", "__GNUC__", 11)],
}


@dataclass(frozen=True)
class Compiler:
    """`macros` are those that it predefines, which tell one compiler from another."""

    command: tuple[str, ...]
    macros: tuple[str, ...]


def find(library: Library) -> Compiler:
    """The compiler that CXX names, by default c++."""
    program, *flags = shlex.split(os.environ.get("CXX", "").strip() or "c++")
    needed = f"torch_cann_ops must be compiled for {library.built_for}, but"
    path = shutil.which(program)
    if path is None:
        raise BuildError(
            f"{needed} the C++ compiler {program!r} was not found. Install one (`apt install g++`, "
            "`dnf install gcc-c++` or `xcode-select --install`), or set CXX to its path."
        )
    command = (os.path.abspath(path), *flags)
    probe = [*command, "-dM", "-E", "-x", "c++", os.devnull]
    done = subprocess.run(probe, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise BuildError(f"{needed} the C++ compiler {program!r} does not run: {done.stderr}")
    for name, macro, oldest in _OLDEST[STANDARD]:
        if found := re.search(rf"^#define {macro} (\d+)", done.stdout, re.MULTILINE):
            if int(found[1]) < oldest:
                raise BuildError(
                    f"{needed} {program!r} is {name} {found[1]}, and this torch's headers need "
                    f"{name} {oldest} or later. Install a newer one, and set CXX to its path."
                )
            if name == "GCC":  # which spends a twelfth of its time on collecting its own garbage
                command = (*command, "--param=ggc-min-expand=400")
            break
    return Compiler(command, tuple(sorted(done.stdout.splitlines())))
