"""Adds the C++ sources to the package, and compiles them for the target environment's torch."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

# Under pip's build isolation, -I leaves the isolated environment and sees the target one.
TARGET_PYTHON = [sys.executable, "-I"]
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
        if subprocess.call([*TARGET_PYTHON, "-c", HAS_TORCH]) == 0:
            # Compiling needs no CANN, but torch would import torch_npu, which does.
            environment = {**os.environ, "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
            command = [*TARGET_PYTHON, str(package / "_native/build.py"), str(package / "lib")]
            if subprocess.call(command, env=environment) != 0:
                sys.exit("torch_cann_ops could not be compiled: see the message above.")


class BinaryDistribution(Distribution):
    """Gives the wheel a platform tag."""

    def has_ext_modules(self) -> bool:
        """The libraries are not extension modules, but are as tied to the platform."""
        return True


setup(cmdclass={"build_py": BuildWithLibraries}, distclass=BinaryDistribution)
