"""Each way to install, with pip's default isolation, used from outside the checkout."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ninja
import pytest
import torch

from tests.fake_cann.build import environment as stand_in
from tests.helpers.support import ROOT, object_of, run_python, share_objects
from torch_cann_ops._native import libraries

OURS = Path(sysconfig.get_path("purelib"))
pytestmark = pytest.mark.exhaustive
NO_COMPILER = {"CXX": "no-such-compiler"}

USE = """
    import torch, torch_cann_ops
    device = "npu" if hasattr(torch, "npu") else "cpu"
    assert "site-packages" in torch_cann_ops.__file__
    print(device, torch_cann_ops.flip(torch.arange(3).to(device), 0).cpu().tolist())
"""

needs_torch_npu = pytest.mark.skipif(
    importlib.util.find_spec("torch_npu") is None, reason="torch_npu is not installed"
)


class Environment:
    """A fresh venv. Its torch is a link to ours, which spares a download."""

    def __init__(self, folder):
        self.folder = folder
        venv.create(folder, symlinks=True)
        self.python = folder / "bin/python"
        (self.packages,) = folder.glob("lib/*/site-packages")
        share_objects(folder / "cache")
        self.link(r"(?!torch_npu|torch_cann_ops|__editable__|setuptools|.*\.pth)")

    def link(self, pattern):
        for path in OURS.iterdir():
            if re.match(pattern, path.name) and not os.path.lexists(self.packages / path.name):
                (self.packages / path.name).symlink_to(path)

    def run(self, code, *arguments, base=os.environ, check=True, **variables):
        env = {**base, "TORCH_CANN_OPS_CACHE": str(self.folder / "cache"), **variables}
        env.pop("PYTHONPATH", None)
        env["PATH"] += os.pathsep + ninja.BIN_DIR  # linking its package does not bring its program
        return run_python(
            code, *arguments, env=env, python=self.python, cwd=self.folder, check=check
        )

    def install(self, source, **options):
        done = self.run(None, "-m", "pip", "install", "-v", source, **options)
        assert not re.search(r"Collecting torch\b(?!.cann)", done.stdout + done.stderr)
        assert (self.packages / "torch").is_symlink()
        return done

    def assert_works_without_compiling(self, device="cpu", from_cache=False):
        base = stand_in() if device == "npu" else os.environ
        cache = {} if from_cache else {"TORCH_CANN_OPS_CACHE": os.devnull}
        done = self.run(USE, base=base, **NO_COMPILER, **cache)
        assert done.stdout == f"{device} [2, 1, 0]\n"

    def switch_to_another_torch(self):
        """The same binaries under another version number."""
        real = (self.packages / "torch").resolve()
        (self.packages / "torch").unlink()
        (self.packages / "torch").mkdir()
        for path in real.iterdir():
            if path.name not in ("version.py", "__pycache__"):
                (self.packages / "torch" / path.name).symlink_to(path)
        text = (real / "version.py").read_text().replace(str(torch.__version__), "2.13.99")
        (self.packages / "torch/version.py").write_text(text)


def replaying_compiler(folder):
    """A CXX that links for real, but answers each compilation with the object that we have."""
    objects = {
        " ".join([*unit.flags, unit.sources[-1]]): str(object_of(library, unit.name))
        for library in (libraries.core(), libraries.shortcut())
        for unit in library.units
    }
    code = f"""if True:
        import os, shutil, sys
        if "-c" not in sys.argv:
            os.execvp("c++", ["c++", *sys.argv[1:]])
        starts = [word[:2] for word in sys.argv]
        flags = sys.argv[starts.index("-s") : starts.index("-I")]  # from -std on
        source = sys.argv[-3].rpartition("/csrc/")[2]
        shutil.copy({objects!r}[" ".join([*flags, source])], sys.argv[-1])
    """
    (folder / "replay.py").write_text(code)
    return shlex.join([sys.executable, str(folder / "replay.py")])


@pytest.fixture
def env(tmp_path):
    return Environment(tmp_path / "a venv")


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".*", "build", "__pycache__", "*.egg-info")
    )
    return folder


@needs_torch_npu
def test_from_a_wheel_built_beside_torch_npu(env, checkout):
    env.link("torch_npu")
    # As on a build machine: torch_npu is there, CANN is not, and nobody has turned autoloading off.
    base = {name: value for name, value in os.environ.items() if "AUTOLOAD" not in name}
    env.run(None, "-m", "pip", "wheel", "--no-deps", checkout, base=base)
    (wheel,) = env.folder.glob("*.whl")
    assert not wheel.name.endswith("any.whl")
    env.install(wheel, **NO_COMPILER)
    env.assert_works_without_compiling("npu")
    env.assert_works_without_compiling("cpu")
    refused_natively = "import torch; print(torch.tensor([1j]).npu()[[0]].cpu().item())"
    assert env.run(refused_natively, base=stand_in(), TORCH_CANN_OPS_ENABLE="1").stdout == "1j\n"


def test_from_an_sdist_and_then_another_torch_arrives(env, checkout):
    run_python(None, "-m", "build", "--sdist", "--outdir", env.folder, checkout, cwd=env.folder)
    env.install(*env.folder.glob("*.tar.gz"))
    env.assert_works_without_compiling()

    env.switch_to_another_torch()
    refusal = env.run(USE, check=False, **NO_COMPILER).stderr
    assert re.search("must be compiled for torch2.13.99.*apt install g", refusal)
    # As under torchrun: several at once, and only one of them compiles.
    compiler = replaying_compiler(env.folder)
    with ThreadPoolExecutor(3) as pool:
        ranks = list(pool.map(lambda _: env.run(USE, CXX=compiler), range(3)))
    assert [rank.stdout for rank in ranks] == ["cpu [2, 1, 0]\n"] * 3
    compiled = re.findall(r"compiling .*/lib(\w+)-", "".join(rank.stderr for rank in ranks))
    assert compiled.count("cann_ops") == 1
    env.assert_works_without_compiling(from_cache=True)


@needs_torch_npu
def test_from_git_and_then_the_variable_switches_it_on_and_torch_npu_arrives(env, checkout):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        subprocess.run(["git", *command], cwd=checkout, check=True, capture_output=True)
    env.install(f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)
    env.assert_works_without_compiling()
    assert (env.packages / "torch_cann_ops/py.typed").exists()
    assert not list(env.packages.glob("torch_cann_ops/**/fake_cann*"))
    assert "torch_npu is not installed" in env.run(None, "-m", "torch_cann_ops", "info").stdout

    def is_on(first_import, value):
        code = f"""
            import sys, {first_import}
            ours = [name for name in sys.modules if name.startswith("torch_cann_ops")]
            print(bool(ours) and sys.modules["torch_cann_ops"].is_enabled(), bool(ours))
        """
        variables = {"TORCH_DEVICE_BACKEND_AUTOLOAD": "1", "TORCH_CANN_OPS_ENABLE": value}
        return env.run(code, **variables).stdout

    assert is_on("torch", "1") == is_on("torch_cann_ops", "1") == "True True\n"
    assert is_on("torch", "") == is_on("torch", "0") == "False False\n"

    env.link("torch_npu")
    done = env.run(USE, base=stand_in())
    assert done.stdout == "npu [2, 1, 0]\n"
    assert re.findall(r"compiling .*/lib(\w+)-", done.stderr) == ["cann_ops_npu"]


def test_a_missing_compiler_stops_the_install_with_the_remedy(env, checkout):
    done = env.install(checkout, check=False, **NO_COMPILER)
    assert done.returncode != 0
    assert (
        "'no-such-compiler' was not found. Install one (`apt install g++`"
        in done.stdout + done.stderr
    )


@needs_torch_npu
def test_the_build_command_completes_an_install_that_compiled_nothing(env, checkout):
    """As with uv, whose build cannot see torch. The image then has no compiler and no cache."""
    (env.packages / "torch").unlink()
    env.run(None, "-m", "pip", "install", "--no-deps", checkout)
    assert not (env.packages / "torch_cann_ops/lib").exists()
    env.link("torch$|torch_npu")
    without_cann = {name: value for name, value in os.environ.items() if "AUTOLOAD" not in name}
    built = env.run(None, "-m", "torch_cann_ops", "build", base=without_cann).stdout.splitlines()
    assert [Path(path).parent for path in built] == [env.packages / "torch_cann_ops/lib"] * 3
    env.assert_works_without_compiling("npu")
