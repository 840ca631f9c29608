"""Builds the stand-in for CANN, and gives the environment in which torch_npu finds it."""

import functools
import hashlib
import importlib.util
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
CXX = shlex.split(os.environ.get("CXX", "c++"))

RUNTIME = ["control", "memory", "runtime", "streams", "unimplemented"]
# torch_npu needs these to load, and finds their symbols in libascendcl.so.
ALIASES = ["hccl", "acl_op_compiler", "ge_runner", "graph", "acl_tdt_channel"]
MATH = ["ops_math", "ops_indexing", "ops_reshaping", "ops_updates", "ops_torch_npu"]
LAYOUTS = {
    "split": {"opapi_math": MATH, "opapi_nn": ["ops_nn"]},
    "single": {"opapi": [*MATH, "ops_nn"]},
    "both": {"opapi_math": MATH, "opapi_nn": ["ops_nn"], "opapi": [*MATH, "ops_nn"]},
    "without_flip": {"opapi_math": MATH},
    "without_pad": {"opapi_math": MATH, "opapi_nn": ["ops_nn"]},
    "without_ops": {},
}


def unimplemented_functions():
    """C++ for every CANN symbol that torch_npu binds as it loads. Real definitions win."""
    torch_npu = Path(importlib.util.find_spec("torch_npu").origin).parent
    symbols = subprocess.check_output(
        ["nm", "-D", "--undefined-only", *torch_npu.glob("lib/*.so")], text=True
    )
    return '#include "fake.h"\n' + "".join(
        f'extern "C" __attribute__((weak)) void {name}() '
        f'{{ fake::die("{name} is not implemented"); }}\n'
        for name in sorted(set(re.findall(r" U ((?:acl|rt[A-Z]|Msprof)\w+)$", symbols, re.M)))
    )


@functools.cache
def build():
    stubs = unimplemented_functions()
    inputs = sorted([*HERE.glob("*.cpp"), *HERE.glob("*.h"), Path(__file__)])
    digest = hashlib.sha256((stubs + "".join(path.read_text() for path in inputs)).encode())
    root = HERE.parents[1] / "build" / f"fake_cann-{digest.hexdigest()[:12]}"
    if (root / "done").exists():
        return root
    (root / "common").mkdir(parents=True, exist_ok=True)
    (root / "unimplemented.cpp").write_text(stubs)
    (root / "hide_pad").write_text("{ local: aclnnConstantPadNd*; };")

    def compile_source(source):
        flags = ["-std=c++17", "-O1", "-fPIC", "-Wall", "-Wextra", f"-I{HERE}"]
        subprocess.check_call([*CXX, *flags, "-c", source, "-o", root / f"{source.stem}.o"])

    def link(folder, name, units, *needs, flags=()):
        objects = [root / f"{unit}.o" for unit in units]
        libraries = ["-Wl,--no-as-needed", f"-L{root / 'common'}", *(f"-l{lib}" for lib in needs)]
        subprocess.check_call(
            [*CXX, "-shared", *objects, *libraries, *flags, "-o", folder / f"lib{name}.so"]
        )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_source, [*HERE.glob("*.cpp"), root / "unimplemented.cpp"]))
    link(root / "common", "ascendcl", RUNTIME)
    link(root / "common", "nnopbase", ["operators", "dtypes"], "ascendcl")
    for alias in ALIASES:
        link(root / "common", alias, [], "ascendcl")
    for layout, libraries in LAYOUTS.items():
        # torch_npu checks that these folders exist.
        for folder in ("lib64", "runtime", "compiler"):
            (root / layout / folder).mkdir(parents=True, exist_ok=True)
        for name, units in libraries.items():
            flags = [f"-Wl,--version-script={root / 'hide_pad'}"] * (layout == "without_pad")
            link(root / layout / "lib64", name, units, "nnopbase", "ascendcl", flags=flags)
    (root / "done").touch()
    return root


def environment(layout="split", **variables):
    root = build()
    return {
        **os.environ,
        "LD_LIBRARY_PATH": f"{root / layout / 'lib64'}:{root / 'common'}",
        "ASCEND_HOME_PATH": str(root / layout),
        "ASCEND_OPP_PATH": str(root / layout),
        "TORCH_DEVICE_BACKEND_AUTOLOAD": "1",
        "FAKE_CANN": "1",
        **variables,
    }
