"""Compiles the shared libraries against the installed torch and torch_npu.

The install and the import both use this module. setup.py runs it as a script, in the target
environment, so it imports nothing from its own package.
"""

from __future__ import annotations

import hashlib
import importlib.metadata
import importlib.util
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import torch

PACKAGE = Path(__file__).resolve().parents[1]
# An installed package carries its sources; a checkout has them beside it.
SOURCES = PACKAGE / "csrc" if (PACKAGE / "csrc").is_dir() else PACKAGE.parent / "csrc"

MACOS = sys.platform == "darwin"
# at::parallel_for is serial without OpenMP, which Apple's compiler lacks.
OPENMP = [] if MACOS else ["-fopenmp"]


class BuildError(RuntimeError):
    """A library could not be compiled."""


@dataclass(frozen=True)
class Library:
    """One shared library, for one torch (and torch_npu)."""

    name: str
    built_for: str
    units: list[tuple[str, list[str]]]  # each source, with its own flags
    include_dirs: list[Path]
    links: list[Path]
    is_python_module: bool = False

    @cached_property
    def file_name(self) -> str:
        """Differs whenever the binary would, so that a stale library is never opened."""
        setup = (self.built_for, torch.version.git_version, platform.machine(), sys.platform)
        digest = hashlib.sha256(repr((setup, self.units, compile_flags())).encode())
        digest.update(_all_source_text())
        return f"lib{self.name}-{self.built_for}-{digest.hexdigest()[:16]}.so"


def compile_flags() -> list[str]:
    """The flags for every source."""
    standard = "c++20" if torch.__version__ >= "2.10" else "c++17"
    abi = f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"
    direct_calls = ["-fvisibility-inlines-hidden", "-fno-semantic-interposition", "-fno-plt"]
    return [f"-std={standard}", abi, "-O2", "-DNDEBUG", "-fPIC", *direct_calls]


def core_library() -> Library:
    """The ops, with every kernel but the NPU's. It links only torch."""
    kernels = "cpu/kernels/choose.cpp"
    flags = {kernels: ["-O3"], "cpu/parallel.cpp": OPENMP}
    units = [
        (name, flags.get(name, [])) for name in _sources("ops", "device", "cpu", "route", "cann")
    ]
    if platform.machine() == "x86_64":
        # Last, because the linker keeps the first copy of an inline function that units share.
        units.append((kernels, ["-O3", "-mavx2"]))
    root = Path(torch.__file__).parent
    return Library(
        name="cann_ops",
        built_for=f"torch{torch.__version__}",
        units=units,
        include_dirs=[root / "include", root / "include/torch/csrc/api/include"],
        links=[_torch_library("c10"), _torch_library("torch_cpu")],
    )


def shortcut_library() -> Library | None:
    """A faster way in from Python. None without Python's headers, which many systems leave out."""
    headers = Path(sysconfig.get_path("include"))
    if not (headers / "Python.h").exists():
        return None
    core = core_library()
    return Library(
        name="cann_ops_shortcut",
        built_for=f"{core.built_for}-{sysconfig.get_config_var('SOABI')}",
        units=[(name, []) for name in _sources("python")],
        include_dirs=[*core.include_dirs, headers],
        links=[*core.links, _torch_library("torch_python")],
        is_python_module=True,
    )


def npu_library(core_path: Path) -> Library | None:
    """The NPU kernels, or None without torch_npu. It is not imported, as that needs CANN."""
    spec = importlib.util.find_spec("torch_npu")
    if spec is None or spec.origin is None:
        return None
    root = Path(spec.origin).parent
    core = core_library()
    return Library(
        name="cann_ops_npu",
        built_for=f"{core.built_for}-torch_npu{importlib.metadata.version('torch_npu')}",
        units=[(name, []) for name in _sources("npu")],
        include_dirs=[*core.include_dirs, root / "include", root / "include/third_party/acl/inc"],
        links=[*core.links, core_path, root / "lib/libtorch_npu.so"],
    )


def include_flags(library: Library) -> list[str]:
    """The flags that find our headers and, without their warnings, torch's."""
    return [f"-I{SOURCES}", *(f"-isystem{folder}" for folder in library.include_dirs)]


def build(library: Library, folder: Path) -> Path:
    """Compiles `library` into `folder`, where it appears whole or not at all."""
    compiler = _compiler(library)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        common = [*compiler, *compile_flags(), *include_flags(library), "-c"]
        objects = [f"{scratch}/{index}.o" for index in range(len(library.units))]
        commands = [
            [*common, *flags, str(SOURCES / source), "-o", output]
            for (source, flags), output in zip(library.units, objects)
        ]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(_run, commands))

        linked = Path(scratch, library.file_name)
        inputs = [*objects, *map(str, library.links)]
        _run([*compiler, "-shared", *OPENMP, *inputs, *_link_flags(library), "-o", str(linked)])
        return linked.replace(folder / library.file_name)


def _link_flags(library: Library) -> list[str]:
    if library.is_python_module:  # the interpreter supplies Python's symbols
        return ["-undefined", "dynamic_lookup"] if MACOS else []
    # torch_npu's headers declare functions that it does not export: fail here, not at a call.
    return [] if MACOS else ["-Wl,--no-undefined", f"-Wl,-soname,{library.file_name}", "-ldl"]


def _torch_library(name: str) -> Path:
    return Path(torch.__file__).parent / "lib" / f"lib{name}.{'dylib' if MACOS else 'so'}"


@cache
def _all_source_text() -> bytes:
    paths = sorted([*SOURCES.rglob("*.h"), *SOURCES.rglob("*.cpp")])
    return b"".join(path.read_bytes() for path in paths)


def _sources(*folders: str) -> list[str]:
    return [
        path.relative_to(SOURCES).as_posix()
        for folder in folders
        for path in sorted((SOURCES / folder).rglob("*.cpp"))
    ]


def _compiler(library: Library) -> list[str]:
    command = shlex.split(os.environ.get("CXX") or "c++")
    if shutil.which(command[0]) is None:
        raise BuildError(
            f"torch_cann_ops must be compiled for {library.built_for}, but the C++ compiler "
            f"{command[0]!r} was not found. Install one (`apt install g++`, `dnf install gcc-c++` "
            "or `xcode-select --install`), or set CXX to its path."
        )
    return command


def _run(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise BuildError(
            "torch_cann_ops failed to compile. It needs torch 2.7 or later, a torch_npu (if any) "
            "made for that torch, and a compiler that torch supports; CXX selects the compiler.\n"
            f"{shlex.join(command)}\n{done.stderr}"
        )


def _build_for_install(folder: Path) -> None:
    try:
        core_path = build(core_library(), folder)
        if shortcut := shortcut_library():
            build(shortcut, folder)
    except BuildError as error:
        sys.exit(str(error))
    npu = npu_library(core_path)
    if npu is not None:
        try:
            build(npu, folder)
        except BuildError as error:
            # The CPU ops work without it, and a call on an NPU tensor reports this failure.
            print(error, file=sys.stderr)


if __name__ == "__main__":
    _build_for_install(Path(sys.argv[1]))
