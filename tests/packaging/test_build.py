"""What is rebuilt and when, what the libraries export, and what may fail without harm."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.helpers.compilers import compiler_that, script
from tests.helpers.support import ROOT, object_of, run_python, share_objects, symbols
from torch_cann_ops._native import libraries, load

BUILD = ["-m", "torch_cann_ops", "build"]
SMALL_SOURCE = "csrc/cann/chip.cpp"


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "it's a $checkout"
    for part in ("csrc", "torch_cann_ops"):
        shutil.copytree(ROOT / part, folder / part)
    share_objects(folder / "cache")
    return folder


def environment(folder, **variables):
    return {**os.environ, "TORCH_CANN_OPS_CACHE": str(folder / "cache"), **variables}


def build(checkout, check=True, **variables):
    env = environment(checkout, **variables)
    return run_python(None, *BUILD, env=env, cwd=checkout, check=check)


def append(path, text):
    """Keeps the time of modification, which a build must not depend on."""
    before = path.stat()
    path.write_text(path.read_text() + text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def compiled_in(checkout):
    objects = (checkout / "cache/objects").iterdir()
    return sorted(path.name.partition("-")[0] for path in objects if not path.is_symlink())


@pytest.mark.slow
def test_an_edit_recompiles_only_what_depends_on_it(checkout):
    append(checkout / "csrc/route/pads.h", "// An edit.\n")
    done = build(checkout, **compiler_that(checkout, ":"))
    built = [Path(line).name for line in done.stdout.splitlines()]
    assert compiled_in(checkout) == ["route"]
    assert "torch_cann_ops: [1/2] csrc/route\ntorch_cann_ops: [2/2] link\n" in done.stderr
    assert built[0] != load.CORE_PATH.name
    assert built[1] == libraries.shortcut().file_name
    assert built[2] != libraries.npu(load.CORE_PATH).file_name  # which links the core
    commands = json.loads((checkout / "compile_commands.json").read_text())
    assert {Path(entry["file"]) for entry in commands} == set(checkout.rglob("*.cpp"))
    assert {entry["arguments"][0] for entry in commands} == {"c++"}  # and not this build's own


@pytest.mark.slow
def test_an_edit_of_a_header_reaches_the_sources_that_include_it_indirectly(checkout):
    append(checkout / "csrc/cpu/kernels/rows.h", "#error the edited header was read\n")
    assert "the edited header was read" in build(checkout, check=False, MAX_JOBS="1").stderr


@pytest.mark.slow
def test_a_killed_build_harms_nothing(checkout):
    append(checkout / SMALL_SOURCE, "// An edit.\n")
    half_written = 'for last; do :; done; echo junk > "$last"; sleep 60'
    env = environment(checkout, **compiler_that(checkout, half_written))
    with subprocess.Popen(
        [sys.executable, *BUILD], cwd=checkout, env=env, start_new_session=True
    ) as process:
        while not list(checkout.glob("cache/building-*/*.part")):
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    code = "import torch, torch_cann_ops; print(torch_cann_ops.flip(torch.arange(2), 0).tolist())"
    assert run_python(code, env=environment(checkout), cwd=checkout).stdout == "[1, 0]\n"
    assert not list(checkout.glob("cache/building-*"))


@pytest.mark.slow
def test_ctrl_c_keeps_what_is_compiled(checkout):
    append(checkout / SMALL_SOURCE, "// An edit.\n")
    append(checkout / "csrc/route/pads.h", "// An edit.\n")
    the_second = 'mkdir first || { kill -INT "$(cat ../../pid)"; exit 1; }'
    env = environment(checkout, MAX_JOBS="1", **compiler_that(checkout, the_second))
    code = "import os; print(os.getpid(), file=open('pid', 'w'), flush=True); import torch_cann_ops"
    assert "KeyboardInterrupt" in run_python(code, env=env, cwd=checkout, check=False).stderr
    assert len(compiled_in(checkout)) == 1


@pytest.mark.slow
def test_an_object_is_not_kept_if_its_source_changed_meanwhile(checkout):
    append(checkout / SMALL_SOURCE, "// An edit.\n")
    edits = compiler_that(checkout, f"echo >> {shlex.quote(str(checkout / SMALL_SOURCE))}")
    assert "csrc/cann changed during the build" in build(checkout, check=False, **edits).stderr
    assert compiled_in(checkout) == []


@pytest.mark.slow
def test_max_jobs(checkout):
    for name in ("cann/chip", "cpu/threads", "route/route"):
        append(checkout / f"csrc/{name}.cpp", "// An edit.\n")
    alone = "mkdir busy || echo OVERLAP; sleep 0.3; rmdir busy; "
    alone += 'for last; do :; done; touch "$last"; exit'
    log = shlex.quote(str(checkout / "log"))
    build(
        checkout,
        check=False,
        MAX_JOBS="1",
        **compiler_that(checkout, f"exec >> {log}; echo ran; {alone}"),
    )
    assert (checkout / "log").read_text().split() == ["ran"] * 3
    append(checkout / SMALL_SOURCE, "// Another.\n")
    refusal = build(checkout, check=False, MAX_JOBS="many").stderr
    assert "MAX_JOBS must be a positive integer, but got 'many'" in refusal


def test_an_old_compiler_is_told_the_minimum(tmp_path):
    old = script(tmp_path / "g++-7", "echo '#define __GNUC__ 7'")
    error = run_python(None, *BUILD, env=environment(tmp_path, CXX=old), check=False).stderr
    assert re.search(r"is GCC 7, and this torch's headers need GCC \d+ or later", error)


def test_a_cache_that_cannot_be_written_names_the_setting(tmp_path):
    (tmp_path / "file").touch()
    error = run_python("import torch_cann_ops", env=environment(tmp_path / "file"), check=False)
    assert "Set TORCH_CANN_OPS_CACHE to a folder that you can write to" in error.stderr


def shortcut_status(folder, hide_headers=False, **variables):
    """Imports with the core library alone in the cache, and gives what `info` says."""
    (folder / "cache").mkdir(exist_ok=True)
    shutil.copy(load.CORE_PATH, folder / "cache")
    code = f"""
        import sysconfig, torch
        if {hide_headers}:
            sysconfig.get_path = lambda name: "no-headers"
        import torch_cann_ops
        from torch_cann_ops._cli import info
        assert torch_cann_ops.flip(torch.arange(2), 0).tolist() == [1, 0]
        assert torch_cann_ops.sliced(torch.arange(3))[::-2].tolist() == [2, 0]
        print(info.report())
    """
    report = run_python(code, env=environment(folder, **variables)).stdout
    return re.search(r"(?s)call shortcut +(.*)\nNPU library", report)[1]


@pytest.mark.slow
def test_the_shortcut_is_optional_without_a_compiler_or_headers(tmp_path):
    assert re.match("none.*'absent' was not found", shortcut_status(tmp_path, CXX="absent"))
    assert re.match("none.*headers are not installed", shortcut_status(tmp_path, hide_headers=True))


@pytest.mark.slow
def test_a_shortcut_that_fails_to_compile_is_tried_once(tmp_path):
    fails = compiler_that(tmp_path, f"echo ran >> {tmp_path}/log; echo no luck; exit 1")
    for _ in range(2):
        assert re.match("(?s)none.*no luck", shortcut_status(tmp_path, MAX_JOBS="1", **fails))
    assert (tmp_path / "log").read_text() == "ran\n"


@pytest.mark.slow
def test_a_shortcut_that_is_there_needs_no_headers_and_may_fail_to_load(tmp_path):
    (tmp_path / "cache").mkdir()
    shortcut = Path(shutil.copy(load.SHORTCUT.__file__, tmp_path / "cache"))
    assert shortcut_status(tmp_path, hide_headers=True) == str(shortcut)
    shortcut.write_text("not a library")
    assert re.match("none.*cannot load", shortcut_status(tmp_path))


def test_the_kernels_of_an_instruction_set_share_no_symbol():
    core = libraries.core()
    units = [unit for unit in core.units if unit.sources == ("cpu/kernels/choose.cpp",)]
    assert units
    for unit in units:
        namespace = "avx2" if "-mavx2" in unit.flags else "baseline"
        shared = symbols("--defined-only", "--extern-only", object_of(core, unit.name))
        code = {name for name in shared if not name.startswith("DW.ref.")}  # which is data
        assert code
        assert all(name.startswith(f"cann_ops::cpu::{namespace}::") for name in code), code


@pytest.mark.slow
def test_importing_loads_nothing_heavy_and_patches_nothing():
    code = """
        import sys, torch
        spaces = [torch, torch.Tensor, torch.nn.functional]
        before = [dict(vars(space)) for space in spaces]
        import torch_cann_ops
        print([n for old, s in zip(before, spaces) for n in old if vars(s)[n] is not old[n]])
        heavy = "torch_npu torch._dynamo torch._inductor onnxscript torch_cann_ops.infershape"
        print([name for name in heavy.split() if name in sys.modules])
        print(torch_cann_ops.infershape.unknown_rank())
    """
    assert run_python(code).stdout.split() == ["[]", "[]", "(-2,)"]
