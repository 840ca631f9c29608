"""The torch-free kernels, for each instruction set, under sanitizers and between guard pages."""

import os
import platform
import shutil
import subprocess

import pytest

from tests.support import ROOT

SOURCES = [ROOT / "tests/kernels/check_moves.cpp", ROOT / "csrc/cpu/kernels/choose.cpp"]
FLAGS = ["-std=c++17", "-O2", "-DNDEBUG", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'csrc'}"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

TARGETS = {"baseline": (["c++"], [])}
if platform.machine() == "x86_64":
    TARGETS["avx2"] = (["c++", "-mavx2"], [])
    TARGETS["neon"] = (["aarch64-linux-gnu-g++"], ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"])


@pytest.mark.slow
@pytest.mark.parametrize(("compiler", "runner"), TARGETS.values(), ids=TARGETS.keys())
def test_kernels(compiler, runner, tmp_path):
    if runner and not (shutil.which(compiler[0]) and shutil.which(runner[0])):
        pytest.skip("needs Debian's g++-aarch64-linux-gnu and qemu-user")
    program = tmp_path / "check_moves"
    subprocess.run([*compiler, *FLAGS, *SANITIZERS, *SOURCES, "-o", program], check=True)
    # The leak check needs ptrace, which qemu lacks. The kernels allocate nothing.
    env = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
    done = subprocess.run([*runner, program], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[0]) > 30_000
