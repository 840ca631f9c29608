"""Compilers that misbehave, or cut corners."""

import os
import shlex
import shutil


def script(path, text):
    """A shell script, as CXX would name it."""
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return shlex.quote(str(path))


def compiler_that(folder, instead_of_compiling):
    """It passes for c++, and so finds the objects that c++ made."""
    (folder / "bin").mkdir(exist_ok=True)
    real = shutil.which("c++")
    script(
        folder / "bin/c++",
        f'case " $* " in *" -c "*) {instead_of_compiling};; esac\nexec {real} "$@"',
    )
    return {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}
