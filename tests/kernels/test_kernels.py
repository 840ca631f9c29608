"""The torch-free code under sanitizers: the kernels of each instruction set, and the routes."""

import hashlib
import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.helpers.support import ROOT

pytestmark = pytest.mark.exhaustive

FLAGS = ["-std=c++17", "-DNDEBUG", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'csrc'}"]
CHECKED = ["-Og", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
CHOOSE, SPREAD = (ROOT / "csrc/cpu/kernels" / name for name in ("choose.cpp", "spread.cpp"))
OBJECTS = ROOT / "build/sanitized"

# -Og compiles several times as fast as -O2. NEON runs as it is shipped, between the guard pages,
# since no other test runs it and the sanitizers stop the compiler from vectorising.
# The compiler and its sources, what runs the program, and how many copies it must check at least.
TARGETS = {"baseline": (["c++", *CHECKED, CHOOSE], [], 30_000)}
if platform.machine() == "x86_64":
    TARGETS["avx2"] = (["c++", *CHECKED, "-mavx2", CHOOSE], [], 30_000)
    QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    TARGETS["neon"] = (["aarch64-linux-gnu-g++", "-O3", CHOOSE], QEMU, 30_000)
    if platform.system() == "Linux" and "avx512vbmi" in Path("/proc/cpuinfo").read_text():
        TARGETS["avx512"] = (["c++", *CHECKED, "-mavx512bw", "-mavx512vbmi", SPREAD], [], 10_000)


def compiled(compiler, source):
    """An object that is kept for later runs, under a hash of all that the compiler reads."""
    read = [subprocess.check_output([*compiler, ask, source]) for ask in ("--version", "-E")]
    digest = hashlib.sha256(repr([compiler, read]).encode()).hexdigest()
    path = OBJECTS / f"{source.stem}-{digest[:16]}.o"
    if not path.exists():
        OBJECTS.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.part")
        subprocess.run([*compiler, "-c", source, "-o", partial], check=True)
        partial.replace(path)
    return path


def count_checked(command, runner, folder):
    program = folder / "check"
    compiler = [*(word for word in command if isinstance(word, str)), *FLAGS]
    objects = [compiled(compiler, word) for word in command if isinstance(word, Path)]
    subprocess.run([*compiler, *objects, "-o", program], check=True)
    # The leak check needs ptrace, which qemu lacks.
    env = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
    done = subprocess.run([*runner, program], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(done.stdout.split()[0])


@pytest.mark.parametrize(("compiler", "runner", "least"), TARGETS.values(), ids=TARGETS.keys())
def test_kernels(compiler, runner, least, tmp_path):
    if runner and not (shutil.which(compiler[0]) and shutil.which(runner[0])):
        pytest.skip("needs Debian's g++-aarch64-linux-gnu and qemu-user")
    command = [*compiler, ROOT / "tests/kernels/check_moves.cpp"]
    assert count_checked(command, runner, tmp_path) > least


def test_routes(tmp_path):
    command = ["c++", *CHECKED, ROOT / "tests/kernels/check_routes.cpp"]
    for folder in ("route", "cann"):
        command.append(OBJECTS.with_name(f"all-of-{folder}.cpp"))
        sources = sorted(ROOT.glob(f"csrc/{folder}/*.cpp"))
        command[-1].write_text("".join(f'#include "{source}"\n' for source in sources))
    assert count_checked(command, [], tmp_path) == 30_000
