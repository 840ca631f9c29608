"""The shared libraries: their sources, flags and names."""

from __future__ import annotations

import hashlib
import importlib.metadata
import importlib.util
import platform
import sys
import sysconfig
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import torch

from torch_cann_ops._native import sources

MACOS = sys.platform == "darwin"
# The oldest that torch's headers allow, so that the oldest compilers serve.
STANDARD = 20 if torch.__version__ >= "2.14" else 17
COMPILE_FLAGS = (
    f"-std=c++{STANDARD}",
    f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
    *("-O2", "-DNDEBUG", "-fPIC", "-fno-plt"),
    *("-fvisibility=hidden", "-fvisibility-inlines-hidden"),
)
# On Skylake, a short loop is a fifth slower if the linker puts its jump on a 32-byte boundary.
_KERNEL_FLAGS = ("-O3", "-falign-loops=32")
# The slowest to compile come first, so that all cores stay busy for longer.
_CORE_FOLDERS = "ops aten aten/handlers aten/cpu audit device cpu cann route window"

_TORCH = Path(torch.__file__).parent
_PRETEND = str(Path(__file__).parents[1] / "_pretend")


def short_hash(*parts: object) -> str:
    """For the name of a file that is made from `parts`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Unit:
    """One run of the compiler. `digest` covers the text that it reads."""

    name: str
    sources: tuple[str, ...]
    flags: tuple[str, ...]
    digest: str


def _unit(name: str, files: list[str], *flags: str) -> Unit:
    return Unit(name, tuple(files), (*COMPILE_FLAGS, *flags), sources.digest(*files))


def _folder(name: str, *flags: str) -> Unit:
    """A folder is compiled as one source, since torch's headers take longer than our code."""
    return _unit(name, sources.in_folder(name), *flags)


def _kernels(name: str, source: str, *flags: str) -> Unit:
    return _unit(f"cpu/kernels/{name}", [f"cpu/kernels/{source}"], *_KERNEL_FLAGS, *flags)


@dataclass(frozen=True)
class Library:
    """One shared library, for one torch (and torch_npu, or Python)."""

    name: str
    built_for: str
    units: tuple[Unit, ...]
    include_dirs: tuple[Path, ...]
    links: tuple[Path, ...]
    is_python_module: bool = False

    @property
    def setting(self) -> tuple[object, ...]:
        """What the binary depends on, besides our own sources and flags."""
        return self.built_for, torch.version.git_version, platform.machine(), sys.platform

    @cached_property
    def file_name(self) -> str:
        """Differs whenever the binary would, so that a stale library is never opened."""
        digest = short_hash(self.setting, self.units, [link.name for link in self.links])
        return f"lib{self.name}-{self.built_for}-{digest}.so"

    def flags_for(self, unit: Unit) -> list[str]:
        """Everything but the compiler, the sources and the output. torch gives no warnings."""
        return [
            *unit.flags,
            f"-I{sources.SOURCES}",
            f"-ffile-prefix-map={sources.SOURCES}=csrc",
            *(f"-isystem{folder}" for folder in self.include_dirs),
        ]

    def compile_arguments(self, unit: Unit) -> list[str]:
        """Everything but the compiler and the output."""
        *others, last = (str(sources.SOURCES / source) for source in unit.sources)
        included = [word for other in others for word in ("-include", other)]
        return [*self.flags_for(unit), *included, "-c", last]

    def link_arguments(self) -> list[str]:
        """Everything but the compiler, the objects and the output."""
        arguments = ["-shared", *map(str, self.links)]
        if self.is_python_module:  # the interpreter supplies Python's symbols
            return arguments + (["-undefined", "dynamic_lookup"] if MACOS else [])
        # torch_npu's headers declare functions that it does not export: fail here, not at a call.
        strict = ["-Wl,--no-undefined", f"-Wl,-soname,{self.file_name}", "-ldl", "-pthread"]
        return arguments + ([] if MACOS else strict)


def _torch_library(name: str) -> Path:
    return _TORCH / "lib" / f"lib{name}.{'dylib' if MACOS else 'so'}"


@cache
def core() -> Library:
    """The ops, on every device but the NPU. It links only torch."""
    units = [*map(_folder, _CORE_FOLDERS.split()), _kernels("baseline", "choose.cpp")]
    if platform.machine() == "x86_64":
        units.append(_kernels("avx2", "choose.cpp", "-mavx2"))
        units.append(_kernels("avx512", "spread.cpp", "-mavx512bw", "-mavx512vbmi"))
    return Library(
        name="cann_ops",
        built_for=f"torch{torch.__version__}",
        units=tuple(units),
        include_dirs=(_TORCH / "include", _TORCH / "include/torch/csrc/api/include"),
        links=(_torch_library("c10"), _torch_library("torch_cpu")),
    )


def python_headers() -> Path:
    """Where Python.h is, on a system that has it."""
    return Path(sysconfig.get_path("include"))


def shortcut() -> Library:
    """A faster way in from Python, which the package can do without."""
    return Library(
        name="cann_ops_shortcut",
        built_for=f"{core().built_for}-{sysconfig.get_config_var('SOABI')}",
        units=(_folder("python"),),
        include_dirs=(*core().include_dirs, python_headers()),
        links=(*core().links, _torch_library("torch_python")),
        is_python_module=True,
    )


def pretend() -> Library:
    """The pretend NPU. Its time goes to torch's kernels, so it is compiled for a quick build."""
    return replace(core(), name="cann_ops_pretend", units=(_folder("pretend", "-O1"),))


def npu(core_path: Path) -> Library | None:
    """The ops on the NPU, or None without torch_npu. That is not imported, as it needs CANN."""
    spec = importlib.util.find_spec("torch_npu")
    if spec is None or spec.origin is None or spec.origin.startswith(_PRETEND):
        return None
    root = Path(spec.origin).parent
    return Library(
        name="cann_ops_npu",
        built_for=f"{core().built_for}-torch_npu{importlib.metadata.version('torch_npu')}",
        units=(_unit("npu", sources.in_folder("npu/aclnn") + sources.in_folder("npu")),),
        include_dirs=(*core().include_dirs, root / "include", root / "include/third_party/acl/inc"),
        links=(*core().links, core_path, root / "lib/libtorch_npu.so"),
    )


def every() -> list[Library]:
    """All that can be compiled here, for tools that only read the sources."""
    return list(filter(None, [core(), shortcut(), pretend(), npu(Path())]))
