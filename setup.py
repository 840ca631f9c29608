"""Adds the C++ sources to the package, and compiles them for the target environment's torch."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import ninja
from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

HAS_TORCH = "import importlib.util, sys; sys.exit(importlib.util.find_spec('torch') is None)"


class BuildWithLibraries(build_py):
    """Without torch here, or in an editable install, the first import compiles instead."""

    def run(self) -> None:
        """Copies the package, then compiles inside the copy."""
        package = Path(self.build_lib, "torch_cann_ops").absolute()
        shutil.rmtree(package, ignore_errors=True)  # an earlier build's files
        super().run()
        if self.editable_mode:
            return
        shutil.copytree("csrc", package / "csrc")
        # pip hides the target environment, and so its torch, through these two variables. The
        # target may not have ninja yet, so this environment's stays in reach.
        environment = {**os.environ, "PYTHONPATH": str(Path(ninja.__file__).parents[1])}
        environment.pop("PYTHONNOUSERSITE", None)
        python = functools.partial(subprocess.call, env=environment, cwd=self.build_lib)
        has_torch = python([sys.executable, "-c", HAS_TORCH]) == 0
        command = [sys.executable, "-B", "-m", "torch_cann_ops", "build", "--npu-optional"]
        if has_torch and python(command) != 0:
            sys.exit("torch_cann_ops could not be compiled: see the message above.")


class BinaryDistribution(Distribution):
    """Gives the wheel a platform tag."""

    def has_ext_modules(self) -> bool:
        """The libraries are not extension modules, but are as tied to the platform."""
        return True


setup(cmdclass={"build_py": BuildWithLibraries}, distclass=BinaryDistribution)
